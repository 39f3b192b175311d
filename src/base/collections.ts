export function sumOf<Item>(items: Iterable<Item>, amountOf: (item: Item) => number): number {
  let sum = 0;
  for (const item of items) sum += amountOf(item);
  return sum;
}

/** The first item with the highest score. */
export function maxBy<Item>(items: Iterable<Item>, scoreOf: (item: Item) => number): Item | undefined {
  let best: Item | undefined;
  let bestScore = -Infinity;
  for (const item of items) {
    const score = scoreOf(item);
    if (score > bestScore) {
      best = item;
      bestScore = score;
    }
  }
  return best;
}

export function getOrCreate<Key, Value>(map: Map<Key, Value>, key: Key, create: () => NoInfer<Value>): Value {
  const existing = map.get(key);
  if (existing !== undefined || map.has(key)) return existing as Value;
  const created = create();
  map.set(key, created);
  return created;
}

export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) getOrCreate(groups, keyOf(item), () => []).push(item);
  return groups;
}

export function unique<Item>(items: Iterable<Item>): Item[] {
  return [...new Set(items)];
}

/** Adds up amounts by key. */
export class Tally<Key> extends Map<Key, number> {
  add(key: Key, amount: number): void {
    this.set(key, (this.get(key) ?? 0) + amount);
  }

  total(): number {
    return sumOf(this.values(), (amount) => amount);
  }

  largestFirst(): [Key, number][] {
    return [...this].sort((a, b) => b[1] - a[1]);
  }

  largest(): Key | undefined {
    return maxBy(this, ([, amount]) => amount)?.[0];
  }
}

export function medianOf(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** One row for each key: the first that has it, with the sums of the given fields. */
export function summedBy<Field extends string, Row extends Partial<Record<Field, number>>>(
  rows: Iterable<Row>,
  keyOf: (row: Row) => unknown,
  fields: readonly Field[],
): Row[] {
  return [...groupBy(rows, keyOf).values()].map((group) => ({
    ...group[0],
    ...Object.fromEntries(fields.map((field) => [field, sumOf(group, (row) => row[field] ?? 0)])),
  }));
}

/** Computes its value when it is first asked for. */
export function once<Value>(compute: () => Value): () => Value {
  let cached: { value: Value } | undefined;
  return () => {
    cached ??= { value: compute() };
    return cached.value;
  };
}
