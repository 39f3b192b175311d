/** Reasons for a thin or slow profile that lie in how and where it was recorded. */

import { formatDuration, formatShare, listed } from '../../base/format.ts';
import type { Notice, ProfileFacts } from '../../profile/manifest.ts';
import type { Report } from './types.ts';

const NOTABLE_THROTTLING = 0.1;
const LOG_LINES = 2;

/** Explains a recording that holds no GPU call although the program used a GPU. */
export function triggerNotice({ trigger, run, devices }: ProfileFacts, rangeNames: string[]): Notice | undefined {
  if (!trigger || devices.length === 0) return undefined;
  const { range, awaitProfilerStart, delayNs = 0, durationNs } = trigger;
  const notice = (reason: string): Notice => ({ code: 'trigger-missed', text: `Nothing was recorded: ${reason}` });
  const seen = rangeNames.length > 0 ? `Ranges seen: ${listed(rangeNames, 20)}.` : 'It opened no NVTX range.';
  const length = run?.wallNs === undefined ? '' : ` It ran for ${formatDuration(run.wallNs)}.`;
  if (range !== undefined && !rangeNames.includes(range))
    return notice(`the program never opened the range "${range}". ${seen}`);
  if (awaitProfilerStart && !rangeNames.includes('cudaProfilerStart'))
    return notice(`the program never called cudaProfilerStart. ${seen}`);
  if (delayNs === 0 && durationNs === undefined)
    return notice(`the program made no GPU call inside the trigger. ${seen}`);
  const end = durationNs === undefined ? 'its end' : formatDuration(delayNs + durationNs);
  return notice(`the program made no GPU call from ${formatDuration(delayNs)} to ${end}.${length}`);
}

export function* deviceNotices({
  devices,
  programs,
  kernels,
}: Pick<Report, 'devices' | 'programs' | 'kernels'>): Generator<Notice> {
  for (const { name, ordinal, state } of devices) {
    if (!state || state.throttledShare < NOTABLE_THROTTLING) continue;
    yield {
      code: 'throttled',
      text: `GPU ${ordinal} (${name}) was slowed by ${state.throttledBy} for ${formatShare(state.throttledShare)} of the time, so times may vary from run to run.`,
    };
  }
  const failed = programs.find(({ error, log }) => error && log);
  if (failed?.log) {
    const lines = failed.log.split('\n');
    const errors = lines.filter((line) => /error/i.test(line));
    const shown = (errors.length > 0 ? errors : lines).slice(0, LOG_LINES).join(' ');
    yield {
      code: 'build-failed',
      text: `An OpenCL program did not build: ${shown} (--section programs has the whole log)`,
    };
  }
  if (
    programs.length > 0 &&
    kernels.some(({ api, totalNs }) => api === 'opencl' && totalNs) &&
    !kernels.some(({ counts }) => counts)
  )
    yield {
      code: 'opencl-no-lines',
      text: "OpenCL kernels have times but no source lines: OpenCL cannot sample them. On NVIDIA's GPUs, record with --instrument.",
    };
}
