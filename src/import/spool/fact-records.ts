import { unique } from '../../base/collections.ts';
import { signalName } from '../../base/signals.ts';
import { errorName } from '../../gpu/api-errors.ts';
import type { DeepInfo, Ending, Notice, ProfileFacts } from '../../profile/manifest.ts';
import { type CuptiFact, type Fact, parseFact } from './facts.ts';
import { NOT_SAMPLED_FROM_OUTSIDE, noticeForProblem } from './problem-notices.ts';
import { Fact as FactRecord, RecordType } from './records.generated.ts';
import type { SpoolContext } from './spool-context.ts';
import type { RecordBody, RecordReaders } from './spool-file.ts';

export type FactHandlers = { [Kind in Fact['kind']]?: (fact: Extract<Fact, { kind: Kind }>, timeNs: number) => void };

const DAMAGED_RECORD: Notice = {
  code: 'spool-damaged',
  text: 'Some records of the spool are damaged, and were skipped.',
};

function endingOf({ status, signal }: { status?: number; signal?: number }): Ending {
  return signal === undefined ? { how: 'exited', status: status ?? 0 } : { how: 'signal', signal: signalName(signal) };
}

export function addNotice({ notices }: Pick<ProfileFacts, 'notices'>, notice: Notice): void {
  if (!notices.some(({ text }) => text === notice.text)) notices.push(notice);
}

function deepHandlers(spool: SpoolContext, facts: ProfileFacts): FactHandlers {
  const deep = (): DeepInfo => {
    facts.deep ??= { askedMetrics: [], refusedMetrics: [], skipped: [] };
    return facts.deep;
  };
  return {
    deep({ asked, passes }) {
      deep().askedMetrics = String(asked).split(',').filter(Boolean);
      deep().isInstrumented = passes === 'probes' || undefined;
    },
    probing({ stream }, timeNs) {
      if (stream !== undefined) spool.probeStreams.add(stream);
      spool.probeIntervals.push({ startNs: timeNs, endNs: Infinity });
    },
    original: ({ correlation, registers, localBytes }) =>
      spool.unprobedResources.set(correlation, { registers, localBytes }),
    passes({ count }) {
      deep().counterPasses = Math.max(count, deep().counterPasses ?? 0);
    },
    'refused-metric'({ name }) {
      deep().refusedMetrics = unique([...deep().refusedMetrics, name]);
    },
    unmeasured: ({ symbol, reason }) => deep().skipped.push({ name: spool.demangle(String(symbol)), reason }),
    disturbance({ durationNs }, timeNs) {
      const probeInterval = spool.probeIntervals.at(-1);
      if (probeInterval) probeInterval.endNs = Math.min(probeInterval.endNs, timeNs);
      spool.sink
        .batch('disturbances')
        .add({ process: spool.process, start_ns: timeNs - durationNs, duration_ns: durationNs });
    },
  };
}

function sleepHandlers({ info, captureCorrelations }: SpoolContext): FactHandlers {
  return {
    // A trigger's sleep is lighter: allocations and code are still seen.
    awake() {
      if (info.window) info.wasAsleep = true;
    },
    'late-start'({ isDeep }) {
      info.wasAsleep = true;
      if (isDeep) info.sleptDeeply = true;
      // CUPTI may number graph nodes anew.
      captureCorrelations.clear();
    },
  };
}

export function factReaders(spool: SpoolContext, facts: ProfileFacts, ofWindow?: FactHandlers): RecordReaders {
  const { info } = spool;
  let cupti: CuptiFact | undefined;
  let refusal: string | undefined;
  const handlers: FactHandlers = {
    ...deepHandlers(spool, facts),
    ...sleepHandlers(spool),
    ...ofWindow,
    cupti(fact) {
      cupti = fact;
      info.usesGpu = true;
    },
    device({ kind: _, id, ...device }) {
      // The collector writes its flags as numbers.
      for (const flag of ['isGpu', 'isIntegrated', 'usesHostPageTables'] as const)
        if (flag in device) device[flag] = Boolean(device[flag]);
      spool.addDevice(id, device);
      info.usesGpu = true;
    },
    problem(fact) {
      const notice = noticeForProblem(fact, cupti);
      // It explains a refusal that the collector could at first only quote.
      if (notice.code === 'cupti-unsuitable') facts.notices = facts.notices.filter((other) => other.text !== refusal);
      if (fact.what === 'tracing' && notice.code === 'tracing-failed') refusal = notice.text;
      addNotice(facts, notice);
      if (facts.deep && ['counts', 'counters'].includes(fact.what)) facts.deep.hasFailed = true;
      info.problems = unique([...(info.problems ?? []), notice.code]);
    },
    'not-sampled-from-outside'() {
      info.problems = unique([...(info.problems ?? []), NOT_SAMPLED_FROM_OUTSIDE.code]);
    },
    sampling() {
      facts.sampled = true;
    },
    thread({ thread, name }) {
      info.threadNames[Number(thread)] = name;
    },
    dropped({ count }, timeNs) {
      if (!spool.isBeforeWindow(timeNs)) info.dropped += count;
    },
    rank({ rank, size }) {
      info.rank = rank;
      info.worldSize = size || undefined;
    },
    object: ({ path, buildId }) => spool.buildIds.set(path, String(buildId)),
    program: ({ durationNs, error, options, source, log, kernels }, timeNs) =>
      spool.sink.batch('programs').add({
        process: spool.process,
        start_ns: timeNs - durationNs,
        duration_ns: durationNs,
        error: error ? errorName('clBuildProgram', error) : undefined,
        options,
        source,
        log,
        kernels,
      }),
    end(fact) {
      info.ending = endingOf(fact);
    },
  };
  const read = (body: RecordBody): void => {
    const timeNs = spool.time(body, FactRecord.timeNs);
    const fact = parseFact(body);
    if (!fact) addNotice(facts, DAMAGED_RECORD);
    else if (Object.hasOwn(handlers, fact.kind)) handlers[fact.kind]?.(fact as never, timeNs);
  };
  return { [RecordType.fact]: read };
}
