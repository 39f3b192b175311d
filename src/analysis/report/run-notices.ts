/** Reasons for an empty or partial timeline that show in the recorded events themselves. */

import { sumOf } from '../../base/collections.ts';
import { baseName, counted, formatCount, formatDuration, listed } from '../../base/format.ts';
import { describeEnding, isHealthy } from '../../profile/endings.ts';
import type { Notice, ProfileFacts } from '../../profile/manifest.ts';
import { NoticeGroup } from '../../profile/notices.ts';
import { windowOf } from '../../profile/window.ts';
import { adviceForError } from '../calls/error-advice.ts';
import type { LaunchStatistics } from '../calls/launches.ts';
import { unfollowedLaunchers } from '../calls/opencl-extensions.ts';
import type { CallSummary, FailedCalls } from '../calls/summaries.ts';
import type { KernelSummary } from '../kernels/summaries.ts';

export interface RunEvidence {
  facts: ProfileFacts;
  kernels: KernelSummary[];
  calls: CallSummary[];
  failures: FailedCalls[];
  launches: LaunchStatistics;
  hasTimeline: boolean;
  /** Kernels whose times were impossible, or that ran in command buffers. They have a notice of their own. */
  setAsideKernels: number;
}

const SHOWN_FAILURES = 3;
const MANY_MISSING = 0.1;

export function isLaunch({ kind }: FailedCalls): boolean {
  return kind === 'launch' || kind === 'graph-launch';
}

function hasFailedToWrite({ notices }: ProfileFacts): boolean {
  return notices.some(({ code }) => code === 'spool-write-failed');
}

function untimedOf({ kernels, setAsideKernels }: RunEvidence): number {
  return sumOf(kernels, (kernel) => kernel.untimed) - setAsideKernels;
}

function* failureNotices({ failures }: RunEvidence): Generator<Notice> {
  // After a fault in a kernel every later call fails alike, and only the first says anything.
  const distinct = failures.filter(
    (failure, index) => isLaunch(failure) || failures.findIndex(({ error }) => error === failure.error) === index,
  );
  const shown = [...distinct.filter(isLaunch), ...distinct.filter((failure) => !isLaunch(failure))];
  for (const failure of shown.slice(0, SHOWN_FAILURES)) {
    const { name, error, count } = failure;
    const what = isLaunch(failure)
      ? `${counted(count, 'launch', 'launches')} failed and ran nothing: ${name} returned ${error}.`
      : `${name} failed ${count === 1 ? 'once' : counted(count, 'time')} with ${error}.`;
    yield {
      code: isLaunch(failure) ? 'launch-failed' : 'call-failed',
      text: `${what} ${adviceForError(error)}`.trim(),
    };
  }
}

function* emptyRunNotices({ facts, kernels, calls, failures, launches }: RunEvidence): Generator<Notice> {
  if (unfollowedLaunchers(calls).length > 0) return;
  if (kernels.length > 0 || calls.length === 0 || launches.missing > 0 || failures.some(isLaunch)) return;
  if (facts.notices.some(({ code }) => NoticeGroup.explainsSilence.has(code))) return;
  const ending = facts.run && !isHealthy(facts.run.ending) ? ` It ${describeEnding(facts.run.ending)}.` : '';
  const callCount = sumOf(calls, (call) => call.calls);
  yield {
    code: 'no-kernels',
    text: `The program made ${counted(callCount, 'GPU call')}, but launched no kernel${windowOf(facts) ? ' in this window' : ''}.${ending}`,
  };
}

function* extensionNotices({ calls }: RunEvidence): Generator<Notice> {
  const launchers = unfollowedLaunchers(calls);
  if (launchers.length === 0) return;
  yield {
    code: 'opencl-extension',
    text: `The program looked up ${listed(launchers, 3)}, which hotwarp cannot follow. Any kernels that it launched that way are missing.`,
  };
}

/** A ring is read as it is, while a sleep waits for the records. There, only a few can be late. */
function isAtWindowEnd({ facts, launches }: RunEvidence): boolean {
  const hasSlept = facts.processes.some(({ wasAsleep }) => wasAsleep);
  return (
    windowOf(facts) !== undefined && !(hasSlept && facts.sampled && launches.missing > launches.direct * MANY_MISSING)
  );
}

