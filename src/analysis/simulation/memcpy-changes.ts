/** Changes to how data is moved. */

import { sumOf, unique } from '../../base/collections.ts';
import { counted, formatBytes, listed } from '../../base/format.ts';
import { usualLinkSpeed } from '../../gpu/link-speed.ts';
import { SMALL_COPY_BYTES } from '../utilization/usage.ts';
import {
  dropCall,
  type Effect,
  nodesBetween,
  type Setting,
  thatMatch,
  timesAsFast,
  unblockCall,
} from './cost-edits.ts';
import { type Costs, crossesLink, labelOf, labelTest, Mode, NONE } from './graph.ts';

type Copies = { matching?: string };

/** Of a blocking copy's overhead, what is left without staging. A longer one is setting something up. */
const PINNED_OVERHEAD_NS = 10_000;
const LONGEST_STAGING_NS = 5_000_000;
const SHORTEST_COPY_NS = 1000;
/** Host time below this between two copies is that of the loop around them. */
const LOOP_NS = 10_000;

const copiesText = (copies: number[], { matching }: Copies, sort = ''): string =>
  counted(copies.length, `${sort}copy`, `${sort}copies`) + thatMatch(matching);

function linkCopies({ graph: { events }, places }: Setting, { matching }: Copies): number[] {
  const isLinkCopy = labelTest(events, crossesLink);
  const copies = nodesBetween(events.callCount, events.count, isLinkCopy);
  return matching === undefined ? copies : copies.filter(places().matcher(matching));
}

/** With no filter, only those in loops: a program's first upload and last download have nothing to hide behind. */
function movableCopies(setting: Setting, change: Copies): number[] {
  const { callOf } = setting.graph;
  return linkCopies(setting, change).filter(
    (copy) => callOf[copy] !== NONE && (change.matching !== undefined || setting.places().isInLoop(callOf[copy])),
  );
}

const noMovable = (change: Copies, sort: string): string =>
  noCopies(change, `${sort} with a recorded call${change.matching === undefined ? ' in a loop' : ''}`);

const noCopies = (change: Copies, sort: string): string => `There are no ${sort}${thatMatch(change.matching)}.`;

/** In bytes a second: that of the run's own large pinned copies like this one, if it has any. */
function linkSpeeds({ graph: { events, costs }, devices }: Setting): (copy: number) => number {
  const keyOf = (copy: number): string => `${events.device[copy]} ${labelOf(events, copy).name}`;
  const isPinned = labelTest(events, (label) => crossesLink(label) && label.hostMemory === 'pinned');
  const measured = new Map<string, { bytes: number; timeNs: number }>();
  for (const copy of nodesBetween(events.callCount, events.count, isPinned)) {
    if (!(events.detail[copy] >= 16 * SMALL_COPY_BYTES)) continue;
    const { bytes = 0, timeNs = 0 } = measured.get(keyOf(copy)) ?? {};
    measured.set(keyOf(copy), { bytes: bytes + events.detail[copy], timeNs: timeNs + costs.ownNs[copy] });
  }
  return (copy) => {
    const own = measured.size > 0 ? measured.get(keyOf(copy)) : undefined;
    return own?.timeNs ? (own.bytes / own.timeNs) * 1e9 : usualLinkSpeed(devices[events.device[copy]]);
  };
}

export function speedUpCopies(setting: Setting, costs: Costs, change: Copies & { factor: number }): Effect {
  const copies = linkCopies(setting, change);
  for (const copy of copies) costs.ownNs[copy] /= change.factor;
  return {
    description: `${copiesText(copies, change)} ${timesAsFast(change.factor)}`,
    affected: copies.length,
    miss: noCopies(change, 'copies between host and GPU'),
  };
}

