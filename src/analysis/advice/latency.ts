import { eachWithCause, lacksSamples, type Rule } from './rule.ts';

/** Nothing is known of how much of a wait can be hidden, so half is taken. */
const MENDABLE = 0.5;

export const latency: Rule = {
  id: 'latency',
  lacks: lacksSamples,
  check: (evidence) =>
    eachWithCause(evidence, 'latency', ({ shortName, bound, stalls, verdict, causes = [] }, share) => {
      const { stall, meaning = 'waiting for results' } = stalls?.find((own) => own.stall !== 'selected') ?? {};
      const isForMemory = stall === undefined || stall === 'long_scoreboard';
      return (
        bound === 'latency' &&
        verdict?.basis !== 'counts' &&
        causes[0].cause === 'latency' &&
        causes[0].confidence === 'high' && {
          summary: `${shortName} leaves the GPU's units idle: its warps are mostly ${meaning}.`,
          advice: isForMemory
            ? 'Keep more loads in flight: several independent ones for each thread, wider ones (float4), or more threads.'
            : 'Give each thread independent work to overlap: unroll, and split long chains of dependent operations.',
          mendable: share * MENDABLE,
          evidence: { stall, verdict: verdict?.evidence },
        }
      );
    }),
};
