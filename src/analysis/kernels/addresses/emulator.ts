/**
 * Runs a kernel's slice on the CPU, one warp at a time. Lanes that part at a branch become groups. The group with the
 * lowest instruction runs first, and groups join again where the hardware's do: at convergence barriers.
 */

import { getOrCreate } from '../../../base/collections.ts';
import { type Dimensions, sizeOf } from '../../../gpu/dimensions.ts';
import { WARP_SIZE } from '../../../gpu/hardware.ts';
import { popCount } from '../../../gpu/sass/operations/bitwise.ts';
import type { GuardedOperation } from '../../../gpu/sass/operations/decode.ts';
import { type Operand, REGISTER_COUNT, TRUE } from '../../../gpu/sass/operations/operands.ts';
import type { Condition, MemoryAccess } from '../../../gpu/sass/operations/operation.ts';
import type { Program } from '../../attribution/program.ts';
import type { BranchOdds } from './branch-odds.ts';
import { type Comparison, LoopWatch } from './loop-skipping.ts';
import { ALL_LANES, type LaunchValues, type Linked, lowestLane, NO_ARRAY, Registers } from './registers.ts';
import type { RoutineFlow } from './routine-flow.ts';
import { rootsOf, type Slice } from './slice.ts';
import { AccessTally, type BlockMemory } from './tallies.ts';

export type StopReason = 'unknown-instruction' | 'irreducible-loop' | 'unknown-callee' | 'too-long';

export class Stopped {
  constructor(
    readonly reason: StopReason,
    readonly at: number,
  ) {}
}

/** In units of about what counting one instruction takes. */
export const Work = { computing: 20, accessing: 60, starting: 200 } as const;
const DEEPEST_CALLS = 64;
const CONTROL_KINDS = ['branch', 'jump-table', 'call', 'return', 'exit'];
const MONOTONIC = /^U?(ISETP|SEL|V?IMNMX|VIADDMNMX|PLOP3|R2UR|VOTEU?)$/;
const JOINING = ['BSYNC', 'WARPSYNC', 'BAR'];
const SYNCHRONIZING = ['BAR', 'WARPSYNC', 'MEMBAR', 'SYNCS', 'UCGABAR', 'DEPBAR'];

/** For each instruction, over the warps that were run. */
export class InstructionSums {
  readonly executed: Float64Array;
  readonly threads: Float64Array;
  readonly predicatedOn: Float64Array;
  readonly divergent: Float64Array;
  /** The different addresses in each read of constant memory. NaN once an index was not known. */
  readonly constantAddresses: Float64Array;

  constructor(instructions: number) {
    this.executed = new Float64Array(instructions);
    this.threads = new Float64Array(instructions);
    this.predicatedOn = new Float64Array(instructions);
    this.divergent = new Float64Array(instructions);
    this.constantAddresses = new Float64Array(instructions);
  }
}

interface Group {
  at: number;
  from: number;
  lanes: number;
  returns: number[];
  /** It has executed the instruction at `at`, and waits there for other lanes. */
  isWaiting: boolean;
}

interface Step extends Linked {
  operation: GuardedOperation;
  isControl: boolean;
  isJoining: boolean;
  isSynchronizing: boolean;
  isLoopHead: boolean;
  isGuarded: boolean;
  tallies: AccessTally[];
}

export interface EmulatedCode {
  program: Program;
  slice: Slice;
  flow: RoutineFlow;
}

export class Emulator {
  /** Whether samples had a say in how often each instruction runs. */
  readonly isGuessed: Uint8Array;
  /** Whether an instruction's own guard or condition was ever unknown. */
  readonly isDoubtful: Uint8Array;
  /** Whether it ever computed on values that are not known. */
  readonly computesOnData: Uint8Array;
  readonly tallies: AccessTally[] = [];
  /** Whether a branch, or the guard of an access, changes erratically from block to block. */
  hasErraticFlow = false;
  private readonly steps: (Step | undefined)[];
  private readonly slots = new Map<Operand, number>();
  private readonly registers: Registers;
  private readonly regions = new Map<number, Set<number>>();
  private readonly loops = new Map<number, { body: Set<number>; live: number[] }>();
  private readonly addresses = new Float64Array(WARP_SIZE);
  private readonly convergence = new Int32Array(16);
  private groups: Group[] = [];
  /** Outermost first. */
  private watches: { watch: LoopWatch; depth: number }[] = [];
  private weight = 1;
  private alive = 0;

