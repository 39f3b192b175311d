import { sumOf, Tally } from '../../base/collections.ts';
import { blockStarts } from './control-flow.ts';
import type { Program } from './program.ts';
import type { SampleSum } from './samples.ts';

export type PlacedSample = Omit<SampleSum, 'module' | 'symbol' | 'pc'> & { at: number };

/** Time, in scheduler cycles, that is spent at one instruction for one reason. */
export interface FeltTime {
  at: number;
  stall: string;
  cycles: number;
}

const EXECUTING = 'selected';
/** Fewer issued samples than this say too little about which instructions issue. */
const ENOUGH_ISSUED_SAMPLES = 20;

/** GPUs before compute capability 6 do not say whether the scheduler issued, so there every stall counts as lost time. */
function withLostCycles(samples: PlacedSample[]): PlacedSample[] {
  if (samples.some(({ notIssuedCycles }) => notIssuedCycles > 0)) return samples;
  return samples.map((sample) =>
    sample.stall.endsWith(EXECUTING) ? sample : { ...sample, notIssuedCycles: sample.cycles },
  );
}

/**
 * A sample shows one warp, so raw counts follow where warps pile up, and not time. A scheduler's cycle is either
 * lost to a stall (a not-issued sample) or spent on an instruction. All the other samples are cycles of the second
 * kind, and are shared out among the instructions that were caught executing.
 */
export function weighByTime(given: PlacedSample[]): FeltTime[] {
  const samples = withLostCycles(given);
  const executing = samples.filter(({ stall }) => stall === EXECUTING);
  const issuedCycles = sumOf(samples, ({ cycles, notIssuedCycles }) => Math.max(0, cycles - notIssuedCycles));
  const executingCycles = sumOf(executing, ({ cycles }) => cycles);
  const isEnough = sumOf(executing, (sample) => sample.samples) >= ENOUGH_ISSUED_SAMPLES;
  const scale = isEnough ? issuedCycles / executingCycles : 1;
  const felt = samples
    .map(({ at, stall, cycles, notIssuedCycles }) => ({
      at,
      stall,
      cycles: stall === EXECUTING ? cycles * scale : notIssuedCycles,
    }))
    .filter(({ cycles }) => cycles > 0);
  return felt.length > 0 ? felt : samples.map(({ at, stall, cycles }) => ({ at, stall, cycles }));
}

/** Counts say exactly which instructions the executing time belongs to, where samples favour some parts of a warp's life. */
export function withExactExecution(felt: FeltTime[], executed: number[]): FeltTime[] {
  const executingCycles = sumOf(felt, ({ stall, cycles }) => (stall === EXECUTING ? cycles : 0));
  const scale = executingCycles / sumOf(executed, (count) => count);
  return [
    ...felt.filter(({ stall }) => stall !== EXECUTING),
    ...executed.flatMap((count, at) => (count * scale > 0 ? [{ at, stall: EXECUTING, cycles: count * scale }] : [])),
  ];
}

/** The time of some sections' samples, measured so that the sections can be compared. */
export function timeOfSections<Section>(samplesOf: Map<Section, SampleSum[]>): Map<Section, number> {
  const all = [...samplesOf.values()];
  const placed = all.flatMap((samples, at) => samples.map((sample) => ({ ...sample, at })));
  const times = new Tally<number>();
  for (const { at, cycles } of weighByTime(placed)) times.add(at, cycles);
  return new Map([...samplesOf.keys()].map((section, at) => [section, times.get(at) ?? 0]));
}

/**
 * How often each instruction runs, in no particular unit. All of a basic block run equally often, so they pool
 * their samples. Code that was never sampled at all keeps a small chance.
 */
export function estimateFrequencies(program: Program, samples: PlacedSample[]): number[] {
  const starts = blockStarts(program);
  const [lengths, executed] = [new Tally<number>(), new Tally<number>()];
  const sampled = new Set(samples.map(({ at }) => starts[at]));
  for (const start of starts) lengths.add(start, 1);
  for (const { at, stall, samples: count } of samples) if (stall === EXECUTING) executed.add(starts[at], count);
  return starts.map((start) => {
    // As if each block had eight more instructions with one sample among them, which steadies short blocks.
    const prior = sampled.has(start) ? 1 : 0.01;
    return ((executed.get(start) ?? 0) + prior) / ((lengths.get(start) ?? 0) + 8);
  });
}
