import { unique } from '../../base/collections.ts';
import { signalName } from '../../base/signals.ts';
import { errorName } from '../../gpu/api-errors.ts';
import type { DeepInfo, Ending, Notice, ProfileFacts } from '../../profile/manifest.ts';
import { type CuptiFact, FACT_BYTES, type Fact, parseFact } from './facts.ts';
import { NOT_SAMPLED_FROM_OUTSIDE, noticeForProblem } from './problem-notices.ts';
import type { RecordReaders, SpoolContext } from './spool-context.ts';
import { type RecordBody, RecordType } from './spool-file.ts';

type Handlers = { [Kind in Fact['kind']]?: (fact: Extract<Fact, { kind: Kind }>, timeNs: number) => void };

const DAMAGED_RECORD: Notice = {
  code: 'spool-damaged',
  text: 'Some records of the spool are damaged, and were skipped.',
};

function endingOf({ status, signal }: { status?: number; signal?: number }): Ending {
  return signal === undefined ? { how: 'exited', status: status ?? 0 } : { how: 'signal', signal: signalName(signal) };
}

export function addNotice({ notices }: ProfileFacts, notice: Notice): void {
  if (!notices.some(({ text }) => text === notice.text)) notices.push(notice);
}

function deepHandlers(spool: SpoolContext, facts: ProfileFacts): Handlers {
  const deep = (): DeepInfo => {
    facts.deep ??= { askedMetrics: [], refusedMetrics: [], skipped: [] };
    return facts.deep;
  };
  return {
    deep: ({ asked, passes }) =>
      Object.assign(deep(), {
        askedMetrics: String(asked).split(',').filter(Boolean),
        isInstrumented: passes === 'probes' || undefined,
      }),
    probing({ stream }, timeNs) {
      if (stream !== undefined) spool.ownStreams.add(stream);
      spool.ownTimes.push({ startNs: timeNs, endNs: Infinity });
    },
    original: ({ correlation, registers, localBytes }) => spool.originals.set(correlation, { registers, localBytes }),
    passes: ({ count }) => Object.assign(deep(), { counterPasses: Math.max(count, deep().counterPasses ?? 0) }),
    'refused-metric': ({ name }) => Object.assign(deep(), { refusedMetrics: unique([...deep().refusedMetrics, name]) }),
    unmeasured: ({ symbol, reason }) => deep().skipped.push({ name: spool.demangle(String(symbol)), reason }),
    disturbance({ durationNs }, timeNs) {
      const open = spool.ownTimes.at(-1);
      if (open) open.endNs = Math.min(open.endNs, timeNs);
      spool.sink
        .batch('disturbances')
        .add({ process: spool.process, start_ns: timeNs - durationNs, duration_ns: durationNs });
    },
  };
}

export function factReaders(spool: SpoolContext, facts: ProfileFacts): RecordReaders {
  const { info } = spool;
  let cupti: CuptiFact | undefined;
  const handlers: Handlers = {
    ...deepHandlers(spool, facts),
    cupti(fact) {
      cupti = fact;
      info.usesGpu = true;
    },
    device({ kind: _, id, ...device }) {
      spool.addDevice(id, { ...device, isGpu: device.isGpu === undefined ? undefined : Boolean(device.isGpu) });
      info.usesGpu = true;
    },
    problem(fact) {
      const notice = noticeForProblem(fact, cupti);
      addNotice(facts, notice);
      if (facts.deep && /^count(er)?s$/.test(fact.what)) facts.deep.hasFailed = true;
      info.problems = unique([...(info.problems ?? []), notice.code]);
    },
    'not-sampled-from-outside': () =>
      Object.assign(info, { problems: unique([...(info.problems ?? []), NOT_SAMPLED_FROM_OUTSIDE.code]) }),
    sampling: () => Object.assign(facts, { sampled: true }),
    thread: ({ thread, name }) => Object.assign(info.threadNames, { [Number(thread)]: name }),
    dropped: ({ count }) => Object.assign(info, { dropped: info.dropped + count }),
    rank: ({ rank, size }) => Object.assign(info, { rank, worldSize: size || undefined }),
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
    end: (fact) => Object.assign(info, { ending: endingOf(fact) }),
  };
  const read = (body: RecordBody): void => {
    const [timeNs, fact] = [spool.time(body, 0), parseFact(body)];
    if (!fact) addNotice(facts, DAMAGED_RECORD);
    else if (Object.hasOwn(handlers, fact.kind)) handlers[fact.kind]?.(fact as never, timeNs);
  };
  return { [RecordType.fact]: [FACT_BYTES, read] };
}