  constructor(
    private readonly code: EmulatedCode,
    private readonly launch: LaunchValues,
    private readonly odds: BranchOdds,
    private readonly unskippable: ReadonlySet<number>,
    public budget: number,
  ) {
    const { program, slice, flow } = code;
    const slotOf = (operand: Operand): number => getOrCreate(this.slots, operand, () => this.slots.size);
    this.steps = slice.operations.map((operation, at) => {
      if (!operation) return undefined;
      const { kind, mnemonic } = program.instructions[at];
      const tallyOf = (access: MemoryAccess): AccessTally =>
        new AccessTally(at, access, access.space === 'generic' ? 'global' : access.space);
      const tallies = operation.accesses?.map(tallyOf) ?? [];
      this.tallies.push(...tallies);
      rootsOf(operation).forEach(slotOf);
      return {
        operation,
        reads: slice.isNeeded[at] ? operation.reads.map(slotOf) : [],
        writes: slice.isNeeded[at] ? operation.writes.map(slotOf) : [],
        isMonotonic: operation.linearity !== undefined || MONOTONIC.test(mnemonic),
        isControl: CONTROL_KINDS.includes(kind) || operation.convergenceBarrier !== undefined,
        isJoining: JOINING.includes(mnemonic),
        isSynchronizing: SYNCHRONIZING.includes(mnemonic),
        isLoopHead: flow.tailsByHead.has(at),
        isGuarded: operation.guard.predicate !== TRUE || operation.guard.isNegated,
        tallies,
      };
    });
    this.registers = new Registers([...this.slots.keys()], launch, program.module.architecture);
    this.isGuessed = new Uint8Array(this.steps.length);
    this.computesOnData = new Uint8Array(this.steps.length);
    this.isDoubtful = new Uint8Array(this.steps.length);
  }

  runWarp(blockIndex: Dimensions, warp: number, sums: InstructionSums, memory: BlockMemory): void {
    const threads = Math.min(WARP_SIZE, sizeOf(this.launch.block) - warp * WARP_SIZE);
    this.alive = (ALL_LANES >>> (WARP_SIZE - threads)) | 0;
    this.groups = [{ at: 0, from: -1, lanes: this.alive, returns: [], isWaiting: false }];
    this.budget -= Work.starting;
    this.registers.startWarp(blockIndex, warp);
    memory.startWarp();
    while (this.groups.length > 0) this.runGroup(this.nextGroup(), sums, memory);
    this.leaveLoops(0);
  }

  /** Lanes that wait go on once all that they wait for are with them, or when nothing else can run. */
  private nextGroup(): Group {
    const mayRun = ({ isWaiting, at, lanes }: Group): boolean => {
      const barrier = this.steps[at]?.operation.convergenceBarrier;
      return (
        !isWaiting || ((barrier === undefined ? ALL_LANES : this.convergence[barrier]) & this.alive & ~lanes) === 0
      );
    };
    this.groups.sort((a, b) => b.returns.length - a.returns.length || a.at - b.at);
    return this.groups.find(mayRun) ?? this.groups[0];
  }

  /** Until it parts, waits or ends. */
  private runGroup(group: Group, sums: InstructionSums, memory: BlockMemory): void {
    if (group.isWaiting) Object.assign(group, { from: group.at, at: group.at + 1, isWaiting: false });
    const threads = popCount(group.lanes);
    for (let canGoOn = true; canGoOn; ) {
      const { at, lanes } = group;
      const step = this.steps[at];
      if (!step) throw new Stopped('unknown-instruction', at);
      if (--this.budget < 0) throw new Stopped('too-long', at);
      if (step.isLoopHead || this.watches.length > 0) this.followLoops(group, step);
      const { operation } = step;
      const doubtful = step.isGuarded ? this.doubtfulLanes(operation.guard) & lanes : 0;
      const on = step.isGuarded ? (this.lanesWhere(operation.guard) & lanes) | doubtful : lanes;
      sums.executed[at] += this.weight;
      sums.threads[at] += this.weight * threads;
      sums.predicatedOn[at] += this.weight * (on === lanes ? threads : popCount(on));
      if (step.isGuarded && (doubtful || this.isGuess(operation.guard, lanes))) this.isDoubtful[at] = 1;
      if (step.isGuarded && step.tallies.length > 0) this.noteCondition(operation.guard);
      if (step.isSynchronizing) memory.onSynchronization();
      if (step.isJoining && on !== 0 && this.groups.length > 1) {
        this.wait(group);
        return;
      }
      if (step.isControl) {
        canGoOn = this.transfer(group, step, sums);
        continue;
      }
      if (operation.constantIndex !== undefined)
        sums.constantAddresses[at] +=
          this.weight * this.registers.distinctValues(this.slotOf(operation.constantIndex), on);
      if (on !== 0 && step.tallies.length > 0) this.access(step, at, on, memory);
      else if (on !== 0 && step.writes.length > 0) this.compute(step, at, on, doubtful);
      group.from = at;
      group.at = at + 1;
    }
  }

