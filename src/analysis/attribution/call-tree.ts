import { getOrCreate, type Tally, unique } from '../../base/collections.ts';
import { addSassMetrics, type Counts } from '../../gpu/sass-metrics.ts';
import { shortNames } from '../kernels/names.ts';
import type { Stack, StackFrame } from './stacks.ts';
import type { CallTreeNode, FunctionCost } from './types.ts';

/** The device call tree and the flat list of functions, from the time of each stack. */
export function buildCallTree(
  kernelName: string,
  cyclesByStack: Tally<Stack>,
  countsByStack: Map<Stack, Counts | undefined>,
  isEstimated: (functionName: string) => boolean,
): { callTree: CallTreeNode; functions: FunctionCost[] } {
  const totalCycles = cyclesByStack.total();
  // Code that no call leads to, as far as we can see, hangs directly under the kernel.
  const stacks = unique([...cyclesByStack.keys(), ...countsByStack.keys()]).map((stack) => ({
    frames:
      stack.frames[0].function === kernelName
        ? stack.frames
        : [{ function: kernelName, inlined: false }, ...stack.frames],
    share: (cyclesByStack.get(stack) ?? 0) / totalCycles,
    counts: countsByStack.get(stack),
  }));
  const names = shortNames([kernelName, ...stacks.flatMap(({ frames }) => frames.map((frame) => frame.function))]);
  const costOf = (fullName: string): FunctionCost => ({
    name: names.get(fullName) ?? fullName,
    fullName,
    selfShare: 0,
    totalShare: 0,
  });

  const callTree: CallTreeNode = { ...costOf(kernelName), inlined: false, estimated: false, children: [] };
  const childOf = (parent: CallTreeNode, caller: StackFrame, { function: name, inlined }: StackFrame): CallTreeNode => {
    const calledAt = caller.place;
    const known = parent.children.find(
      (child) =>
        child.fullName === name && child.calledAt?.line === calledAt?.line && child.calledAt?.file === calledAt?.file,
    );
    if (known) return known;
    const child = { ...costOf(name), calledAt, inlined, estimated: !inlined && isEstimated(name), children: [] };
    parent.children.push(child);
    return child;
  };

  const flat = new Map<string, FunctionCost>();
  const flatCost = (name: string): FunctionCost => getOrCreate(flat, name, () => costOf(name));
  for (const { frames, share, counts } of stacks) {
    let node = callTree;
    node.totalShare += share;
    for (let depth = 1; depth < frames.length; depth++) {
      node = childOf(node, frames[depth - 1], frames[depth]);
      node.totalShare += share;
    }
    for (const cost of [node, flatCost(node.fullName)]) {
      cost.selfShare += share;
      if (counts) cost.counts = addSassMetrics(cost.counts, counts);
    }
    for (const name of new Set(frames.map((frame) => frame.function))) flatCost(name).totalShare += share;
  }

  // Sorts each node's children, breadth first.
  const pending = [callTree];
  for (const node of pending) pending.push(...node.children.sort((a, b) => b.totalShare - a.totalShare));
  return { callTree, functions: [...flat.values()].sort((a, b) => b.selfShare - a.selfShare) };
}
