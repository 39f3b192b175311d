/** Operators by shape, by name and by category, with the rates that they reached. */
import { getOrCreate, groupBy, maxBy, sumOf, unique } from '../../base/collections.ts';
import type { DeviceInfo } from '../../gpu/device.ts';
import { peaksOf } from '../../gpu/peaks.ts';
import type { ProfileStore } from '../../profile/store.ts';
import type { Origins } from '../host/origins.ts';
import { shortName } from '../kernels/names.ts';
import { categoryOf } from './costs/classify.ts';
import { type Amounts, amountsOf, combined, gpuTimeOf, type StoredGroup } from './groups.ts';
import { roofOf, savesFlops, type Units, unitsOf } from './roofs.ts';
import type { OperatorCategory, OperatorSummary, OperatorTotal, OperatorTotals } from './types.ts';
import { type OperatorWork, operatorWork } from './work.ts';

/** What advice rules read: an operator's calls with the same shapes, outermost operator and direction, on one GPU. */
export interface OperatorGroup extends Omit<OperatorSummary, 'kernels'> {
  calls: number;
  /** The type of its main operands, as in `TensorInput`. */
  type?: string;
  outermost?: string;
  isBackward?: boolean;
  /** An index into the profile's devices. */
  device?: number;
  /** With their full names, the costliest first. */
  kernels: { name: string; launches: number; timeNs: number }[];
}

type JudgedGroup = StoredGroup & Units;

const LISTED_ROWS = 500;
const LISTED_KERNELS = 3;
/** A rate of less than this share of a row's time would not be the row's. */
const RATED_SHARE = 0.8;
const PRODUCT_CATEGORIES: readonly OperatorCategory[] = ['matmul', 'convolution', 'attention'];

function figuresOf(amounts: Amounts): Omit<OperatorTotal, 'name' | 'category'> & { calls: number } {
  const { calls, kernelTimeNs, memoryTimeNs, flops, flopsNs, bytes, bytesNs } = amounts;
  const isRated = (ratedNs: number): boolean => ratedNs > 0 && ratedNs >= RATED_SHARE * kernelTimeNs;
  return {
    calls,
    kernelTimeNs,
    memoryTimeNs: memoryTimeNs || undefined,
    flopsPerSecond: isRated(flopsNs) ? (flops * 1e9) / flopsNs : undefined,
    bytesPerSecond: isRated(bytesNs) ? (bytes * 1e9) / bytesNs : undefined,
  };
}

function costliestFirst<Row extends Omit<OperatorTotal, 'name'>>(rows: Row[]): Row[] {
  return rows.sort((a, b) => b.kernelTimeNs - a.kernelTimeNs || gpuTimeOf(b) - gpuTimeOf(a));
}

/** A profile's stored work, read with its kernels' names and its devices. */
export class Operators {
  private readonly groups: JudgedGroup[];
  private readonly kernelNames: Map<number, string>;

  /** With `isFiltered`, some of a call's kernels may be left out, and the others' time says nothing of its rate. */
  constructor(
    private readonly work: OperatorWork,
    private readonly devices: DeviceInfo[],
    isFiltered = false,
  ) {
    this.kernelNames = new Map(work.kernels.map(({ kernel, name }) => [kernel, name]));
    this.groups = work.groups.map((group) => ({
      ...group,
      ...(PRODUCT_CATEGORIES.includes(group.category) && group.restOf === undefined
        ? unitsOf(group.type, this.kernelsOf(group), devices[group.device ?? -1])
        : {}),
      ...(isFiltered ? { flopsNs: 0, bytesNs: 0 } : {}),
    }));
  }

  details(): OperatorGroup[] {
    return this.groups
      .filter(({ restOf }) => restOf === undefined)
      .map((group) => {
        const { type, outermost, isBackward, device } = group;
        return { ...this.summaryOf(group), type, outermost, isBackward, device, kernels: this.kernelsOf(group) };
      });
  }

  summaries(): OperatorSummary[] {
    const shortNames = new Map<string, string>();
    const rows = costliestFirst(this.rows()).slice(0, LISTED_ROWS);
    return rows.map((group) => {
      const kernels = group.isKernel ? [] : this.kernelsOf(group).slice(0, LISTED_KERNELS);
      const names = unique(kernels.map(({ name }) => getOrCreate(shortNames, name, () => shortName(name))));
      return { ...this.summaryOf(group), kernels: names.length > 0 ? names : undefined };
    });
  }

