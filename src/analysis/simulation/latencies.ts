/**
 * Estimates the two latencies between work being ready and its start.
 *
 *   launch latency (leadNs)          [ launch ]──?──[ work ]         the stream was idle
 *   gap between work (afterWaitNs)   [ earlier work ]──?──[ work ]   the work was already queued
 *
 * A piece of work shows only the latency of whatever held it up last, and a change may make the other one count. So
 * each latency is measured on the work that shows it, as a mean without outliers, and then given to all work of the
 * same class on the same device. No work keeps its own recorded start, so the simulation of the unchanged run is a true
 * test of the model.
 */

import { getOrCreate, sumOf } from '../../base/collections.ts';
import type { DeviceInfo } from '../../gpu/device.ts';
import type { WorkIndex } from './event-types.ts';
import { blocksItsCall, type Graph, labelOf, NONE } from './graph.ts';

/** The classes of work that have latencies of their own. A CUDA graph's first node differs from its later ones. */
const LatencyClass = { kernel: 0, copy: 1, fill: 2, graphStart: 3, graphNode: 4 } as const;
const CLASSES_PER_DEVICE = 5;

/** The latencies for a class of which the run has no measurement. */
const DEFAULT_LAUNCH_NS = 3000;
const DEFAULT_GAP_NS = 1500;
/** A delay further than this from the median has a cause of its own, which must not be spread over the others. */
const OUTLIER_FACTOR = 10;
const LEAST_SPREAD_NS = 50_000;
const LONGEST_LATENCY_NS = 1_000_000;
/** With fewer cases than this, long delays cannot be told from accidents. */
const FEW_SAMPLES = 20;

/** The mean of the delays that are near their median. */
function trimmedMean(allNs: number[]): number | undefined {
  const delaysNs = allNs.length < FEW_SAMPLES ? allNs.filter((delayNs) => delayNs <= 4 * LEAST_SPREAD_NS) : allNs;
  const medianNs = Math.min(LONGEST_LATENCY_NS, new Float64Array(delaysNs).sort()[(delaysNs.length - 1) >> 1]);
  const spreadNs = Math.max(LEAST_SPREAD_NS, OUTLIER_FACTOR * Math.abs(medianNs));
  const inliers = delaysNs.filter((delayNs) => Math.abs(delayNs - medianNs) <= spreadNs);
  return inliers.length > 0 ? sumOf(inliers, (delayNs) => delayNs) / inliers.length : undefined;
}

/** For each piece of work, a number for its device and `LatencyClass`. */
function latencyClassesOf({ events, callOf }: Graph): Int32Array {
  const classes = new Int32Array(events.count);
  const hasBegun = new Uint8Array(events.callCount);
  const classByLabel = events.labels.map(({ of }): number => (of === 'call' ? NONE : LatencyClass[of]));
  for (let work = events.callCount; work < events.count; work++) {
    const call = callOf[work];
    let latencyClass = classByLabel[events.label[work]];
    if (call !== NONE && labelOf(events, call).callKind === 'graph-launch') {
      latencyClass = hasBegun[call] ? LatencyClass.graphNode : LatencyClass.graphStart;
      hasBegun[call] = 1;
    }
    classes[work] = (events.device[work] || 0) * CLASSES_PER_DEVICE + latencyClass;
  }
  return classes;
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
    costs.leadNs[work] = delayNs;
    costs.afterWaitNs[work] = delayNs;
    graph.compilingNs += delayNs;
  }
}

/** Sets the latencies of all work that has a call, and notes where it was the call that held the work up. */
export function setLatencies(graph: Graph, readyNs: Float64Array, devices: DeviceInfo[]): void {
  const { events, callOf, costs, recorded } = graph;
  const { callCount, count, startNs, endNs } = events;
  const classes = latencyClassesOf(graph);
  const estimate = (
    latenciesNs: Float64Array,
    defaultNs: number,
    delayOf: (work: WorkIndex) => number | undefined,
  ): void => {
    const delays = new Map<number, number[]>();
    // The first work may have waited for some that was not recorded.
    for (let work = callCount + 1; work < count; work++) {
      if (callOf[work] === NONE || blocksItsCall(graph, work)) continue;
      const delayNs = delayOf(work);
      if (delayNs !== undefined) getOrCreate(delays, classes[work], () => []).push(delayNs);
    }
    const typical = new Map([...delays].map(([latencyClass, delaysNs]) => [latencyClass, trimmedMean(delaysNs)]));
    for (let work = callCount; work < count; work++)
      if (callOf[work] !== NONE) latenciesNs[work] = typical.get(classes[work]) ?? defaultNs;
  };

  const isLaterGraphNode = (work: WorkIndex): boolean => classes[work] % CLASSES_PER_DEVICE === LatencyClass.graphNode;
  estimate(costs.leadNs, DEFAULT_LAUNCH_NS, (work) => {
    const queuedNs = endNs[callOf[work]];
    const wasIdle = readyNs[work] < Math.min(queuedNs, startNs[work] - DEFAULT_GAP_NS);
    return wasIdle && !isLaterGraphNode(work) ? startNs[work] - queuedNs : undefined;
  });
  // A graph's first nodes run while the call still hands over the rest.
  for (let work = callCount; work < count; work++) if (isLaterGraphNode(work)) costs.leadNs[work] = -Infinity;
  const launchedNs = (work: WorkIndex): number =>
    blocksItsCall(graph, work) ? startNs[callOf[work]] : endNs[callOf[work]] + costs.leadNs[work];
  estimate(costs.afterWaitNs, DEFAULT_GAP_NS, (work) =>
    readyNs[work] > launchedNs(work) ? Math.max(0, startNs[work] - readyNs[work]) : undefined,
  );
  keepCompilations(graph, readyNs, devices);

  for (let work = callCount; work < count; work++)
    if (callOf[work] !== NONE && launchedNs(work) >= readyNs[work] + costs.afterWaitNs[work])
      recorded.startCause[work] = callOf[work];
  // First work that started long after its call was held up by something from before the recording.
  const firstCall = callOf[callCount];
  const queuedNs = firstCall === NONE ? 0 : startNs[callCount] - endNs[firstCall] - costs.leadNs[callCount];
  if (queuedNs > LONGEST_LATENCY_NS) recorded.startCause[callCount] = NONE;
}