  private slotOf(operand: Operand): number {
    return this.slots.get(operand) as number;
  }

  private lanesWhere({ predicate, isNegated }: Condition): number {
    return this.registers.lanesWhere(this.slotOf(predicate), isNegated);
  }

  private doubtfulLanes({ predicate }: Condition): number {
    return this.registers.doubtful(this.slotOf(predicate));
  }

  private noteCondition({ predicate }: Condition): void {
    this.hasErraticFlow ||= this.registers.isErratic(this.slotOf(predicate));
  }

  private isGuess({ predicate }: Condition, lanes: number): boolean {
    return (this.registers.guessed[this.slotOf(predicate)] & lanes) !== 0;
  }

  private compute(step: Step, at: number, on: number, doubtful: number): void {
    const { registers } = this;
    const { operation, reads, writes } = step;
    this.budget -= operation.compute ? Work.computing : 1;
    if (doubtful || reads.some((slot) => registers.unknown[slot] & on)) this.computesOnData[at] = 1;
    if (doubtful) {
      const involved = [this.slotOf(operation.guard.predicate), ...reads, ...writes];
      const isShared = operation.compute !== undefined && involved.every((slot) => registers.isUniform(slot, on));
      if (on !== doubtful) registers.execute(step, on & ~doubtful, 0, true);
      registers.clobber(writes, doubtful, isShared);
      return;
    }
    const isWatched = operation.compares && this.watches.some(({ watch }) => watch.isWatching);
    if (isWatched && operation.compares !== 'result')
      this.noteComparison(at, reads, on, operation.compares === 'signed');
    // Where a guess turned some lanes off, those that keep their old values are guesses too.
    const isGuess = this.isGuessed[at] === 1 || this.isDoubtful[at] === 1;
    if (isWatched && operation.compares === 'result') this.noteMasked(step, at, on);
    registers.execute(step, on, ~this.alive, isGuess);
  }

  /** The result that a logic operation tests may itself go to no register. */
  private noteMasked({ operation, reads }: Step, at: number, lanes: number): void {
    const { values } = this.registers;
    const result = new Int32Array(2);
    this.noteValues(at, reads, lanes, 0, (lane, left) => {
      operation.compute?.(
        Int32Array.from(reads, (slot) => values[slot * WARP_SIZE + lane]),
        result,
      );
      left[lane] = result[0] >>> 0;
    });
  }

  private noteComparison(at: number, reads: number[], lanes: number, isSigned: boolean): void {
    const { values } = this.registers;
    const valueIn = (slot: number, lane: number): number =>
      isSigned ? values[slot * WARP_SIZE + lane] : values[slot * WARP_SIZE + lane] >>> 0;
    this.noteValues(at, reads.slice(0, 2), lanes, isSigned ? -(2 ** 31) : 0, (lane, left, right) => {
      left[lane] = valueIn(reads[0], lane);
      right[lane] = valueIn(reads[1], lane);
    });
  }

  private noteValues(
    at: number,
    reads: number[],
    lanes: number,
    least: number,
    fill: (lane: number, left: Float64Array, right: Float64Array) => void,
  ): void {
    const known = reads.reduce((rest, slot) => rest & ~this.registers.doubtful(slot), lanes);
    if (known === 0) return;
    const comparison: Comparison = { at, left: new Float64Array(WARP_SIZE), right: new Float64Array(WARP_SIZE), least };
    for (let rest = known; rest !== 0; rest &= rest - 1) fill(lowestLane(rest), comparison.left, comparison.right);
    for (const { watch } of this.watches) if (watch.isWatching) watch.note(comparison);
    this.budget -= Work.computing;
  }