  totals(): OperatorTotals | undefined {
    const { groups, work } = this;
    if (groups.length === 0) return undefined;
    const byName = [...groupBy(groups, ({ name }) => name).values()].map((sameName) => {
      const { name, category, isKernel } = maxBy(sameName, gpuTimeOf) ?? sameName[0];
      return { name, category, isKernel, ...figuresOf(amountsOf(sameName)) };
    });
    const byCategory = [...groupBy(groups, ({ category }) => category)].map(([category, members]) => ({
      category,
      ...figuresOf(amountsOf(members)),
    }));
    const isOneModel = unique(groups.map((group) => this.modelOf(group))).length === 1;
    const peaks = isOneModel ? peaksOf(this.devices[groups[0].device ?? -1]) : undefined;
    const omittedRows = Math.max(0, this.rows().length - LISTED_ROWS) + sumOf(groups, ({ restOf = 0 }) => restOf);
    return {
      kernelTimeNs: sumOf(work.kernels, ({ timeNs }) => timeNs),
      outsideNs: sumOf(work.kernels, ({ outsideNs }) => outsideNs),
      byName: costliestFirst(byName).slice(0, LISTED_ROWS),
      byCategory: costliestFirst(byCategory),
      omittedRows: omittedRows || undefined,
      peakFlopsPerSecond: peaks?.flopsPerSecond.fp32 ? peaks.flopsPerSecond : undefined,
      peakBytesPerSecond: peaks?.bytesPerSecond,
    };
  }

  /** A row joins the directions, the outermost operators, and the GPUs of one model. */
  private rows(): JudgedGroup[] {
    const keyOf = (group: JudgedGroup): string => {
      const { name, category, shapes, arithmetic, file, line } = group;
      return JSON.stringify([name, category, shapes, arithmetic, file, line, this.modelOf(group)]);
    };
    const exact = this.groups.filter(({ restOf }) => restOf === undefined);
    return [...groupBy(exact, keyOf).values()].map(combined);
  }

  private modelOf({ device = -1 }: StoredGroup): string {
    return `${this.devices[device]?.name.replace(/^GPU \d+$/, '')} ${this.devices[device]?.smCount}`;
  }

  private kernelsOf({ kernels }: StoredGroup): OperatorGroup['kernels'] {
    return kernels.map(({ kernel, ...rest }) => ({ name: this.kernelNames.get(kernel) ?? '', ...rest }));
  }

  private summaryOf(group: JudgedGroup): Omit<OperatorSummary, 'kernels'> & { calls: number } {
    const { name, category, isKernel, shapes, shapeCount, product, arithmetic, usesTensorCores, file, line } = group;
    const figures = figuresOf(group);
    // Without its FLOPs, a product's bytes would make it look bound by memory.
    const hasRoof =
      !PRODUCT_CATEGORIES.includes(category) ||
      (figures.flopsPerSecond !== undefined && !savesFlops(this.kernelsOf(group)));
    return {
      name,
      shapes,
      category,
      ...figures,
      shapeCount: shapeCount > 1 ? shapeCount : undefined,
      flops: group.flopsCalls > 0 ? group.flops / group.flopsCalls : undefined,
      bytes: group.bytesCalls > 0 ? group.bytes / group.bytesCalls : undefined,
      product,
      arithmetic,
      usesTensorCores,
      ...(hasRoof ? roofOf({ ...figures, arithmetic }, this.devices[group.device ?? -1]) : {}),
      isKernel,
      file,
      line,
    };
  }
}

/** The costliest first. Empty for a profile that has no operators. */
export async function operatorGroups(store: ProfileStore): Promise<OperatorGroup[]> {
  return new Operators(await operatorWork(store), store.facts.devices).details();
}

/** Without the tables of operators, the sampled host stacks still name them. */
export function estimatedOperators(origins: Origins | undefined): OperatorSummary[] {
  return (origins?.operators ?? []).map((operator) => ({
    ...operator,
    category: categoryOf(operator.name),
    isEstimate: true,
  }));
}
