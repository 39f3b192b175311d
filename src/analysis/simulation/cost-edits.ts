/** What the changes share in editing a copy of a graph's costs. */

import type { DeviceInfo } from '../../gpu/device.ts';
import type { CallPlaces } from './call-sites.ts';
import { type Costs, type Graph, Mode } from './graph.ts';
import type { KernelChoice } from './types.ts';

/** What a call takes to queue work and return. */
const QUEUEING_NS = 5000;

export interface Setting {
  graph: Graph;
  devices: DeviceInfo[];
  places(): CallPlaces;
  /** The short names of the chosen kernels, by their full ones. */
  kernelsOf(choice: KernelChoice | undefined): Map<string, string>;
}

/** What a change did. */
export interface Effect {
  description: string;
  affected: number;
  assumption?: string;
  /** Why nothing was affected, should that be so. */
  miss: string;
}

export function copyOf({ leadNs, ownNs, afterNs, mode }: Costs): Costs {
  return { leadNs: leadNs.slice(), ownNs: ownNs.slice(), afterNs: afterNs.slice(), mode: mode.slice() };
}

export function nodesBetween(from: number, to: number, test: (node: number) => boolean): number[] {
  const nodes: number[] = [];
  for (let node = from; node < to; node++) if (test(node)) nodes.push(node);
  return nodes;
}

export function dropCall({ ownNs, afterNs, mode }: Costs, call: number): void {
  [ownNs[call], afterNs[call], mode[call]] = [0, 0, Mode.plain];
}

/** Neither the call nor the way to its work gets longer than it was. */
export function unblockCall(costs: Costs, call: number, work: number): void {
  const { leadNs, ownNs, afterNs, mode } = costs;
  if (mode[call] === Mode.plain) return;
  const queueingNs = Math.min(QUEUEING_NS, ownNs[call]);
  if (mode[call] === Mode.blocks) {
    leadNs[work] = Math.min(leadNs[work], ownNs[call] - queueingNs);
    afterNs[work] = Math.min(afterNs[work], ownNs[call]);
  }
  dropCall(costs, call);
  ownNs[call] = queueingNs;
}

/** "twice as fast", or "1.5 times as fast". */
export function timesAsFast(factor: number): string {
  return factor === 2 ? 'twice as fast' : `${Number(factor.toPrecision(3))} times as fast`;
}

/** " matching "HtoD"", or nothing. */
export function thatMatch(matching: string | undefined): string {
  return matching === undefined ? '' : ` matching "${matching}"`;
}
