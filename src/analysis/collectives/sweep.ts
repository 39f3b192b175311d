/**
 * One sweep over the kernels, in the order of their starts, finds how much of each collective no compute kernel hides.
 *
 *     compute      ├────────┤     ├───┤
 *     collective        ├───────────────────┤
 *     exposed               ├─────┤   ├─────┤
 *
 * What hides a collective is how much the union of compute kernels grows between its start and its end. That union is
 * final up to the latest start, so a collective is closed once the sweep has passed its end.
 */

import { getOrCreate, unique } from '../../base/collections.ts';
import { concatenateByProcess, derivedTable } from '../../profile/derived/table.ts';
import type { ProfileStore } from '../../profile/store.ts';
import type { ProcessIndex } from '../../profile/tables.ts';
import { isCommunication } from '../ranks/communication.ts';
import { processKernels } from '../ranks/queries.ts';
import { IntervalUnion } from '../utilization/busy-intervals.ts';
import { type KernelRow, kernelsInOrder, type LaunchKind } from './launches.ts';

/** The launches of one kind on one GPU. Sizes are NaN where they are unknown. */
export interface LaunchSums {
  kind: LaunchKind;
  launches: number;
  collectives: number;
  timeNs: number;
  exposedNs: number;
  bytes: number;
  busBytes: number;
  minBytes: number;
  maxBytes: number;
  /** Every `stride`th launch, for comparing with other ranks. The stride is a power of two. */
  samples: { timeNs: number; bytes: number; busBytes: number }[];
  stride: number;
}

/** One process's collectives on one GPU. Its times count once what runs side by side. */
export interface GpuCollectives {
  process: ProcessIndex;
  timeNs: number;
  exposedNs: number;
  sums: LaunchSums[];
}

type Launch = Omit<KernelRow, 'process' | 'device' | 'kind'>;

const MOST_SAMPLES = 256;

function emptySums(kindJson: string): LaunchSums {
  const kind = JSON.parse(kindJson, (_, value) => value ?? undefined);
  const zeros = { launches: 0, collectives: 0, timeNs: 0, exposedNs: 0, bytes: 0, busBytes: 0 };
  return { kind, ...zeros, minBytes: Infinity, maxBytes: 0, samples: [], stride: 1 };
}

function addLaunch(sums: LaunchSums, { startNs, endNs, collectives = 1, bytes = NaN, busBytes = NaN }: Launch): void {
  const timeNs = endNs - startNs;
  if (sums.launches % sums.stride === 0) sums.samples.push({ timeNs, bytes, busBytes });
  if (sums.samples.length > MOST_SAMPLES) {
    sums.samples = sums.samples.filter((_, index) => index % 2 === 0);
    sums.stride *= 2;
  }
  sums.launches += 1;
  sums.collectives += collectives;
  sums.timeNs += timeNs;
  sums.bytes += bytes;
  sums.busBytes += busBytes;
  sums.minBytes = Math.min(sums.minBytes, bytes);
  sums.maxBytes = Math.max(sums.maxBytes, bytes);
}

class GpuSweep {
  private readonly compute = new IntervalUnion();
  private readonly communication = new IntervalUnion();
  private readonly either = new IntervalUnion();
  private readonly sums = new Map<string, LaunchSums>();
  private running: { endNs: number; sums: LaunchSums }[] = [];
  private firstEndNs = Infinity;

  constructor(private readonly process: ProcessIndex) {}

  addCompute(startNs: number, endNs: number): void {
    this.closeUpTo(startNs);
    this.compute.add(startNs, endNs);
    this.either.add(startNs, endNs);
  }

  addCollective(kind: string, launch: Launch): void {
    const { startNs, endNs } = launch;
    this.closeUpTo(startNs);
    this.communication.add(startNs, endNs);
    this.either.add(startNs, endNs);
    const sums = getOrCreate(this.sums, kind, () => emptySums(kind));
    addLaunch(sums, launch);
    sums.exposedNs += endNs - startNs + this.computeUpTo(startNs);
    this.running.push({ endNs, sums });
    this.firstEndNs = Math.min(this.firstEndNs, endNs);
  }

  finish(): GpuCollectives {
    this.closeUpTo(Infinity);
    const exposedNs = this.either.lengthNs - this.compute.lengthNs;
    return { process: this.process, timeNs: this.communication.lengthNs, exposedNs, sums: [...this.sums.values()] };
  }

  /** No kernel so far may have started after `timeNs`. */
  private computeUpTo(timeNs: number): number {
    return this.compute.lengthNs - Math.max(0, this.compute.endNs - timeNs);
  }

  private closeUpTo(timeNs: number): void {
    if (timeNs < this.firstEndNs) return;
    for (const { endNs, sums } of this.running) if (endNs <= timeNs) sums.exposedNs -= this.computeUpTo(endNs);
    this.running = this.running.filter(({ endNs }) => endNs > timeNs);
    this.firstEndNs = this.running.reduce((first, { endNs }) => Math.min(first, endNs), Infinity);
  }
}

async function sweep(store: ProfileStore): Promise<GpuCollectives[]> {
  const names = unique((await processKernels(store)).map(({ name }) => name)).filter(isCommunication);
  if (names.length === 0) return [];
  const gpus = new Map<ProcessIndex, Map<number | undefined, GpuSweep>>();
  for (const period of await store.cutIntoPeriods())
    for await (const { length, columns } of store.database.batches<KernelRow>(kernelsInOrder(store, names, period))) {
      const { process = [], device = [], startNs = [], endNs = [], kind = [] } = columns;
      for (let row = 0; row < length; row++) {
        const ofProcess = getOrCreate(gpus, process[row], () => new Map());
        const gpu = getOrCreate(ofProcess, device[row], () => new GpuSweep(process[row]));
        const launchKind = kind[row];
        if (launchKind === undefined) gpu.addCompute(startNs[row], endNs[row]);
        else
          gpu.addCollective(launchKind, {
            startNs: startNs[row],
            endNs: endNs[row],
            collectives: columns.collectives?.[row],
            bytes: columns.bytes?.[row],
            busBytes: columns.busBytes?.[row],
          });
      }
    }
  const sweeps = [...gpus.values()].flatMap((ofProcess) => [...ofProcess.values()]);
  return sweeps.map((gpu) => gpu.finish()).filter(({ sums }) => sums.length > 0);
}

/** The size of a communicator that one profile does not know may show in them all together. */
function lacksRanks({ sums }: GpuCollectives): boolean {
  return sums.some(({ kind }) => kind.communicator !== undefined && kind.ranks === undefined);
}

export const gpuCollectives = derivedTable<GpuCollectives[]>('collectives', sweep, (parts) =>
  parts.some(({ value }) => value.some(lacksRanks)) ? undefined : concatenateByProcess(parts),
);
