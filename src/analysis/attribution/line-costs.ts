/** Adds up blamed time, causes and SASS metrics by source line and by call stack. */

import { getOrCreate, maxBy, sumOf, Tally } from '../../base/collections.ts';
import type { Place } from '../../base/format.ts';
import { addSassMetrics, type Counts } from '../../gpu/sass-metrics.ts';
import { stallInWords } from '../../gpu/stalls.ts';
import { shortName } from '../kernels/names.ts';
import type { Diagnosis } from './attribute.ts';
import type { Cause } from './causes.ts';
import type { Stack } from './stacks.ts';
import type { AccessPattern, Attribution, CauseShare, LineCost, StallShare } from './types.ts';

/** Cycles by cause, with the part of each that was diagnosed for sure. */
class Causes extends Tally<Cause> {
  private readonly sure = new Tally<Cause>();

  note({ cause, cycles, isSure }: Diagnosis, fraction: number): void {
    this.add(cause, cycles * fraction);
    if (isSure) this.sure.add(cause, cycles * fraction);
  }

  confidenceIn(cause: Cause): CauseShare['confidence'] {
    return (this.sure.get(cause) ?? 0) > (this.get(cause) ?? 0) / 2 ? 'high' : 'low';
  }
}

interface LineTally {
  place: Place;
  feltCycles: number;
  stalls: Tally<string>;
  feltAt: Tally<LineTally>;
  stacks: Tally<Stack>;
  causes: Causes;
  counts?: Counts;
  accesses: { weight: number; pattern: () => AccessPattern }[];
  loopCycles?: number;
  hasPreciseMaths?: boolean;
}

export function stallShares(stalls: Tally<string>, totalCycles: number): StallShare[] {
  return stalls
    .largestFirst()
    .map(([stall, cycles]) => ({ stall, meaning: stallInWords(stall), share: cycles / totalCycles }));
}

function contextOf(stacks: Tally<Stack>): Pick<LineCost, 'function' | 'calledAt' | 'within'> {
  const stack = stacks.largest();
  if (!stack) return {};
  const { frames, shown } = stack;
  const callerPlace = frames[shown - 1]?.place;
  const callees = new Tally<string | undefined>();
  for (const [other, cycles] of stacks) callees.add(other.frames[other.shown + 1]?.function, cycles);
  const callee = callees.largest();
  return {
    function: shown > 0 ? shortName(frames[shown].function) : undefined,
    calledAt: callerPlace ? { ...callerPlace, inlined: frames[shown].inlined } : undefined,
    within: callee && shortName(callee),
  };
}

const MOST_ACCESSES = 4;

/** An unrolled loop has many copies of one access. The costliest stands for them. */
function accessesOf({ accesses }: LineTally): AccessPattern[] | undefined {
  const distinct = new Map<string, AccessPattern>();
  for (const { pattern } of accesses.toSorted((a, b) => b.weight - a.weight)) {
    const access = pattern();
    getOrCreate(
      distinct,
      `${access.space} ${access.action} ${access.array ?? access.transactionsPerRequest}`,
      () => access,
    );
  }
  return distinct.size > 0 ? [...distinct.values()].slice(0, MOST_ACCESSES) : undefined;
}

export class LineCosts {
  readonly stalls = new Tally<string>();
  readonly cyclesByStack = new Tally<Stack>();
  readonly countsByStack = new Map<Stack, Counts | undefined>();
  private readonly causes = new Causes();
  private readonly byPlace = new Map<string, LineTally>();
  private readonly byStack = new Map<Stack, LineTally | undefined>();

  add(culprit: Stack, felt: Stack, stall: string, cycles: number): void {
    const causing = this.lineOf(culprit);
    const feeling = this.lineOf(felt);
    this.stalls.add(stall, cycles);
    this.cyclesByStack.add(culprit, cycles);
    if (feeling) feeling.feltCycles += cycles;
    causing?.stalls.add(stall, cycles);
    causing?.stacks.add(culprit, cycles);
    causing?.feltAt.add(feeling ?? causing, cycles);
  }

  addCause(stack: Stack, diagnosis: Diagnosis, fraction: number): void {
    this.causes.note(diagnosis, fraction);
    this.lineOf(stack)?.causes.note(diagnosis, fraction);
  }

  addCounts(stack: Stack, counts: Counts): void {
    this.countsByStack.set(stack, addSassMetrics(this.countsByStack.get(stack), counts));
    const line = this.lineOf(stack);
    if (line) line.counts = addSassMetrics(line.counts, counts);
  }

  addAccess(stack: Stack, weight: number, pattern: () => AccessPattern): void {
    const place = stack.frames[stack.shown]?.place;
    this.byPlace.get(`${place?.line}:${place?.file}`)?.accesses.push({ weight, pattern });
  }

  addLoop(stack: Stack, cycles: number): void {
    const line = this.lineOf(stack);
    if (line) line.loopCycles = (line.loopCycles ?? 0) + Math.round(cycles);
  }

  markPreciseMaths(stack: Stack): void {
    const line = this.lineOf(stack);
    if (line) line.hasPreciseMaths = true;
  }

  finish(samples: number): Pick<Attribution, 'lines' | 'causes' | 'preciseMaths'> {
    const totalCycles = this.stalls.total() || 1;
    const tallies = [...this.byPlace.values()];
    const causes = this.causes.largestFirst().map(([cause, cycles]) => ({
      cause,
      share: cycles / totalCycles,
      confidence: this.causes.confidenceIn(cause),
      place: maxBy(tallies, (line) => line.causes.get(cause) ?? -Infinity)?.place,
    }));
    const precise = tallies.filter(({ hasPreciseMaths }) => hasPreciseMaths);
    const preciseShare = sumOf(precise, ({ stalls }) => stalls.total()) / totalCycles;
    const lines = tallies.map((line): LineCost => {
      const cause = line.causes.largest();
      const share = line.stalls.total() / totalCycles;
      const feltAt = line.feltAt.largest();
      return {
        ...line.place,
        share,
        samples: Math.round(share * samples),
        feltShare: line.feltCycles / totalCycles,
        stalls: stallShares(line.stalls, totalCycles),
        feltAt: feltAt === line ? undefined : feltAt?.place,
        cause,
        confidence: cause && line.causes.confidenceIn(cause),
        counts: line.counts,
        accesses: accessesOf(line),
        loopCycles: line.loopCycles,
        ...contextOf(line.stacks),
      };
    });
    return {
      lines: lines.sort((a, b) => b.share - a.share || a.line - b.line),
      causes,
      preciseMaths:
        preciseShare > 0
          ? { share: preciseShare, place: maxBy(precise, ({ stalls }) => stalls.total())?.place }
          : undefined,
    };
  }

  private lineOf(stack: Stack): LineTally | undefined {
    return getOrCreate(this.byStack, stack, () => {
      const place = stack.frames[stack.shown]?.place;
      if (!place) return undefined;
      return getOrCreate(this.byPlace, `${place.line}:${place.file}`, () => ({
        place,
        feltCycles: 0,
        stalls: new Tally(),
        feltAt: new Tally(),
        stacks: new Tally(),
        causes: new Causes(),
        accesses: [],
      }));
    });
  }
}
