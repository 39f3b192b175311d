/**
 * Builds the tree of modules from their paths, and folds repeated layers. Numbered siblings fold if they are alike: of one
 * class, or where a class is not known, with submodules of the same names. So `layers.0` to `layers.31` become
 * `layers.*`, and the convolutions of an nn.Sequential stay apart from its activations.
 */
import { getOrCreate, groupBy, sumOf } from '../../base/collections.ts';
import type { ModuleSummary } from './types.ts';
import type { ModuleRow } from './work-query.ts';

interface ModuleNode {
  label: string;
  className?: string;
  instances: number;
  selfForwardNs: number;
  selfBackwardNs: number;
  children: Map<string, ModuleNode>;
}

/** "3", or as Flax and Haiku number theirs, "Dense_3". */
const NUMBERED = /^(\w*_)?(\d+)$/;
/** A pair such as `ln_1` and `ln_2` are two names, and no list. */
const FEWEST_WITH_PREFIX = 3;
const LISTED_NUMBERS = 4;
/** What is deeper counts as its ancestor's own. */
const DEEPEST = 64;

function newNode(label: string): ModuleNode {
  return { label, instances: 1, selfForwardNs: 0, selfBackwardNs: 0, children: new Map() };
}

function treeOf(rows: ModuleRow[]): ModuleNode {
  const root = newNode('');
  for (const { module, className, forwardNs, backwardNs } of rows) {
    if (module === undefined) continue;
    let node = root;
    for (const label of module.split('.', DEEPEST)) node = getOrCreate(node.children, label, () => newNode(label));
    node.className = className;
    node.selfForwardNs += forwardNs;
    node.selfBackwardNs += backwardNs;
  }
  return root;
}

function mergedNodes(nodes: ModuleNode[], label: string): ModuleNode {
  if (nodes.length === 1) return nodes[0];
  const children = groupBy(
    nodes.flatMap((node) => [...node.children.values()]),
    (child) => child.label,
  );
  return {
    label,
    className: nodes.every(({ className }) => className === nodes[0].className) ? nodes[0].className : undefined,
    instances: sumOf(nodes, (node) => node.instances),
    selfForwardNs: sumOf(nodes, (node) => node.selfForwardNs),
    selfBackwardNs: sumOf(nodes, (node) => node.selfBackwardNs),
    children: new Map([...children].map(([name, namesakes]) => [name, mergedNodes(namesakes, name)])),
  };
}

function numbersText(nodes: ModuleNode[]): string {
  const numbers = nodes.map(({ label }) => Number(NUMBERED.exec(label)?.[2])).sort((a, b) => a - b);
  return `{${(numbers.length > LISTED_NUMBERS ? [numbers[0], numbers[1], '…', numbers.at(-1)] : numbers).join()}}`;
}

function foldedList(siblings: ModuleNode[], prefix: string): ModuleNode[] {
  if (prefix && siblings.length < FEWEST_WITH_PREFIX) return siblings;
  const haveClasses = siblings.every(({ className }) => className !== undefined);
  const likenessOf = ({ className, children }: ModuleNode): string | undefined =>
    haveClasses || children.size === 0
      ? className
      : [...new Set([...children.keys()].map((label) => label.replace(/\d+$/, '')))].sort().join('.');
  const kinds = [...groupBy(siblings, likenessOf).values()];
  return kinds.map((alike) => mergedNodes(alike, prefix + (kinds.length === 1 ? '*' : numbersText(alike))));
}

function foldedChildren({ children }: ModuleNode): ModuleNode[] {
  const lists = groupBy(children.values(), ({ label }) => NUMBERED.exec(label) && label.replace(/\d+$/, ''));
  return [...lists].flatMap(([prefix, siblings]) => (prefix === null ? siblings : foldedList(siblings, prefix)));
}

function timeOf({ forwardNs, backwardNs }: ModuleSummary): number {
  return forwardNs + backwardNs;
}

/** The rows of a node's submodules, each before its own. */
function rowsBelow(parent: ModuleNode, path: string, depth: number): ModuleSummary[] {
  return subtreesOf(foldedChildren(parent), path, depth)
    .sort(([a], [b]) => timeOf(b) - timeOf(a) || (a.name < b.name ? -1 : 1))
    .flat();
}

function subtreesOf(nodes: ModuleNode[], path: string, depth: number): ModuleSummary[][] {
  return nodes.flatMap((node) => {
    const { label, className, instances, selfForwardNs, selfBackwardNs, children } = node;
    // A list does no work of its own, and so shares its items' rows: `layers.*`.
    const isList = selfForwardNs + selfBackwardNs === 0 && [...children.keys()].every((name) => /^\d+$/.test(name));
    const items = isList ? foldedChildren(node) : [];
    if (items.length === 1) return subtreesOf([{ ...items[0], label: `${label}.${items[0].label}` }], path, depth);
    const name = path + label;
    const below = rowsBelow(node, `${name}.`, depth + 1);
    const forwardNs = selfForwardNs + sumOf(below, (row) => row.selfForwardNs);
    const backwardNs = selfBackwardNs + sumOf(below, (row) => row.selfBackwardNs);
    return [
      [{ name, label, depth, className, instances, forwardNs, backwardNs, selfForwardNs, selfBackwardNs }, ...below],
    ];
  });
}

/** Of more than `most` rows, the costliest are kept. A module costs no less than its submodules, so they still form a tree. */
export function moduleTree(rows: ModuleRow[], most: number): ModuleSummary[] {
  const modules = rowsBelow(treeOf(rows), '', 0);
  const kept = new Set(modules.toSorted((a, b) => timeOf(b) - timeOf(a)).slice(0, most));
  return modules.filter((module) => kept.has(module));
}
