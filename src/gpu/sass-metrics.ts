/** SASS metrics: what instructions did in one launch. An instruction is counted once for each warp that executes it. */

/** Transactions are 32-byte sectors in global and local memory, and wavefronts in shared memory. */
export interface Accesses {
  transactions: number;
  idealTransactions: number;
  /** Absent where the instruction does not say how wide it is. */
  requestedBytes?: number;
}

/** A divergent warp has both taken the branch and not. */
export interface Branches {
  taken: number;
  notTaken: number;
  divergent: number;
  takenThreads: number;
  notTakenThreads: number;
  /** The compiler jumps when the source's condition is false, so "taken" means that the `if` was not entered. */
  reversed?: boolean;
}

/** For each number of a warp's threads, from 0 to 32, how many executions had that many. Those with none are absent. */
export type Histogram = Record<number, number>;

export const MEMORY_SPACES = ['global', 'local', 'shared'] as const;
export type MemorySpace = (typeof MEMORY_SPACES)[number];

export interface Counts extends Partial<Record<MemorySpace, Accesses>> {
  executed: number;
  threads: number;
  predicatedOn: number;
  branches?: Branches;
  /** This and the fields below need `--instrument`. */
  activeHistogram?: Histogram;
  /** The histogram of the threads predicated on, over the instructions that have a predicate. */
  onHistogram?: Histogram;
  /**
   * Cycles by the GPU's clock, summed over warps and less the probes' own. Instructions timed together share theirs
   * evenly.
   */
  cycles?: number;
}

/** A row of `instruction_counts`. */
export interface SassMetricRow {
  /** The name of the launched kernel. */
  name: string;
  process: number;
  correlation: number;
  module: string;
  symbol: string;
  pc: number;
  executed?: number;
  threads?: number;
  threadsOn?: number;
  divergent?: number;
  globalSectors?: number;
  idealGlobalSectors?: number;
  localSectors?: number;
  sharedWavefronts?: number;
  idealSharedWavefronts?: number;
  idealLocalSectors?: number;
  globalBytes?: number;
  localBytes?: number;
  sharedBytes?: number;
  cycles?: number;
  activeHistogram?: Histogram;
  onHistogram?: Histogram;
}

/** A histogram as a table holds it: "1:40 32:8". */
export function histogramText(histogram: Histogram): string {
  return Object.entries(histogram)
    .map((bin) => bin.join(':'))
    .join(' ');
}

export function parseHistogram(text: string | null): Histogram | undefined {
  return text ? Object.fromEntries(text.split(' ').map((bin) => bin.split(':').map(Number))) : undefined;
}

function sumOfFields<Fields extends object>(a: Fields | undefined, b: Fields | undefined): Fields | undefined {
  if (!a || !b) return a ?? b;
  const sum: Record<string, unknown> = { ...(a as object) };
  for (const [key, value] of Object.entries(b)) {
    if (typeof value === 'number') sum[key] = Number(sum[key] ?? 0) + value;
    else sum[key] = typeof value === 'object' ? sumOfFields(sum[key] as object, value) : sum[key] || value;
  }
  return sum as Fields;
}

export function addSassMetrics(a: Counts | undefined, b: Counts | undefined): Counts | undefined {
  return sumOfFields(a, b);
}

/** The part of counts that came by one of several paths. */
export function scaleCounts<Fields extends object>(counts: Fields, fraction: number): Fields {
  if (fraction === 1) return counts;
  const scaled = (value: unknown): unknown => {
    if (typeof value === 'number') return Math.round(value * fraction);
    return typeof value === 'object' ? scaleCounts(value as object, fraction) : value;
  };
  return Object.fromEntries(Object.entries(counts).map(([key, value]) => [key, scaled(value)])) as Fields;
}

/** The part of the transactions that a perfect pattern would not need. */
export function excessOf(accesses: Accesses | undefined): number {
  return accesses?.transactions ? Math.max(0, 1 - accesses.idealTransactions / accesses.transactions) : 0;
}
