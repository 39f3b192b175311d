/**
 * In decoding the keys grow with each token, and so an operator has thousands of shapes that differ in one size.
 * Each shape is written once for each of its sizes, with that size left open wherever it stands:
 *
 *   [1,8,33,64]×2   gives   [1,?,33,64]×2   [1,8,?,64]×2   [1,8,33,?]×2
 *
 * A pattern that many shapes share is a family, and becomes one row: [1,8,33…160,64]×2.
 */
import { getOrCreate, sumOf, unique } from '../../base/collections.ts';

/** A network has a few widths of each layer, and those stay apart. */
const FEWEST_MEMBERS = 8;
/** A shape with more than this share of its family's time keeps its own row. */
const DOMINANT_SHARE = 0.3;
const SIZE = /(?<=[[,])\d+(?=[,\]])/g;
const OPEN = '*';

interface Member<Item> {
  item: Item;
  size: number;
}

/** A size of 1 is never open: one token at a time is other work than a prompt. */
function patternsOf(shapes: string): [pattern: string, size: number][] {
  const sizes = unique(shapes.match(SIZE) ?? []).filter((size) => Number(size) > 1);
  return sizes.map((open) => [shapes.replace(SIZE, (size) => (size === open ? OPEN : size)), Number(open)]);
}

/** Every item is in one family, most of them alone. */
export function shapeFamilies<Item extends { shapes?: string }>(
  items: Item[],
  timeOf: (item: Item) => number,
): { shapes?: string; members: Item[] }[] {
  const byPattern = new Map<string, Member<Item>[]>();
  if (items.length >= FEWEST_MEMBERS)
    for (const item of items)
      for (const [pattern, size] of patternsOf(item.shapes ?? ''))
        getOrCreate(byPattern, pattern, () => []).push({ item, size });

  const free = new Map(items.map((item) => [item.shapes, item]));
  const families: { shapes?: string; members: Item[] }[] = [];
  for (const [pattern, candidates] of [...byPattern].sort((a, b) => b[1].length - a[1].length)) {
    if (candidates.length < FEWEST_MEMBERS) break;
    // Where the open size happens to equal a fixed one, the shape gave another pattern.
    for (const fixed of unique(pattern.match(SIZE) ?? [])) {
      const item = Number(fixed) > 1 ? free.get(pattern.replaceAll(OPEN, fixed)) : undefined;
      if (item) candidates.push({ item, size: Number(fixed) });
    }
    const untaken = candidates.filter(({ item }) => free.has(item.shapes));
    const mostNs = DOMINANT_SHARE * sumOf(untaken, ({ item }) => timeOf(item));
    const members = untaken.filter(({ item }) => timeOf(item) <= mostNs).sort((a, b) => a.size - b.size);
    if (members.length < FEWEST_MEMBERS) continue;
    for (const { item } of members) free.delete(item.shapes);
    const range = `${members[0].size}…${members[members.length - 1].size}`;
    families.push({ shapes: pattern.replaceAll(OPEN, range), members: members.map(({ item }) => item) });
  }
  return [...families, ...[...free.values()].map((item) => ({ shapes: item.shapes, members: [item] }))];
}