  private access({ tallies, writes }: Step, at: number, on: number, memory: BlockMemory): void {
    const { registers, addresses } = this;
    let isBroadcast = false;
    for (const tally of tallies) {
      const { address, condition, bytes, lanes = WARP_SIZE, space, action } = tally.access;
      const isDoubtful = condition !== undefined && (this.doubtfulLanes(condition) & on) !== 0;
      if (condition) this.noteCondition(condition);
      const allowed = condition && !isDoubtful ? this.lanesWhere(condition) : ALL_LANES;
      const active = on & allowed & (ALL_LANES >>> (WARP_SIZE - lanes));
      if (active === 0) continue;
      const slots = address?.words.map((word) => this.slotOf(word)) ?? [];
      const isAny = (status: Int32Array): boolean => slots.some((slot) => status[slot] & active);
      const array = Math.max(NO_ARRAY, ...slots.map((slot) => registers.arrays[slot]));
      if (tally.space === 'global') tally.array = Math.max(tally.array, array);
      if (!address || isAny(registers.unknown) || (space === 'generic' && array === NO_ARRAY)) {
        tally.hasUnknown = true;
        tally.isExact = false;
        continue;
      }
      const isShifted = isAny(registers.shifted);
      const [low, high, uniformLow, uniformHigh] = slots.map((slot) => slot * WARP_SIZE);
      const { values } = registers;
      const shared = (values[uniformLow] >>> 0) + (values[uniformHigh] >>> 0) * 2 ** 32 + address.offset;
      const word = Math.max(4, bytes);
      for (let lane = 0; lane < WARP_SIZE; lane++) {
        const own = (values[low + lane] >>> 0) * address.scale + (values[high + lane] & 0x1ffff) * 2 ** 32 + shared;
        // Local memory is interleaved, so that the same variable of neighbouring threads lies together.
        if (space === 'local') addresses[lane] = (Math.floor((own & 0xffffff) / word) * WARP_SIZE + lane) * word;
        else addresses[lane] = space === 'shared' ? own & 0xffffff : Math.abs(own);
      }
      tally.isShifted ||= isShifted;
      tally.isErratic ||= slots.some((slot) => registers.isErratic(slot));
      if (isShifted || isDoubtful || isAny(registers.guessed)) tally.isExact = false;
      memory.add(tally, { addresses, active, bytes }, this.weight, isShifted);
      isBroadcast = action === 'load' && space !== 'local' && tally.last?.cost.distinctBytes === bytes && active === on;
      this.budget -= Work.accessing;
    }
    registers.clobber(writes, on, isBroadcast && !this.isDoubtful[at]);
  }

  private wait(group: Group): void {
    const other = this.groups.find(
      (own) => own.isWaiting && own.at === group.at && own.returns.join() === group.returns.join(),
    );
    group.isWaiting = true;
    if (!other) return;
    other.lanes |= group.lanes;
    this.groups.splice(this.groups.indexOf(group), 1);
  }

  /** The lanes that take a branch, exit or call. Those for which that depends on data all go one way. */
  private takenLanes({ at, lanes }: Group, { guard, conditions = [], takenIf }: GuardedOperation): number {
    if (takenIf) return (takenIf === 'converged') === (lanes === this.alive) ? lanes & this.lanesWhere(guard) : 0;
    let possible = lanes;
    let doubtful = 0;
    let isGuess = false;
    for (const condition of [guard, ...conditions]) {
      if (condition.predicate === TRUE && !condition.isNegated) continue;
      this.noteCondition(condition);
      doubtful |= this.doubtfulLanes(condition);
      possible &= this.lanesWhere(condition) | this.doubtfulLanes(condition);
      isGuess ||= this.isGuess(condition, lanes);
    }
    doubtful &= possible;
    if (doubtful || isGuess) this.markGuessed(at);
    if (!doubtful) return possible;
    if (this.odds.isOpen(at) && this.regions.get(at)?.has(at))
      for (const { watch } of this.watches) watch.dependsOnData ||= this.regions.get(at)?.has(watch.head) === true;
    return this.odds.isTaken(at) ? possible : possible & ~doubtful;
  }

