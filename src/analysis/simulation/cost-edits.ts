/** What the changes share in editing a copy of a graph's costs. */

import type { DeviceInfo } from '../../gpu/device.ts';
import type { CallSites } from './call-sites.ts';
import type { CallIndex, NodeIndex, WorkIndex } from './event-types.ts';
import { type Costs, type Graph, Mode } from './graph.ts';
import type { KernelChoice } from './types.ts';

/** What a call takes to queue work and return. */
const QUEUEING_NS = 5000;

/** What a change may read of the run. */
export interface ChangeContext {
  graph: Graph;
  devices: DeviceInfo[];
  callSites(): CallSites;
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

export function cloneCosts({ leadNs, selfNs, afterWaitNs, mode }: Costs): Costs {
  return { leadNs: leadNs.slice(), selfNs: selfNs.slice(), afterWaitNs: afterWaitNs.slice(), mode: mode.slice() };
}

export function nodesBetween(from: NodeIndex, to: NodeIndex, test: (node: NodeIndex) => boolean): NodeIndex[] {
  const nodes: NodeIndex[] = [];
  for (let node = from; node < to; node++) if (test(node)) nodes.push(node);
  return nodes;
}

export function dropCall({ selfNs, afterWaitNs, mode }: Costs, call: CallIndex): void {
  selfNs[call] = 0;
  afterWaitNs[call] = 0;
  mode[call] = Mode.plain;
}

/** Makes a call asynchronous. Neither the call nor the latency to its work gets longer than it was. */
export function unblockCall(costs: Costs, call: CallIndex, work: WorkIndex): void {
  const { leadNs, selfNs, afterWaitNs, mode } = costs;
  if (mode[call] === Mode.plain) return;
  const queueingNs = Math.min(QUEUEING_NS, selfNs[call]);
  if (mode[call] === Mode.blocking) {
    leadNs[work] = Math.min(leadNs[work], selfNs[call] - queueingNs);
    afterWaitNs[work] = Math.min(afterWaitNs[work], selfNs[call]);
  }
  dropCall(costs, call);
  selfNs[call] = queueingNs;
}

/** "twice as fast", or "1.5 times as fast". */
export function timesAsFast(factor: number): string {
  return factor === 2 ? 'twice as fast' : `${Number(factor.toPrecision(3))} times as fast`;
}

/** " matching "HtoD"", or nothing. */
export function thatMatch(matching: string | undefined): string {
  return matching === undefined ? '' : ` matching "${matching}"`;
}
