/** Changes to what the host does between its launches. */

import { Tally } from '../../base/collections.ts';
import { counted, formatDuration, listed } from '../../base/format.ts';
import { type ChangeContext, dropCall, type Effect, nodesBetween, thatMatch, timesAsFast } from './cost-edits.ts';
import { type Costs, labelOf, labelTest, Mode, NONE } from './graph.ts';
import type { KernelChoice } from './types.ts';

/** For each node of a graph, as recorded on an H100: the host's time in cudaGraphLaunch, and the GPU's before it. */
const NODE_LAUNCH_NS = 1000;
export const GRAPH_GAP_NS = 200;
/** More host time than this between two launches, or in one, is not the cost of launching. */
const LAUNCHING_NS = 200_000;
/** A kernel that is launched less often than this is not worth capturing in a graph. */
const FEWEST_LAUNCHES = 3;

/** With no filter, only calls in loops are taken: a single one is most likely needed. */
function removeCalls(
  { graph: { events }, callSites }: ChangeContext,
  costs: Costs,
  kinds: string[],
  noun: string,
  matching: string | undefined,
): Omit<Effect, 'assumption'> {
  const isOfKind = labelTest(events, ({ callKind = '' }) => kinds.includes(callKind));
  const candidates = nodesBetween(0, events.callCount, (call) => isOfKind(call) && callSites().precedesWork(call));
  const calls = candidates.filter(
    matching === undefined ? (call) => callSites().isInLoop(call) : callSites().matcher(matching),
  );
  for (const call of calls) dropCall(costs, call);

  const seen = new Tally<string>();
  if (calls.length === 0) for (const call of candidates) seen.add(callSites().describe(call), 1);
  const others = listed(
    seen.largestFirst().map(([text]) => text),
    5,
  );
  const where = matching === undefined ? ' in loops' : thatMatch(matching);
  return {
    description: `${counted(calls.length, noun)}${where} removed`,
    affected: calls.length,
    miss: `There are no ${noun}s${where} with GPU work after them.${others ? ` Seen: ${others}.` : ''}`,
  };
}

export function removeWaits(context: ChangeContext, costs: Costs, { matching }: { matching?: string }): Effect {
  return {
    ...removeCalls(context, costs, ['wait'], 'wait', matching),
    assumption: 'The host does not need the results that it waited for.',
  };
}

export function removeAllocations(context: ChangeContext, costs: Costs, { matching }: { matching?: string }): Effect {
  return removeCalls(context, costs, ['allocate', 'release'], 'allocation call', matching);
}

export function speedUpHost({ graph }: ChangeContext, costs: Costs, { factor }: { factor: number }): Effect {
  const { events, callOf } = graph;
  const launches = nodesBetween(events.callCount, events.count, (work) => callOf[work] !== NONE);
  const firstKernel = launches.find((work) => labelOf(events, work).of === 'kernel');
  const lastLaunchCall = launches.reduce((latest, work) => Math.max(latest, callOf[work]), NONE);
  const calls = firstKernel === undefined ? [] : nodesBetween(callOf[firstKernel] + 1, lastLaunchCall + 1, () => true);
  for (const call of calls) costs.leadNs[call] /= factor;
  return {
    description: `host code between launches ${timesAsFast(factor)}`,
    affected: calls.length,
    miss: 'There is no host code between launches.',
  };
}

/** Captures in a CUDA graph what a thread queues from one synchronization to the next. */
export function useGraph(
  { graph, kernelsOf }: ChangeContext,
  costs: Costs,
  { kernels }: { kernels?: KernelChoice },
): Effect {
  const { events, callOf, previousOf } = graph;
  const chosen = kernelsOf(kernels);
  const isWanted = labelTest(events, ({ of, name }) => of !== 'kernel' || chosen.has(name));
  const launchesByLabel = new Int32Array(events.labels.length);
  for (let work = events.callCount; work < events.count; work++) launchesByLabel[events.label[work]]++;
  const isCaptured = new Uint8Array(events.callCount);
  const captured = nodesBetween(events.callCount, events.count, (work) => {
    const call = callOf[work];
    if (call === NONE || !isWanted(work) || launchesByLabel[events.label[work]] < FEWEST_LAUNCHES) return false;
    return (
      labelOf(events, call).callKind !== 'graph-launch' &&
      costs.mode[call] !== Mode.blocking &&
      costs.selfNs[call] < LAUNCHING_NS
    );
  });
  for (const work of captured) isCaptured[callOf[work]] = 1;

  let graphNodeCount = 0;
  for (const work of captured) {
    const calls = [callOf[work]];
    let previous = previousOf[callOf[work]];
    // Small calls between two launches, such as cudaGetLastError, go away with the launch.
    while (previous !== NONE && labelOf(events, previous).callKind === 'other') {
      if (isCaptured[previous] || costs.selfNs[previous] > LAUNCHING_NS) break;
      calls.push(previous);
      previous = previousOf[previous];
    }
    // The first node of each graph costs what a launch does.
    if (previous === NONE || !isCaptured[previous] || calls.some((call) => costs.leadNs[call] > LAUNCHING_NS)) continue;
    for (const call of calls) {
      costs.leadNs[call] = 0;
      costs.selfNs[call] = call === callOf[work] ? Math.min(costs.selfNs[call], NODE_LAUNCH_NS) : 0;
    }
    if (costs.afterWaitNs[work] < LAUNCHING_NS)
      costs.afterWaitNs[work] = Math.min(costs.afterWaitNs[work], GRAPH_GAP_NS);
    graphNodeCount++;
  }
  return {
    description: `${counted(graphNodeCount, 'launch', 'launches')} replaced by graphs`,
    affected: graphNodeCount,
    assumption: `A graph's node costs the host ${formatDuration(NODE_LAUNCH_NS)} and the GPU ${formatDuration(GRAPH_GAP_NS)}, and host code of under ${formatDuration(LAUNCHING_NS)} between launches goes away.`,
    miss: 'No launches follow each other in a loop, but for those of graphs.',
  };
}
