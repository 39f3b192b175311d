import type { FlameNode } from '../../../../analysis/attribution/flame.ts';
import { groupBy, sumOf } from '../../../../base/collections.ts';

export const STACK_MODES = { own: 'Your code and operators', all: 'Every host frame', none: 'Kernels only' } as const;
export type StackMode = keyof typeof STACK_MODES;

/** `left` and `width` are parts of the graph's width. `path` is each node's index among its siblings. */
export interface FlameBar {
  node: FlameNode;
  path: number[];
  depth: number;
  left: number;
  width: number;
}

/** Takes host frames out, and joins what then stands side by side under one name. */
function withoutHostFrames(nodes: FlameNode[], isKept: (node: FlameNode) => boolean): FlameNode[] {
  const lifted = (node: FlameNode): FlameNode[] =>
    node.kind !== 'host' || isKept(node) ? [node] : node.children.flatMap(lifted);
  return [...groupBy(nodes.flatMap(lifted), ({ kind, name, file }) => `${kind}:${name}:${file}`).values()]
    .map((siblings) => ({
      ...siblings[0],
      timeNs: sumOf(siblings, ({ timeNs }) => timeNs),
      children: withoutHostFrames(
        siblings.flatMap(({ children }) => children),
        isKept,
      ),
    }))
    .sort((a, b) => b.timeNs - a.timeNs);
}

export function arranged(roots: FlameNode[], mode: StackMode): FlameNode {
  const children =
    mode === 'all' ? roots : withoutHostFrames(roots, (node) => mode === 'own' && node.role !== undefined);
  return { name: 'All kernels', kind: 'host', timeNs: sumOf(children, ({ timeNs }) => timeNs), children };
}

/** The focused node and those above it fill the width. */
export function flameBars(root: FlameNode, focus: number[], leastWidth: number): FlameBar[] {
  const bars: FlameBar[] = [];
  const place = (node: FlameNode, path: number[], left: number, width: number): void => {
    if (width < leastWidth) return;
    const depth = path.length;
    bars.push({ node, path, depth, left, width });
    const focusedChild = path.every((index, level) => index === focus[level]) ? node.children[focus[depth]] : undefined;
    if (focusedChild) {
      place(focusedChild, [...path, focus[depth]], 0, 1);
      return;
    }
    let childLeft = left;
    for (const [index, child] of node.children.entries()) {
      const childWidth = (width * child.timeNs) / node.timeNs;
      place(child, [...path, index], childLeft, childWidth);
      childLeft += childWidth;
    }
  };
  place(root, [], 0, 1);
  return bars;
}
