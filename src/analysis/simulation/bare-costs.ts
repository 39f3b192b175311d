/** Takes what recording cost out of a graph, so that changes are tried on the program as it runs bare. */

import { groupBy } from '../../base/collections.ts';
import { copyOf } from './editing.ts';
import { type Graph, labelTest, NONE } from './graph.ts';

/** The rest of what a launch is charged comes from the calls around it. */
const MOST_OF_A_CALL = 0.5;

/** The collector leaves its stretches out of the calls, so each lies in the host's time before the next call to end. */
export function bareGraph(graph: Graph, perLaunchNs: number): Graph {
  const { events } = graph;
  const costs = copyOf(graph.costs);
  const isLaunch = labelTest(events, ({ callKind = '' }) => callKind.endsWith('launch'));
  const stretches = groupBy(events.overheadIntervals.toReversed(), ({ process, thread }) => `${process} ${thread}`);
  const firstCall = graph.callOf[events.callCount];
  let originNs = graph.originNs;
  for (let call = 0; call < events.callCount; call++) {
    const waiting = stretches.size > 0 ? (stretches.get(`${events.process[call]} ${events.lane[call]}`) ?? []) : [];
    let beforeNs = 0;
    while ((waiting.at(-1)?.endNs ?? Infinity) <= events.endNs[call]) beforeNs += waiting.pop()?.durationNs ?? 0;
    const withinNs = isLaunch(call) ? Math.min(perLaunchNs, costs.ownNs[call] * MOST_OF_A_CALL) : 0;
    if (isLaunch(call)) beforeNs += perLaunchNs - withinNs;
    beforeNs = Math.min(beforeNs, costs.leadNs[call]);
    costs.ownNs[call] -= withinNs;
    costs.leadNs[call] -= beforeNs;
    if (firstCall !== NONE && call <= firstCall) originNs -= withinNs + beforeNs;
  }
  return { ...graph, costs, originNs };
}
