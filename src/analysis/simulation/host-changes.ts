/** Changes to what the host does between its launches. */

import { Tally } from '../../base/collections.ts';
import { counted, formatDuration, listed } from '../../base/format.ts';
import { dropCall, type Effect, nodesBetween, type Setting, thatMatch, timesAsFast } from './cost-edits.ts';
import { type Costs, labelOf, labelTest, Mode, NONE } from './graph.ts';
import type { KernelChoice } from './types.ts';

/** For each node of a graph, as recorded on an H100: the host's time in cudaGraphLaunch, and the GPU's before it. */
const NODE_LAUNCH_NS = 1000;
export const GRAPH_GAP_NS = 200;
/** More host time than this between two launches, or in one, is not the cost of launching. */
const LAUNCHING_NS = 200_000;
const FEWEST_LAUNCHES = 3;

/** With no filter, only calls in loops are taken: a single one is most likely needed. */
function removeCalls(
  { graph: { events }, places }: Setting,
  costs: Costs,
  kinds: string[],
  noun: string,
  matching: string | undefined,
): Omit<Effect, 'assumption'> {
  const isOfKind = labelTest(events, ({ callKind = '' }) => kinds.includes(callKind));
  const candidates = nodesBetween(0, events.callCount, (call) => isOfKind(call) && places().precedesWork(call));
  const calls = candidates.filter(
    matching === undefined ? (call) => places().isInLoop(call) : places().matcher(matching),
  );
  for (const call of calls) dropCall(costs, call);

  const seen = new Tally<string>();
  if (calls.length === 0) for (const call of candidates) seen.add(places().describe(call), 1);
  const others = listed(
    seen.largestFirst().map(([text]) => text),
    5,
  );
  const where = matching === undefined ? ' in loops' : thatMatch(matching);
  return {
    description: `${counted(calls.length, noun)}${where} removed`,
    affected: calls.length,
    miss: `There are no ${noun}s${where} with GPU work after them.${others && ` Seen: ${others}.`}`,
  };
}

export function removeWaits(setting: Setting, costs: Costs, { matching }: { matching?: string }): Effect {
  return {
    ...removeCalls(setting, costs, ['wait'], 'wait', matching),
    assumption: 'The host does not need the results that it waited for.',
  };
}

export function removeAllocations(setting: Setting, costs: Costs, { matching }: { matching?: string }): Effect {
  return removeCalls(setting, costs, ['allocate', 'release'], 'allocation call', matching);
}

export function speedUpHost({ graph }: Setting, costs: Costs, { factor }: { factor: number }): Effect {
  const { events, callOf } = graph;
  const launches = nodesBetween(events.callCount, events.count, (work) => callOf[work] !== NONE);
  const firstKernel = launches.find((work) => labelOf(events, work).of === 'kernel');
  const last = launches.reduce((latest, work) => Math.max(latest, callOf[work]), NONE);
  const calls = firstKernel === undefined ? [] : nodesBetween(callOf[firstKernel] + 1, last + 1, () => true);
  for (const call of calls) costs.leadNs[call] /= factor;
  return {
    description: `host code between launches ${timesAsFast(factor)}`,
    affected: calls.length,
    miss: 'There is no host code between launches.',
  };
}

/** A graph holds what a thread queues from one wait to the next. */
export function useGraph({ graph, kernelsOf }: Setting, costs: Costs, { kernels }: { kernels?: KernelChoice }): Effect {
  const { events, callOf, before } = graph;
  const chosen = kernelsOf(kernels);
  const isWanted = labelTest(events, ({ of, name }) => of !== 'kernel' || chosen.has(name));
  const repeats = new Int32Array(events.labels.length);
  for (let work = events.callCount; work < events.count; work++) repeats[events.label[work]]++;
  const isCaptured = new Uint8Array(events.callCount);
  const captured = nodesBetween(events.callCount, events.count, (work) => {
    const call = callOf[work];
    if (call === NONE || !isWanted(work) || repeats[events.label[work]] < FEWEST_LAUNCHES) return false;
    return (
      labelOf(events, call).callKind !== 'graph-launch' &&
      costs.mode[call] !== Mode.blocks &&
      costs.ownNs[call] < LAUNCHING_NS
    );
  });
  for (const work of captured) isCaptured[callOf[work]] = 1;

  let nodes = 0;
  for (const work of captured) {
    const calls = [callOf[work]];
    let previous = before[callOf[work]];
    for (; previous !== NONE && labelOf(events, previous).callKind === 'other'; previous = before[previous])
      if (isCaptured[previous] || costs.ownNs[previous] > LAUNCHING_NS) break;
      else calls.push(previous);
    // The first node of each graph costs what a launch does.
    if (previous === NONE || !isCaptured[previous] || calls.some((call) => costs.leadNs[call] > LAUNCHING_NS)) continue;
    for (const call of calls) {
      costs.leadNs[call] = 0;
      costs.ownNs[call] = call === callOf[work] ? Math.min(costs.ownNs[call], NODE_LAUNCH_NS) : 0;
    }
    if (costs.afterNs[work] < LAUNCHING_NS) costs.afterNs[work] = Math.min(costs.afterNs[work], GRAPH_GAP_NS);
    nodes++;
  }
  return {
    description: `${counted(nodes, 'launch', 'launches')} replaced by graphs`,
    affected: nodes,
    assumption: `A graph's node costs the host ${formatDuration(NODE_LAUNCH_NS)} and the GPU ${formatDuration(GRAPH_GAP_NS)}, and host code of under ${formatDuration(LAUNCHING_NS)} between launches goes away.`,
    miss: 'No launches follow each other in a loop, but for those of graphs.',
  };
}