  private markGuessed(branch: number): void {
    if (this.regions.has(branch)) return;
    const region = this.code.flow.controlledBy(branch);
    this.regions.set(branch, region);
    this.budget -= region.size;
    this.isDoubtful[branch] = 1;
    for (const at of region) this.isGuessed[at] = 1;
    // Each group that the data would have split off arrives where the paths join.
    const join = this.code.flow.joinOf(branch);
    if (this.steps[join]?.isJoining) this.isGuessed[join] = 1;
  }

  /** Says whether the group can run on as it is. */
  private transfer(group: Group, { operation }: Step, sums: InstructionSums): boolean {
    const { at, lanes, returns } = group;
    const { kind, mnemonic } = this.code.program.instructions[at];
    const taken = this.takenLanes(group, operation);
    const barrier = operation.convergenceBarrier;
    if (barrier !== undefined && mnemonic === 'BSSY') this.convergence[barrier] = taken;
    if (barrier !== undefined && mnemonic === 'BREAK') this.convergence[barrier] &= ~taken;
    group.from = at;
    if (taken === 0 || barrier !== undefined) {
      group.at = at + 1;
      return true;
    }
    if (taken !== lanes) {
      sums.divergent[at] += this.weight;
      this.groups.push({ at: at + 1, from: at, lanes: lanes & ~taken, returns, isWaiting: false });
      group.lanes = taken;
    }
    if (kind === 'exit') {
      this.alive &= ~taken;
      this.groups.splice(this.groups.indexOf(group), 1);
      return false;
    }
    const target = kind === 'return' ? returns.at(-1) : this.targetOf(at);
    if (target === undefined || returns.length > DEEPEST_CALLS) throw new Stopped('unknown-callee', at);
    if (kind === 'call') group.returns = [...returns, at + 1];
    if (kind === 'return') Object.assign(group, { returns: returns.slice(0, -1), from: target - 1 });
    group.at = target;
    return taken === lanes;
  }

  private targetOf(at: number): number | undefined {
    const { instructions, calls, routines, successors } = this.code.program;
    if (instructions[at].kind === 'branch') return successors[at][0];
    if (instructions[at].kind === 'call') {
      const callees = calls.filter((call) => call.at === at);
      return callees.length === 1 ? routines[callees[0].callee].first : undefined;
    }
    this.markGuessed(at);
    return this.code.program.sectionOf(at).code.jumpTables.length > 0 ? this.odds.likeliestTarget(at) : undefined;
  }

  private loopAt(head: number): { body: Set<number>; live: number[] } {
    return getOrCreate(this.loops, head, () => {
      const isLive = (operand: Operand): boolean => operand < REGISTER_COUNT && this.code.slice.isLiveAt(head, operand);
      const live = [...this.slots].flatMap(([operand, slot]) => (isLive(operand) ? [slot] : []));
      return { body: this.code.flow.bodyOf(head), live };
    });
  }

  private leaveLoops(kept: number): void {
    for (const { watch } of this.watches.splice(kept)) watch.end();
    this.weight = this.watches.reduce((product, { watch }) => product * watch.weight, 1);
  }

  private followLoops({ at, from, lanes, returns }: Group, step: Step): void {
    const hasLeft = ({ watch, depth }: (typeof this.watches)[number]): boolean =>
      returns.length < depth || (returns.length === depth && !this.loopAt(watch.head).body.has(at));
    while (this.watches.length > 0 && hasLeft(this.watches[this.watches.length - 1]))
      this.leaveLoops(this.watches.length - 1);
    if (!step.isLoopHead || !this.code.flow.tailsByHead.get(at)?.includes(from)) return;
    if (this.code.flow.irreducibleHeads.has(at)) throw new Stopped('irreducible-loop', at);
    if (this.unskippable.has(at)) return;
    let index = this.watches.findIndex(({ watch, depth }) => watch.head === at && depth === returns.length);
    if (index < 0 || this.watches[index].watch.lanes !== lanes) {
      if (index >= 0) this.leaveLoops(index);
      const watch = new LoopWatch(at, lanes, this.loopAt(at).live, this.registers, this.tallies);
      index = this.watches.push({ watch, depth: returns.length }) - 1;
    }
    this.watches[index].watch.onIteration();
    this.leaveLoops(index + 1);
  }
}