function* lossNotices(evidence: RunEvidence): Generator<Notice> {
  const { facts, launches, failures } = evidence;
  const dropped = sumOf(facts.processes, (process) => process.dropped);
  if (dropped > 0)
    yield {
      code: 'records-dropped',
      text: `The GPU's tracing buffers overflowed and lost ${counted(dropped, 'record')}.`,
    };
  if (launches.missing > 0 && !facts.notices.some(({ code }) => code === 'cut')) {
    const count = counted(launches.missing, 'launch', 'launches');
    const isSound =
      failures.length === 0 && facts.processes.every(({ ending, usesGpu }) => !usesGpu || isHealthy(ending));
    let reason = 'the process died, or a kernel faulted, before the GPU had reported on them.';
    if (hasFailedToWrite(facts)) reason = 'the recording had stopped before the GPU reported on them.';
    else if (facts.notices.some(({ code }) => code === 'cupti-unsuitable'))
      reason = 'CUPTI does not support their GPU.';
    else if (isSound && isAtWindowEnd(evidence)) reason = 'the window closed before the GPU had reported on them.';
    else if (isSound && facts.sampled)
      reason =
        "CUPTI stops tracing when another tool (Nsight Compute, DCGM, a profiler in another container) holds the GPU's counters. Record with --no-sampling.";
    yield {
      code: 'launches-missing',
      text: `${count} left no record: ${reason}`,
    };
  }
  const untimed = untimedOf(evidence);
  if (untimed > 0) {
    const count = counted(untimed, 'launch has', 'launches have');
    const cause = windowOf(facts) ? 'has not ended when a window closes, or faults' : 'faults or never ends';
    yield { code: 'untimed', text: `${count} no time, as happens to a kernel that ${cause}. Means leave them out.` };
  }
}

function* graphNotices({ facts, launches: { missingGraphs, graphs } }: RunEvidence): Generator<Notice> {
  if (missingGraphs === 0 || facts.notices.some(({ code }) => code === 'cut' || code === 'conditional-graph')) return;
  const place = facts.source.format === 'hotwarp' ? 'recording' : 'file';
  yield {
    code: 'graph-launches-missing',
    text: `${formatCount(missingGraphs)} of ${counted(graphs, 'graph launch', 'graph launches')} ${missingGraphs === 1 ? 'has' : 'have'} no work in the ${place}, so GPU times leave ${missingGraphs === 1 ? 'it' : 'them'} out.`,
  };
}

function* skewNotices({ launches }: RunEvidence): Generator<Notice> {
  if (launches.early > 0) {
    const count = counted(launches.early, 'kernel seems', 'kernels seem');
    const skew = formatDuration(launches.skewNs ?? 0);
    yield {
      code: 'clock-skew',
      text: `Clock skew: ${count} to start up to ${skew} before the launch call. Durations are not affected.`,
    };
  }
}

function* endingNotices({ facts }: RunEvidence): Generator<Notice> {
  const { run, processes } = facts;
  // A spool that could not be written has no end, however its process ended.
  if (hasFailedToWrite(facts)) return;
  if (run?.ending.how === 'unknown' && processes.every(({ ending }) => ending.how === 'unknown')) {
    yield {
      code: 'ending-unknown',
      text: `The recording has no end: the program was killed${windowOf(facts) ? ', as by SIGKILL' : ' together with hotwarp'}, or is still running.`,
    };
    return;
  }
  const told = run && describeEnding(run.ending);
  const others = processes.filter(
    ({ ending, usesGpu }) => usesGpu && !isHealthy(ending) && describeEnding(ending) !== told,
  );
  const described = others.map(
    ({ pid, command, ending }) => `${baseName(command[0] ?? 'process')} (pid ${pid}) ${describeEnding(ending)}`,
  );
  const silent = others.some(({ ending }) => ending.how === 'unknown');
  const caveat = silent ? ' After SIGKILL or exec, the last tenth of a second may be missing.' : '';
  if (others.length > 0) yield { code: 'process-ending', text: `${listed(described)}.${caveat}` };
}

/** How a program ended, and why a launch has no record, is not in another tool's file. */
function* importNotices(evidence: RunEvidence): Generator<Notice> {
  const { facts, kernels, launches, hasTimeline } = evidence;
  const untimed = untimedOf(evidence);
  if (kernels.length === 0) yield { code: 'no-kernels', text: 'The file has no kernels.' };
  else if (kernels.every(({ totalNs }) => totalNs === undefined))
    yield { code: 'untimed', text: 'The file has no kernel times.' };
  else if (!hasTimeline && !facts.notices.some(({ code }) => code === 'no-timeline'))
    yield { code: 'no-timeline', text: 'The file has no timestamps, so there is no timeline.' };
  else if (untimed > 0)
    yield {
      code: 'untimed',
      text: `${counted(untimed, 'launch has', 'launches have')} no time in the file. Means leave them out.`,
    };
  if (hasTimeline && kernels.length > 0 && evidence.calls.length === 0 && /^roc/.test(facts.source.format))
    yield {
      code: 'import-no-calls',
      text: 'The file has no HIP calls, so it does not show why the GPU is idle. Run rocprofv3 with --runtime-trace.',
    };
  if (launches.missing > 0 && kernels.length > 0)
    yield {
      code: 'launches-missing',
      text: `The kernels of ${counted(launches.missing, 'launch call')} are not in the file.`,
    };
}

export function runNotices(evidence: RunEvidence): Notice[] {
  const isOurs = evidence.facts.source.format === 'hotwarp';
  const checks = isOurs
    ? [emptyRunNotices, extensionNotices, failureNotices, endingNotices, lossNotices, graphNotices, skewNotices]
    : [importNotices, graphNotices, failureNotices, skewNotices];
  return checks.flatMap((check) => [...check(evidence)]);
}
