/** The causes of a line's cost, and the words for each. */

/**
 * Each key but `barrier` is also the id of a rule. The keys make up the library's `Cause` type, and the viewer's page
 * reads the words without loading the rules, so a rule with a new cause adds its line here.
 */
const WORDS = {
  'memory-bandwidth': 'limited by memory bandwidth',
  'uncoalesced-access': 'uncoalesced access',
  latency: 'latency that nothing hides',
  'bank-conflict': 'bank conflicts',
  'divergent-constants': 'constant memory read at several addresses',
  'atomic-contention': 'contended atomics',
  divergence: 'divergence',
  'barrier-imbalance': 'other warps wait for it at a barrier',
  compute: 'arithmetic',
  'accidental-fp64': 'fp64 in fp32 code',
  'register-spill': 'local memory in place of registers',
  'low-occupancy': 'too few warps fit on an SM',
  'small-grid': 'too few blocks to fill the GPU',
  'integer-division': 'integer division',
  'precise-division': 'exactly rounded division',
  'redundant-access': 'the same address again and again',
  'low-reuse': 'too little arithmetic for each load',
  'narrow-access': 'too few bytes a thread',
  'excess-barriers': 'barriers that guard little work',
  barrier: 'waiting at a barrier',
  'debug-build': 'unoptimised code',
} as const;

export type Cause = keyof typeof WORDS;
export type Bound = 'memory' | 'compute' | 'latency' | 'balanced';

/** "high" rests on SASS metrics and hardware counters, or on samples that allow no other reading. */
export type Confidence = 'high' | 'low';

export function causeInWords(cause: Cause, confidence: Confidence = 'high'): string {
  return confidence === 'high' ? WORDS[cause] : `perhaps ${WORDS[cause]}`;
}
