/** Ties the report's operators to its kernels. An operator's own list has plain names, which many kernels can share. */

import { operatorGroups } from '../../analysis/operators/summaries.ts';
import type { OperatorSummary } from '../../analysis/operators/types.ts';
import type { Report } from '../../analysis/report/types.ts';
import { getOrCreate, Tally } from '../../base/collections.ts';
import type { ProfileStore } from '../../profile/store.ts';

const MOST_KERNELS = 3;

function rowKey({ name, category, shapes, arithmetic, file, line }: Omit<OperatorSummary, 'kernels'>): string {
  return JSON.stringify([name, category, shapes, arithmetic, file, line]);
}

export async function operatorKernels(store: ProfileStore, { operators, kernels }: Report): Promise<string[][]> {
  const shortNames = new Map(kernels.map(({ name, shortName }) => [name, shortName]));
  const timesByRow = new Map<string, Tally<string>>();
  for (const group of await operatorGroups(store))
    for (const { name, timeNs } of group.kernels) {
      const shortName = shortNames.get(name);
      if (shortName !== undefined) getOrCreate(timesByRow, rowKey(group), () => new Tally()).add(shortName, timeNs);
    }
  return operators.map((operator) =>
    (timesByRow.get(rowKey(operator))?.largestFirst() ?? []).slice(0, MOST_KERNELS).map(([name]) => name),
  );
}
