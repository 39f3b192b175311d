/**
 * Two latencies stand between work being ready and its start: from its call, and from the work that it awaits. Each is
 * one figure for all work of a sort on a device, so that no piece keeps its own recorded start.
 */
import { getOrCreate, sumOf } from '../../base/collections.ts';
import type { DeviceInfo } from '../../gpu/device.ts';
import { type Graph, labelOf, Mode, NONE } from './graph.ts';

const [KERNEL, COPY, FILL, GRAPH_START, GRAPH_NODE, SORTS] = [0, 1, 2, 3, 4, 5];
/** Where a run has no case to go by. */
const USUAL_LAUNCH_NS = 3000;
const USUAL_GAP_NS = 1500;
/** A delay further than this from the median has a cause of its own, which must not be spread over the others. */
const USUAL_SPREAD = 10;
const LEAST_SPREAD_NS = 50_000;
const LONGEST_LATENCY_NS = 1_000_000;
/** With fewer cases than this, long delays cannot be told from accidents. */
const FEW_CASES = 20;

function typicalOf(allNs: number[]): number | undefined {
  const delaysNs = allNs.length < FEW_CASES ? allNs.filter((delayNs) => delayNs <= 4 * LEAST_SPREAD_NS) : allNs;
  const medianNs = Math.min(LONGEST_LATENCY_NS, new Float64Array(delaysNs).sort()[(delaysNs.length - 1) >> 1]);
  const spreadNs = Math.max(LEAST_SPREAD_NS, USUAL_SPREAD * Math.abs(medianNs));
  const usual = delaysNs.filter((delayNs) => Math.abs(delayNs - medianNs) <= spreadNs);
  return usual.length > 0 ? sumOf(usual, (delayNs) => delayNs) / usual.length : undefined;
}

function sortsOf({ events, callOf }: Graph): Int32Array {
  const [sorts, hasBegun] = [new Int32Array(events.count), new Uint8Array(events.callCount)];
  for (let work = events.callCount; work < events.count; work++) {
    const [call, { of }] = [callOf[work], labelOf(events, work)];
    let sort = of === 'kernel' ? KERNEL : of === 'copy' ? COPY : FILL;
    if (call !== NONE && labelOf(events, call).callKind === 'graph-launch') {
      sort = hasBegun[call] ? GRAPH_NODE : GRAPH_START;
      hasBegun[call] = 1;
    }
    sorts[work] = (events.device[work] || 0) * SORTS + sort;
  }
  return sorts;
}

/** An OpenCL runtime may compile a kernel only when it first runs it. That is work, with a time of its own. */
function keepCompilations(graph: Graph, readyNs: Float64Array, devices: DeviceInfo[]): void {
  const { events, callOf, costs } = graph;
  const seen = new Set<string>();
  for (let work = events.callCount; work < events.count; work++) {
    if (devices[events.device[work]]?.api !== 'opencl' || labelOf(events, work).of !== 'kernel') continue;
    const variant = `${events.process[work]} ${events.label[work]} ${events.detail[work]}`;
    if (seen.has(variant) || callOf[work] === NONE) continue;
    seen.add(variant);
    const delayNs = events.startNs[work] - Math.max(readyNs[work], events.endNs[callOf[work]]);
    if (delayNs <= LONGEST_LATENCY_NS) continue;
    [costs.leadNs[work], costs.afterNs[work]] = [delayNs, delayNs];
    graph.compilingNs += delayNs;
  }
}

/** Sets the latencies of all work that has a call, and notes where it was the call that held the work up. */
export function setLatencies(graph: Graph, readyNs: Float64Array, devices: DeviceInfo[]): void {
  const { events, callOf, costs, recorded } = graph;
  const { callCount, count, startNs, endNs } = events;
  const sorts = sortsOf(graph);
  const fill = (latenciesNs: Float64Array, usualNs: number, delayOf: (work: number) => number | false): void => {
    const delays = new Map<number, number[]>();
    // The first work may have waited for some that was not recorded.
    for (let work = callCount + 1; work < count; work++) {
      const delayNs = callOf[work] !== NONE && costs.mode[callOf[work]] !== Mode.blocks && delayOf(work);
      if (delayNs !== false) getOrCreate(delays, sorts[work], () => []).push(delayNs);
    }
    const typical = new Map([...delays].map(([sort, delaysNs]) => [sort, typicalOf(delaysNs)]));
    for (let work = callCount; work < count; work++)
      if (callOf[work] !== NONE) latenciesNs[work] = typical.get(sorts[work]) ?? usualNs;
  };

  const isLaterNode = (work: number): boolean => sorts[work] % SORTS === GRAPH_NODE;
  fill(costs.leadNs, USUAL_LAUNCH_NS, (work) => {
    const queuedNs = endNs[callOf[work]];
    return (
      !isLaterNode(work) && readyNs[work] < Math.min(queuedNs, startNs[work] - USUAL_GAP_NS) && startNs[work] - queuedNs
    );
  });
  // A graph's first nodes run while the call still hands over the rest.
  for (let work = callCount; work < count; work++) if (isLaterNode(work)) costs.leadNs[work] = -Infinity;
  const launchedNs = (work: number): number =>
    costs.mode[callOf[work]] === Mode.blocks ? startNs[callOf[work]] : endNs[callOf[work]] + costs.leadNs[work];
  fill(
    costs.afterNs,
    USUAL_GAP_NS,
    (work) => readyNs[work] > launchedNs(work) && Math.max(0, startNs[work] - readyNs[work]),
  );
  keepCompilations(graph, readyNs, devices);

  for (let work = callCount; work < count; work++)
    if (callOf[work] !== NONE && launchedNs(work) >= readyNs[work] + costs.afterNs[work])
      recorded.startCause[work] = callOf[work];
  const firstCall = callOf[callCount];
  const queuedNs = firstCall === NONE ? 0 : startNs[callCount] - endNs[firstCall] - costs.leadNs[callCount];
  if (queuedNs > LONGEST_LATENCY_NS) recorded.startCause[callCount] = NONE;
}