export function pinCopies(setting: Setting, costs: Costs, change: Copies & { bytesPerSecond?: number }): Effect {
  const { events, callOf } = setting.graph;
  const copies = linkCopies(setting, change).filter(
    (copy) =>
      (labelOf(events, copy).hostMemory ?? 'pageable') === 'pageable' &&
      events.detail[copy] > 0 &&
      setting.devices[events.device[copy]]?.isGpu !== false,
  );
  const speedOf = linkSpeeds(setting);
  const speeds = copies.map((copy) => change.bytesPerSecond ?? speedOf(copy));
  for (const [index, copy] of copies.entries()) {
    const call = callOf[copy];
    const crossingNs = Math.max(SHORTEST_COPY_NS, (events.detail[copy] / speeds[index]) * 1e9);
    costs.ownNs[copy] = Math.min(costs.ownNs[copy], crossingNs);
    if (call === NONE || costs.ownNs[call] > LONGEST_STAGING_NS) continue;
    if (labelOf(events, call).name.includes('Async')) unblockCall(costs, call, copy);
    else if (costs.mode[call] === Mode.blocks)
      [costs.ownNs[call], costs.afterNs[call]] = [Math.min(costs.ownNs[call], PINNED_OVERHEAD_NS), 0];
  }
  const speedsText = listed(unique(unique(speeds).map((speed) => `${formatBytes(speed)}/s`)));
  return {
    description: `${copiesText(copies, change)} from pinned memory`,
    affected: copies.length,
    assumption: `Pinned memory moves at ${speedsText}, and is pinned once, at no cost.`,
    miss: noCopies(change, 'copies of pageable memory to or from a GPU'),
  };
}

function unblock({ graph: { callOf }, places }: Setting, costs: Costs, copy: number): boolean {
  const call = callOf[copy];
  const blocks = costs.mode[call] !== Mode.plain && costs.ownNs[call] <= LONGEST_STAGING_NS;
  if (!blocks || !places().precedesWork(call)) return false;
  unblockCall(costs, call, copy);
  return true;
}

export function unblockCopies(setting: Setting, costs: Costs, change: Copies): Effect {
  const { callOf } = setting.graph;
  const copies = movableCopies(setting, change).filter(
    (copy) => costs.mode[callOf[copy]] === Mode.blocks && unblock(setting, costs, copy),
  );
  return {
    description: `${copiesText(copies, change, 'blocking ')} made asynchronous`,
    affected: copies.length,
    assumption: 'The host can go on before a copy has ended.',
    miss: noMovable(change, 'blocking copies'),
  };
}

export function overlapCopies(setting: Setting, costs: Costs, change: Copies): Effect {
  const { events } = setting.graph;
  const copies = movableCopies(setting, change);
  for (const copy of copies) {
    costs.mode[copy] = labelOf(events, copy).name.startsWith('H') ? Mode.ahead : Mode.aside;
    unblock(setting, costs, copy);
  }
  return {
    description: `${copiesText(copies, change)} overlapped with kernels`,
    affected: copies.length,
    assumption: 'Copies have streams and buffers of their own, and no upload needs an earlier result.',
    miss: noMovable(change, 'copies'),
  };
}

/** The first of a row of small copies takes on the bytes of the rest. */
export function mergeCopies(setting: Setting, costs: Costs, change: Copies): Effect {
  const { events, before, callOf } = setting.graph;
  const small = new Set(linkCopies(setting, change).filter((copy) => events.detail[copy] < SMALL_COPY_BYTES));
  const merged = [...small].filter(
    (copy) => small.has(before[copy]) && events.label[before[copy]] === events.label[copy],
  );
  const speedOf = linkSpeeds(setting);
  for (const copy of merged) {
    costs.ownNs[copy] = Math.min(costs.ownNs[copy], (events.detail[copy] / speedOf(copy)) * 1e9);
    [costs.leadNs[copy], costs.afterNs[copy]] = [0, 0];
    const call = callOf[copy];
    if (call === NONE) continue;
    dropCall(costs, call);
    if (costs.leadNs[call] < LOOP_NS) costs.leadNs[call] = 0;
  }
  return {
    description: `${copiesText(merged, change, 'small ')} merged with their neighbours`,
    affected: merged.length,
    assumption: `Gathering the ${formatBytes(sumOf(merged, (copy) => events.detail[copy]))} costs the host nothing.`,
    miss: noCopies(change, 'rows of small copies'),
  };
}
