/** A PTX function's instructions with their branches, and the stretches of them that one probe can count. */

import { HotwarpError } from '../../base/errors.ts';
import { accessOf, isBarrier, namesIn, type Operation, parseOperation, targetsOf } from '../../gpu/ptx/operations.ts';
import { type Statement, withoutComments } from '../../gpu/ptx/syntax.ts';

export interface Step extends Operation {
  statement: Statement;
  /** The steps that it may jump to. */
  targets: number[];
  /** Whether a name may mean another register than in the step before. */
  changesScope: boolean;
}

/** Steps that run together. Probes go before `tail`: the branch, or the call with its parameters, that ends it. */
export interface Stretch {
  first: number;
  tail: number;
  end: number;
}

interface Scope {
  labels: Map<string, { at: number; table?: string[] }>;
  outer?: Scope;
}

const FUSIBLE = /^(mul|add|sub)(\.ftz)?(\.sat)?\.b?f\d/;
const LEAVES: readonly string[] = ['bra', 'brx', 'ret', 'exit', 'trap'];
/** Each holds a register until the probes have run. */
const MOST_ADDRESSES = 8;
/** A shorter piece of an inlined function is not worth reading the clock for. */
const LEAST_TIMED_STEPS = 32;

function resolve(label: string, scope: Scope | undefined): number[] {
  if (!scope) throw new HotwarpError(`the PTX jumps to ${label}, which it lacks`);
  const found = scope.labels.get(label);
  if (!found) return resolve(label, scope.outer);
  return found.table?.flatMap((entry) => resolve(entry, scope)) ?? [found.at];
}

export function stepsOf(body: Statement[]): Step[] {
  const [steps, scopes] = [[] as Step[], [] as Scope[]];
  let [scope, changesScope]: [Scope, boolean] = [{ labels: new Map() }, false];
  for (const [index, statement] of body.entries()) {
    const { kind, text } = statement;
    changesScope ||= kind === 'close' || text.startsWith('.reg');
    if (kind === 'open') scope = { labels: new Map(), outer: scope };
    if (kind === 'close') scope = scope.outer ?? scope;
    if (kind === 'label') {
      const next = withoutComments(body[index + 1].text);
      const table = next.startsWith('.branchtargets') ? namesIn(next) : undefined;
      scope.labels.set(namesIn(text)[0], { at: steps.length, table });
    }
    if (kind !== 'instruction') continue;
    steps.push({ ...parseOperation(text), statement, targets: [], changesScope });
    scopes.push(scope);
    changesScope = false;
  }
  for (const [at, step] of steps.entries())
    if (step.name === 'bra' || step.name === 'brx') step.targets = resolve(step.operands.at(-1) ?? '', scopes[at]);
  return steps;
}

/** Where long pieces of one inlined function begin and end. */
function functionEdges(functionOf: string[]): number[] {
  const starts = [...functionOf.keys()].filter((at) => functionOf[at] !== functionOf[at - 1]);
  return starts.flatMap((start, index) => {
    const end = starts[index + 1] ?? functionOf.length;
    return end - start >= LEAST_TIMED_STEPS ? [start, end] : [];
  });
}

/**
 * The steps from just after a product to a sum that uses it. Within a basic block ptxas may fuse the two, which rounds
 * once and not twice. Probes between them would prevent that, and so change the result.
 */
function betweenFusible(steps: Step[], targets: Set<number>): Set<number> {
  const [between, products] = [new Set<number>(), new Map<string, number>()];
  for (const [at, { name, opcode, operands }] of steps.entries()) {
    if (targets.has(at) || LEAVES.includes(name)) products.clear();
    const earliest = Math.min(...namesIn(operands.slice(1).join()).map((source) => products.get(source) ?? Infinity));
    const fusible = FUSIBLE.exec(opcode)?.[1];
    if (fusible === 'add' || fusible === 'sub') for (let inside = at; inside > earliest; inside--) between.add(inside);
    const madeAt = fusible === 'mul' ? at : name === 'mov' || name === 'neg' ? earliest : Infinity;
    for (const target of targetsOf(steps[at])) products.set(target, madeAt);
  }
  return between;
}

/** Basic blocks, cut further where cycles are to be told apart. `functionOf` names each step's inlined function. */
export function stretchesOf(steps: Step[], functionOf: string[]): Stretch[] {
  const starts = new Set(steps.flatMap(({ targets }) => targets));
  const [edges, uncut] = [new Set(functionEdges(functionOf)), betweenFusible(steps, starts)];
  const stretches: Stretch[] = [];
  let [first, addresses] = [0, new Set<string>()];
  const close = (tail: number, end: number): void => {
    if (end > first) stretches.push({ first, tail, end });
    [first, addresses] = [end, new Set()];
  };
  const endOfRun = (from: number, opcode: string): number => {
    let end = from;
    while (steps[end]?.opcode.startsWith(opcode) && (end === from || !starts.has(end))) end++;
    return end;
  };
  for (let at = 0; at < steps.length; at = Math.max(at + 1, first)) {
    const step = steps[at];
    const access = accessOf(step);
    if (access) addresses.add(access.base);
    const wantsCut = edges.has(at) || isBarrier(step) || addresses.size > MOST_ADDRESSES;
    if (starts.has(at) || (wantsCut && !uncut.has(at))) close(at, at);
    // Nothing may come between a call and the instructions that pass its parameters and results.
    const call = endOfRun(at, 'st.param');
    if (steps[call]?.name === 'call' && (call === at || !starts.has(call)))
      close(at, starts.has(call + 1) ? call + 1 : endOfRun(call + 1, 'ld.param'));
    else if (LEAVES.includes(step.name)) close(at, at + 1);
    else if (isBarrier(step) && !uncut.has(at + 1)) close(at + 1, at + 1);
  }
  close(steps.length, steps.length);
  return stretches;
}
