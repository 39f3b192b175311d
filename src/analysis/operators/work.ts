/** The derived table from which operators and modules are reported. */
import { groupBy, summedBy, sumOf, unique } from '../../base/collections.ts';
import { derivedTable, type MemberValue } from '../../profile/derived/table.ts';
import type { ProfileStore } from '../../profile/store.ts';
import { shortName } from '../kernels/names.ts';
import { categoryOf, costOf } from './costs/classify.ts';
import { boundedGroups, distinctGroups, type StoredGroup } from './groups.ts';
import { areBytesCredible } from './roofs.ts';
import { operatorSource } from './sources.ts';
import { parseInputs, shapesText, withListTypes } from './tensors.ts';
import { type KernelRow, type ModuleRow, type OperatorRow, operatorWorkIn, WorkKind } from './work-query.ts';

export interface OperatorWork {
  groups: StoredGroup[];
  /** The kernel time of each module without its submodules. One row has no module. */
  modules: ModuleRow[];
  kernels: KernelRow[];
}

function callKey(row: OperatorRow): string {
  const { name, inputs, outermost, isBackward, file, line, device, callKind, isPartlyTimed, kernel } = row;
  return JSON.stringify([name ?? [kernel], inputs, outermost, isBackward, file, line, device, callKind, isPartlyTimed]);
}

/** `rows` have the same `callKey`. */
function groupOf(rows: OperatorRow[], kernelNames: Map<number, string>, store: ProfileStore): StoredGroup {
  const [{ name: ownName, inputs: json, outermost, isBackward, file, line, device, callKind, isPartlyTimed }] = rows;
  const kernels = rows
    .flatMap(({ kernel, launches, timeNs }) => (kernel === undefined ? [] : [{ kernel, launches, timeNs }]))
    .sort((a, b) => b.timeNs - a.timeNs || a.kernel - b.kernel);
  const names = kernels.map(({ kernel }) => kernelNames.get(kernel) ?? '');
  const isKernel = ownName === undefined && names.length > 0;
  const name = ownName ?? (isKernel ? shortName(names[0]) : '(memcpy and memset)');
  const calls = sumOf(rows, (row) => (ownName === undefined ? row.launches : row.calls));
  const kernelTimeNs = sumOf(kernels, ({ timeNs }) => timeNs);
  const memoryTimeNs = sumOf(rows, ({ timeNs }) => timeNs) - kernelTimeNs;
  const inputs = withListTypes(parseInputs(json), names[0]);
  const isTransfer = callKind === WorkKind.transfer;
  const cost = costOf(name, inputs, names);
  const workNs = callKind === WorkKind.kernel ? kernelTimeNs : memoryTimeNs;
  const isRated = !isTransfer && !isPartlyTimed && workNs > 0;
  const { flops = 0, bytes = 0 } = isRated ? cost : {};
  const bytesPerSecond = (bytes * calls * 1e9) / workNs;
  const hasBytes = bytes > 0 && areBytesCredible({ bytes, bytesPerSecond }, store.facts.devices[device ?? -1]);
  return {
    name,
    category: isTransfer ? 'transfer' : categoryOf(name, names[0]),
    isKernel: isKernel || undefined,
    shapes: shapesText(inputs),
    shapeCount: 1,
    type: cost.type,
    product: cost.product,
    outermost,
    isBackward,
    file,
    line,
    device,
    kernels,
    calls,
    kernelTimeNs,
    memoryTimeNs,
    unownedNs: sumOf(rows, (row) => (row.kernel === undefined ? 0 : row.unownedNs)),
    flops: flops * calls,
    flopsCalls: flops > 0 ? calls : 0,
    flopsNs: flops > 0 ? workNs : 0,
    bytes: hasBytes ? bytes * calls : 0,
    bytesCalls: hasBytes ? calls : 0,
    bytesNs: hasBytes ? workNs : 0,
  };
}

function addedUp(parts: OperatorWork[]): OperatorWork {
  const modules = parts.flatMap((part) => part.modules);
  const kernels = parts.flatMap((part) => part.kernels);
  return {
    groups: parts.flatMap((part) => part.groups),
    modules: summedBy(modules, ({ module }) => module, ['forwardNs', 'backwardNs']),
    kernels: summedBy(kernels, ({ kernel }) => kernel, ['timeNs', 'outsideNs']),
  };
}

async function workOf(store: ProfileStore): Promise<OperatorWork> {
  let work: OperatorWork = { groups: [], modules: [], kernels: [] };
  const source = await operatorSource(store);
  if (!source) return work;
  for (const period of await store.cutIntoPeriods()) {
    const rows = await store.database.rows<OperatorRow | ModuleRow | KernelRow>(operatorWorkIn(period, source));
    const kernels = rows.filter((row) => row.part === 'kernel');
    const kernelNames = new Map(kernels.map(({ kernel, name }) => [kernel, name]));
    const calls = groupBy(
      rows.filter((row) => row.part === 'operator'),
      callKey,
    );
    const groups = [...calls.values()].map((sameCall) => groupOf(sameCall, kernelNames, store));
    work = addedUp([work, { groups, kernels, modules: rows.filter((row) => row.part === 'module') }]);
    work.groups = distinctGroups(work.groups);
  }
  return { ...work, groups: boundedGroups(work.groups) };
}

function merged(parts: MemberValue<OperatorWork>[]): OperatorWork | undefined {
  // A profile without operators has stored nothing of its kernels, whose time belongs to the whole.
  if (unique(parts.map(({ value }) => value.kernels.length > 0)).length > 1) return undefined;
  const work = addedUp(
    parts.map(({ member, value }) => ({
      ...value,
      groups: value.groups.map((group) => ({ ...group, device: member.deviceIndices[group.device ?? -1] })),
    })),
  );
  return { ...work, groups: boundedGroups(work.groups) };
}

export const operatorWork = derivedTable<OperatorWork>('operator-work', workOf, merged);
