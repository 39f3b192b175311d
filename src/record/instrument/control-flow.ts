/**
 * Splits a PTX function into the basic blocks that probes count and time.
 *
 * All instructions of a block run for the same threads, so one probe counts them all. Blocks start at branch targets
 * and end after branches and calls. They are split further around barriers and long pieces of inlined functions, so
 * that their cycles can be told apart, and where too many addresses would have to be kept in registers. Such a split
 * never falls between a multiplication and an addition that ptxas may fuse.
 */

import { HotwarpError } from '../../base/errors.ts';
import { accessOf, isBarrier, namesIn, type Operation, parseOperation, targetsOf } from '../../gpu/ptx/operations.ts';
import { type Statement, withoutComments } from '../../gpu/ptx/syntax.ts';

/** A position in a function's list of instructions, which leaves out labels and directives. */
export type InstructionIndex = number;

export interface Instruction extends Operation {
  statement: Statement;
  /** The instructions that it may jump to. */
  targets: InstructionIndex[];
  /** Whether a name may mean another register than in the instruction before. */
  changesScope: boolean;
}

/**
 * Instructions that run together. Probes go before `tail`: the branch, or the call with its parameters, that ends it.
 */
export interface BasicBlock {
  first: InstructionIndex;
  tail: InstructionIndex;
  end: InstructionIndex;
}

interface Scope {
  labels: Map<string, { target: InstructionIndex; table?: string[] }>;
  outer?: Scope;
}

const FUSIBLE = /^(mul|add|sub)(\.ftz)?(\.sat)?\.b?f\d/;
const TERMINATORS: readonly string[] = ['bra', 'brx', 'ret', 'exit', 'trap'];
/** Each address of a block holds a register until the probes have run. */
const MOST_ADDRESSES = 8;
/** A shorter piece of an inlined function is not worth reading the clock for. */
const LEAST_TIMED_INSTRUCTIONS = 32;

function resolve(label: string, scope: Scope | undefined): InstructionIndex[] {
  if (!scope) throw new HotwarpError(`the PTX jumps to ${label}, which it lacks`);
  const definition = scope.labels.get(label);
  if (!definition) return resolve(label, scope.outer);
  return definition.table?.flatMap((entry) => resolve(entry, scope)) ?? [definition.target];
}

export function instructionsOf(body: Statement[]): Instruction[] {
  const instructions: Instruction[] = [];
  const scopes: Scope[] = [];
  let scope: Scope = { labels: new Map() };
  let changesScope = false;
  for (const [statementIndex, statement] of body.entries()) {
    const { kind, text } = statement;
    changesScope ||= kind === 'close' || text.startsWith('.reg');
    if (kind === 'open') scope = { labels: new Map(), outer: scope };
    if (kind === 'close') scope = scope.outer ?? scope;
    if (kind === 'label') {
      const next = withoutComments(body[statementIndex + 1].text);
      const table = next.startsWith('.branchtargets') ? namesIn(next) : undefined;
      scope.labels.set(namesIn(text)[0], { target: instructions.length, table });
    }
    if (kind !== 'instruction') continue;
    instructions.push({ ...parseOperation(text), statement, targets: [], changesScope });
    scopes.push(scope);
    changesScope = false;
  }
  for (const [index, instruction] of instructions.entries())
    if (instruction.name === 'bra' || instruction.name === 'brx')
      instruction.targets = resolve(instruction.operands.at(-1) ?? '', scopes[index]);
  return instructions;
}

/** Where long pieces of one inlined function begin and end. */
function functionEdges(functionOf: string[]): InstructionIndex[] {
  const starts = [...functionOf.keys()].filter((index) => functionOf[index] !== functionOf[index - 1]);
  return starts.flatMap((start, piece) => {
    const end = starts[piece + 1] ?? functionOf.length;
    return end - start >= LEAST_TIMED_INSTRUCTIONS ? [start, end] : [];
  });
}

/**
 * The instructions from just after a product to a sum that uses it. Within a basic block ptxas may fuse the two, which
 * rounds once and not twice. Probes between them would prevent that, and so change the result.
 */
function betweenFusible(instructions: Instruction[], targets: Set<InstructionIndex>): Set<InstructionIndex> {
  const between = new Set<InstructionIndex>();
  /** For each register, the multiplication whose product it holds, or Infinity. */
  const products = new Map<string, InstructionIndex>();
  for (const [index, { name, opcode, operands }] of instructions.entries()) {
    if (targets.has(index) || TERMINATORS.includes(name)) products.clear();
    const earliest = Math.min(...namesIn(operands.slice(1).join()).map((source) => products.get(source) ?? Infinity));
    const fusible = FUSIBLE.exec(opcode)?.[1];
    if (fusible === 'add' || fusible === 'sub')
      for (let inside = index; inside > earliest; inside--) between.add(inside);
    const forwardedProduct = name === 'mov' || name === 'neg' ? earliest : Infinity;
    const product = fusible === 'mul' ? index : forwardedProduct;
    for (const target of targetsOf(instructions[index])) products.set(target, product);
  }
  return between;
}

/** `functionOf` names each instruction's inlined function. */
export function basicBlocksOf(instructions: Instruction[], functionOf: string[]): BasicBlock[] {
  const starts = new Set(instructions.flatMap(({ targets }) => targets));
  const edges = new Set(functionEdges(functionOf));
  const uncut = betweenFusible(instructions, starts);
  const blocks: BasicBlock[] = [];
  let first: InstructionIndex = 0;
  const addresses = new Set<string>();
  const close = (tail: InstructionIndex, end: InstructionIndex): void => {
    if (end > first) blocks.push({ first, tail, end });
    first = end;
    addresses.clear();
  };
  const endOfRun = (from: InstructionIndex, opcode: string): InstructionIndex => {
    let end = from;
    while (instructions[end]?.opcode.startsWith(opcode) && (end === from || !starts.has(end))) end++;
    return end;
  };
  for (let index = 0; index < instructions.length; index = Math.max(index + 1, first)) {
    const instruction = instructions[index];
    const access = accessOf(instruction);
    if (access) addresses.add(access.base);
    const wantsCut = edges.has(index) || isBarrier(instruction) || addresses.size > MOST_ADDRESSES;
    if (starts.has(index) || (wantsCut && !uncut.has(index))) close(index, index);
    // Nothing may come between a call and the instructions that pass its parameters and results.
    const call = endOfRun(index, 'st.param');
    if (instructions[call]?.name === 'call' && (call === index || !starts.has(call)))
      close(index, starts.has(call + 1) ? call + 1 : endOfRun(call + 1, 'ld.param'));
    else if (TERMINATORS.includes(instruction.name)) close(index, index + 1);
    else if (isBarrier(instruction) && !uncut.has(index + 1)) close(index + 1, index + 1);
  }
  close(instructions.length, instructions.length);
  return blocks;
}
