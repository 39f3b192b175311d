/** Applies a `Change` to a copy of a graph's costs. */

import { HotwarpError } from '../../base/errors.ts';
import { listed } from '../../base/format.ts';
import { type ChangeContext, type Effect, nodesBetween, timesAsFast } from './cost-edits.ts';
import { type Costs, labelTest } from './graph.ts';
import { removeAllocations, removeWaits, speedUpHost, useGraph } from './host-changes.ts';
import { mergeCopies, overlapCopies, pinCopies, speedUpCopies, unblockCopies } from './memcpy-changes.ts';
import type { Change, KernelChoice } from './types.ts';

function speedUpKernels(
  { graph: { events }, kernelsOf }: ChangeContext,
  costs: Costs,
  { factor, kernels }: { factor: number; kernels?: KernelChoice },
): Effect {
  const chosen = kernelsOf(kernels);
  const isChosen = labelTest(events, ({ of, name }) => of === 'kernel' && chosen.has(name));
  const launches = nodesBetween(events.callCount, events.count, isChosen);
  for (const launch of launches) costs.selfNs[launch] /= factor;
  const names = kernels === undefined ? 'all kernels' : listed([...chosen.values()]);
  return {
    description: `${names} ${timesAsFast(factor)}`,
    affected: launches.length,
    miss: `The simulated stretch has no timed launch of ${kernels === undefined ? 'a kernel' : names}.`,
  };
}

type Editor<OneChange> = (context: ChangeContext, costs: Costs, change: OneChange) => Effect;
type Editors = { [OneChange in Change as OneChange['kind']]: Editor<OneChange> };

const EDITORS: Editors = {
  'speed-up-kernels': speedUpKernels,
  'speed-up-copies': speedUpCopies,
  'speed-up-host': speedUpHost,
  'pin-copies': pinCopies,
  'overlap-copies': overlapCopies,
  'unblock-copies': unblockCopies,
  'merge-copies': mergeCopies,
  'remove-waits': removeWaits,
  'remove-allocations': removeAllocations,
  'use-graph': useGraph,
};

/** A change may come as JSON, so its type proves nothing. */
function validate(change: Change): void {
  if (!Object.hasOwn(EDITORS, change.kind))
    throw new HotwarpError(`There is no change "${change.kind}". Choose from ${Object.keys(EDITORS).join(', ')}.`);
  const { factor, bytesPerSecond = 1 } = change as { factor?: number; bytesPerSecond?: number };
  const isPositive = (value: unknown): boolean => Number.isFinite(value) && Number(value) > 0;
  if (change.kind.startsWith('speed-up') && !isPositive(factor))
    throw new HotwarpError(`The factor of ${change.kind} must be a number above 0, such as 2.`);
  if (!isPositive(bytesPerSecond)) throw new HotwarpError('bytesPerSecond must be a number above 0.');
}

export function applyChange(context: ChangeContext, costs: Costs, change: Change): Effect {
  validate(change);
  return (EDITORS[change.kind] as Editor<Change>)(context, costs, change);
}
