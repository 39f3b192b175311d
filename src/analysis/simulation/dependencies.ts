/**
 * Finds what each call and each piece of GPU work waited for.
 *
 * It goes through the nodes in the order in which they were issued, and keeps the state that the driver would have:
 * each stream's last work, and the work that each event stands for. Dependencies come from three sources.
 * - Stated: stream order, events, OpenCL wait lists, and the stream or event that a synchronization call names.
 * - Implicit: calls that are known or seen to block (implicit-sync.ts), and work that needs a busy engine.
 * - Inferred: a node that went on much later than all of those allow is taken to have waited for the work that ended
 *   just before. These are counted in `inferredDependencies`.
 *
 * An edge that the recorded times contradict is left out.
 */

import { getOrCreate } from '../../base/collections.ts';
import { CLOCK_SLACK_NS } from '../../gpu/clock-slack.ts';
import {
  type CallIndex,
  type EventId,
  Link,
  type NodeIndex,
  type SimulationEvents,
  type StreamId,
  type WorkIndex,
} from './event-types.ts';
import {
  blocksItsCall,
  type Graph,
  type LaneColumn,
  type LaneIndex,
  labelOf,
  Mode,
  NONE,
  type NodeColumn,
  noNodes,
  upperBound,
} from './graph.ts';
import type { HostOrder } from './host-order.ts';
import { ImplicitSync } from './implicit-sync.ts';

/** In the search for the last work to end, at most this many pieces that are not yet issued are passed over. */
const MOST_PASSED_OVER = 8;
/** Some traces have whole microseconds. */
const ROUNDING_NS = 1000;
/** Work that starts this long after it could have was held up by something. */
const LATE_NS = 15_000;
/** A host thread is back within this time of the work that it waited for. */
const WAKING_NS = 100_000;
/** With this much work unfinished, a slow launch was waiting for room in the driver's queue. */
const DEEP_QUEUE = 128;
/** A launch is slow if it takes this many times as long as it would unhindered. */
const SLOW_LAUNCH = 1.5;

/** The work that one process has issued so far. */
class IssuedWork {
  readonly lastInStream = new Map<StreamId, WorkIndex>();
  /** What each stream's next work must await, because of cudaStreamWaitEvent or an OpenCL barrier. */
  readonly pendingWaits = new Map<StreamId, WorkIndex[]>();
  /** The work that each event stands for, as of its latest cudaEventRecord. */
  readonly recordedEvents = new Map<EventId, WorkIndex[]>();
  /** The last work of each stream that may still be running. */
  readonly activeStreams = new Map<LaneIndex, WorkIndex>();
  /** Of all that was queued, the work that ended last. */
  latest: WorkIndex = NONE;
  private count = 0;
  private byEnd?: { work: WorkIndex[]; endsNs: Float64Array };

  constructor(
    private readonly events: SimulationEvents,
    private readonly allWork: WorkIndex[],
    private readonly isIssued: Uint8Array,
  ) {}

  add(work: WorkIndex, lane: LaneIndex): void {
    const { endNs } = this.events;
    this.lastInStream.set(this.events.lane[work], work);
    this.activeStreams.set(lane, work);
    this.isIssued[work] = 1;
    this.count++;
    if (this.latest === NONE || endNs[work] >= endNs[this.latest]) this.latest = work;
  }

  /** All that work queued on a stream now would have to wait for. */
  frontOf(stream: StreamId): WorkIndex[] {
    const last = this.lastInStream.get(stream);
    return [...(last === undefined ? [] : [last]), ...(this.pendingWaits.get(stream) ?? [])];
  }

  unfinishedAt(timeNs: number): number {
    return this.count - upperBound(this.sorted().endsNs, timeNs);
  }

  /** The issued work that ended last, after `fromNs` and up to `toNs`. */
  lastToEnd(fromNs: number, toNs: number): WorkIndex {
    const { work, endsNs } = this.sorted();
    const endedCount = upperBound(endsNs, toNs);
    const lowestRank = Math.max(0, endedCount - MOST_PASSED_OVER);
    for (let rank = endedCount - 1; rank >= lowestRank && endsNs[rank] > fromNs; rank--)
      if (this.isIssued[work[rank]]) return work[rank];
    return NONE;
  }

  private sorted(): { work: WorkIndex[]; endsNs: Float64Array } {
    if (this.byEnd) return this.byEnd;
    const { endNs } = this.events;
    const work = this.allWork.sort((a, b) => endNs[a] - endNs[b]);
    this.byEnd = { work, endsNs: new Float64Array(work).map((node) => endNs[node]) };
    return this.byEnd;
  }
}

class DependencyFinder {
  /** The recorded end of the last thing that each node awaited. */
  readonly readyNs: Float64Array;
  private readonly processes: IssuedWork[] = [];
  private readonly implicitSync: ImplicitSync;
  /** For each call, its rows of `events.links`. */
  private readonly linksOf = new Map<CallIndex, number[]>();
  /** For an OpenCL command: the work that its event stands for. */
  private readonly workOfCommand = new Map<CallIndex, WorkIndex[]>();
  /** For each piece of work, the one that ended last of it and all before it in its stream. */
  private readonly lastUpTo: NodeColumn;
  private readonly previousOnEngine: NodeColumn;
  private readonly firstWorkOf: NodeColumn;
  private readonly isIssued: Uint8Array;
  private readonly wasAwaited: Uint8Array;
  /** By lane: a stream's last work, or the last that a thread queued. */
  private readonly lastWork: WorkIndex[] = [];

  constructor(
    private readonly graph: Graph,
    private readonly host: HostOrder,
    private readonly lanes: LaneColumn,
  ) {
    const { events, engine } = graph;
    const { count, callCount, links } = events;
    this.readyNs = new Float64Array(count).fill(-Infinity);
    this.implicitSync = new ImplicitSync(events, host.workCount);
    this.lastUpTo = noNodes(count);
    this.previousOnEngine = noNodes(count);
    this.firstWorkOf = noNodes(callCount);
    this.isIssued = new Uint8Array(count);
    this.wasAwaited = new Uint8Array(count);

    const workOfProcess: WorkIndex[][] = [];
    const lastOnEngine: WorkIndex[] = [];
    for (let node = 0; node < count; node++) {
      const process = events.process[node] || 0;
      workOfProcess[process] ??= [];
      this.processes[process] ??= new IssuedWork(events, workOfProcess[process], this.isIssued);
      if (node >= callCount) workOfProcess[process].push(node);
      if (engine[node] === NONE) continue;
      this.previousOnEngine[node] = lastOnEngine[engine[node]] ?? NONE;
      lastOnEngine[engine[node]] = node;
    }
    for (let row = 0; row < links.link.length; row++)
      getOrCreate(this.linksOf, host.callWith(links.process[row], links.correlation[row]), () => []).push(row);
  }

  linkAll(): void {
    const { events, callOf } = this.graph;
    const { issueOrder, workCount } = this.host;
    for (let position = 0; position < issueOrder.length; position++) {
      const node = issueOrder[position];
      const process = this.processes[events.process[node] || 0];
      if (node >= events.callCount) {
        this.linkWork(node, process);
        continue;
      }
      let first: WorkIndex = NONE;
      let last: WorkIndex = NONE;
      let download: WorkIndex = NONE;
      for (let next = position + 1, remaining = workCount[node]; remaining > 0; next++) {
        if (callOf[issueOrder[next]] !== node) continue;
        last = issueOrder[next];
        if (first === NONE) first = last;
        if (this.implicitSync.blocksGraphLaunch(node, last)) download = last;
        remaining--;
      }
      this.firstWorkOf[node] = first;
      if (first === NONE) this.linkSynchronization(node, process);
      else this.linkLaunch(node, first, last, download, process);
    }
  }

  /** Adds an edge, unless the work ended too late: after a call's end, or after the start of other work. */
  private addEdge(node: NodeIndex, work: WorkIndex, isWholeStream = true): boolean {
    const { events, recorded, edges } = this.graph;
    const isCall = node < events.callCount;
    const last = isWholeStream ? this.lastUpTo[work] : work;
    if (events.endNs[last] > (isCall ? events.endNs[node] : events.startNs[node]) + CLOCK_SLACK_NS) return false;
    edges.add(node, work, isWholeStream);
    if (isCall) this.wasAwaited[work] = 1;
    if (events.endNs[last] > this.readyNs[node]) {
      this.readyNs[node] = events.endNs[last];
      if (isCall) recorded.endCause[node] = last;
      else recorded.startCause[node] = last;
    }
    return true;
  }

  private inferEdge(node: NodeIndex, work: WorkIndex): void {
    if (work !== NONE && this.addEdge(node, work, false)) this.graph.inferredDependencies++;
  }

  private waitListOf(call: CallIndex): WorkIndex[] {
    const { links } = this.graph.events;
    return (this.linksOf.get(call) ?? []).flatMap((row) => {
      const command =
        links.link[row] === Link.waitList ? this.host.callWith(links.process[row], links.event[row]) : NONE;
      if (command === NONE || command >= call) return [];
      return this.firstWorkOf[command] === NONE ? (this.workOfCommand.get(command) ?? []) : [this.firstWorkOf[command]];
    });
  }

  /** Notes the events that a call records or makes a stream wait for, and links a wait to what it names. */
  private followLinks(
    call: CallIndex,
    isSynchronization: boolean,
    process: IssuedWork,
  ): { isStated: boolean; context: number } {
    const { links } = this.graph.events;
    const stated = { isStated: false, context: NaN };
    for (const row of this.linksOf.get(call) ?? []) {
      const link = links.link[row];
      const stream: StreamId = links.stream[row];
      const event: EventId = links.event[row];
      const recorded = process.recordedEvents.get(event) ?? [];
      if (link === Link.record) process.recordedEvents.set(event, process.frontOf(stream));
      else if (link === Link.waitForDevice) stated.context = links.context[row];
      else if (link === Link.streamWaits) {
        const awaited = [...(process.pendingWaits.get(stream) ?? []), ...recorded, ...this.waitListOf(call)];
        process.pendingWaits.set(stream, [...new Set(awaited)]);
        if (Number.isNaN(event)) this.workOfCommand.set(call, process.frontOf(stream));
      } else if (isSynchronization && link !== Link.waitList) {
        stated.isStated = true;
        for (const work of link === Link.waitForStream ? process.frontOf(stream) : recorded) this.addEdge(call, work);
        if (link === Link.waitForEvent) for (const work of this.waitListOf(call)) this.addEdge(call, work, false);
      }
    }
    return stated;
  }

  /** Makes a call await the last work of each stream in its context, and of any other that it saw end. */
  private awaitDevice(call: CallIndex, context: number, process: IssuedWork): void {
    const { device, startNs, endNs, context: contexts } = this.graph.events;
    const threadsDevice = device[this.lastWork[this.lanes[call]] ?? process.latest];
    for (const [lane, work] of process.activeStreams) {
      const hadEnded = endNs[work] < startNs[call];
      const isInContext = Number.isNaN(context + contexts[work])
        ? device[work] === threadsDevice
        : contexts[work] === context;
      if (hadEnded && this.wasAwaited[work]) process.activeStreams.delete(lane);
      else if (isInContext || !hadEnded) this.addEdge(call, work);
    }
  }

  private linkSynchronization(call: CallIndex, process: IssuedWork): void {
    const { events, costs } = this.graph;
    const { callKind, name } = labelOf(events, call);
    const drains = this.implicitSync.drainsDevice(call);
    const isSynchronization = drains || callKind === 'wait';
    if (!isSynchronization && !this.linksOf.has(call)) return;
    const { isStated, context } = this.followLinks(call, isSynchronization, process);
    if (!isSynchronization) return;

    costs.mode[call] = Mode.synchronizing;
    const threadsLastWork = this.lastWork[this.lanes[call]];
    if (drains) this.awaitDevice(call, context, process);
    else if (!isStated && threadsLastWork !== undefined && !name.includes('Event')) this.addEdge(call, threadsLastWork);
    const startNs = events.startNs[call];
    const endNs = events.endNs[call];
    const unexplainedFromNs = Math.max(startNs, this.readyNs[call] + LATE_NS, isStated ? endNs - WAKING_NS : -Infinity);
    this.inferEdge(call, process.lastToEnd(unexplainedFromNs, endNs + ROUNDING_NS));
  }

  /** `download` is the last one that a graph's launch waits for, if there is one. */
  private linkLaunch(
    call: CallIndex,
    first: WorkIndex,
    last: WorkIndex,
    download: WorkIndex,
    process: IssuedWork,
  ): void {
    const { events, costs } = this.graph;
    const startNs = events.startNs[call];
    const endNs = events.endNs[call];
    if (this.linksOf.has(call)) this.followLinks(call, false, process);
    if (download !== NONE || this.implicitSync.blocksOn(call, first, last)) {
      costs.mode[call] = Mode.blocking;
      this.graph.recorded.endCause[call] = download === NONE ? last : download;
      return;
    }
    const unhinderedNs = this.implicitSync.unhinderedNs(call);
    if (endNs - startNs <= unhinderedNs * SLOW_LAUNCH) return;
    // Pageable memory is staged only once the stream has run dry.
    let awaited: WorkIndex = NONE;
    if (this.implicitSync.isPageable(first)) awaited = process.lastInStream.get(events.lane[first]) ?? NONE;
    else if (process.unfinishedAt(endNs) >= DEEP_QUEUE) awaited = process.lastToEnd(startNs, endNs);
    if (awaited === NONE || events.endNs[awaited] <= startNs || !this.addEdge(call, awaited, false)) return;
    costs.mode[call] = Mode.synchronizing;
    costs.selfNs[call] = unhinderedNs;
  }

  private linkToStream(work: WorkIndex): void {
    const { events, previousOf, overlapShare, costs, recorded } = this.graph;
    const { startNs, endNs } = events;
    const previous = this.lastWork[this.lanes[work]] ?? NONE;
    previousOf[work] = previous;
    this.lastWork[this.lanes[work]] = work;
    this.lastUpTo[work] =
      previous !== NONE && endNs[this.lastUpTo[previous]] > endNs[work] ? this.lastUpTo[previous] : work;
    if (previous === NONE) return;
    // Only in an out-of-order OpenCL queue does work overtake earlier work.
    if (startNs[work] < startNs[previous]) {
      costs.mode[work] = Mode.outOfOrder;
      return;
    }
    // A kernel may be allowed to start while the last one winds down.
    const overlapNs = endNs[previous] - startNs[work];
    if (overlapNs > ROUNDING_NS) overlapShare[work] = overlapNs / (endNs[previous] - startNs[previous]);
    this.readyNs[work] = Math.min(endNs[previous], startNs[work]);
    recorded.startCause[work] = previous;
  }

  /** A CUDA graph's edges are not recorded, so a node awaits those of its launch's other branches that had ended. */
  private linkToBranches(work: WorkIndex, process: IssuedWork): void {
    const { callOf, previousOf } = this.graph;
    const launches = [callOf[work], previousOf[work] === NONE ? NONE : callOf[previousOf[work]]];
    if (process.activeStreams.size < 2 || !launches.some((call) => this.host.workCount[call] > 1)) return;
    for (const [lane, other] of process.activeStreams)
      if (lane !== this.lanes[work] && callOf[other] !== NONE && launches.includes(callOf[other]))
        this.addEdge(work, other, false);
  }

  /** Work that started beside another on its engine shows how much of its time the other kept the engine to itself. */
  private linkToEngine(work: WorkIndex, couldStartNs: number): void {
    const { events, exclusiveShare, recorded } = this.graph;
    const { startNs, endNs } = events;
    const other = this.previousOnEngine[work];
    if (other === NONE || endNs[other] <= couldStartNs) return;
    const isConcurrent = startNs[work] < endNs[other] - ROUNDING_NS;
    if (isConcurrent && startNs[work] - couldStartNs <= LATE_NS) {
      exclusiveShare[other] = 0;
      return;
    }
    if (isConcurrent) exclusiveShare[other] = (startNs[work] - startNs[other]) / (endNs[other] - startNs[other]);
    this.readyNs[work] = Math.min(endNs[other], startNs[work]);
    recorded.startCause[work] = other;
  }

  private linkWork(work: WorkIndex, process: IssuedWork): void {
    const { events, callOf, leadFrom, recorded } = this.graph;
    const { startNs, endNs } = events;
    const call = callOf[work];
    this.linkToStream(work);
    if (process.pendingWaits.size > 0) {
      for (const awaited of process.pendingWaits.get(events.lane[work]) ?? []) this.addEdge(work, awaited);
      process.pendingWaits.delete(events.lane[work]);
    }
    if (this.linksOf.has(call)) for (const awaited of this.waitListOf(call)) this.addEdge(work, awaited, false);
    this.linkToBranches(work, process);

    const isBlocking = blocksItsCall(this.graph, work);
    let queuedNs = startNs[work];
    if (call !== NONE) queuedNs = isBlocking ? startNs[call] : endNs[call];
    this.linkToEngine(work, Math.max(queuedNs, this.readyNs[work]));
    const couldStartNs = Math.max(queuedNs, this.readyNs[work]);
    if (call === NONE) {
      const isQueued = startNs[work] - this.readyNs[work] <= LATE_NS && this.isIssued[recorded.startCause[work]];
      leadFrom[work] = isQueued ? recorded.startCause[work] : process.lastToEnd(-Infinity, startNs[work]);
    } else {
      this.lastWork[this.lanes[call]] = work;
      // The default stream waits for the others, and older traces do not say which event a stream waits for.
      if (startNs[work] - couldStartNs > LATE_NS) {
        const hadDrained = isBlocking && process.latest !== NONE && endNs[process.latest] <= startNs[work];
        const fromNs = Math.max(couldStartNs, hadDrained ? -Infinity : startNs[work] - LATE_NS);
        this.inferEdge(work, process.lastToEnd(fromNs, startNs[work] + ROUNDING_NS));
      }
    }
    process.add(work, this.lanes[work]);
  }
}

/** Fills in the graph's edges and modes. Returns the recorded end of the last thing that each node awaited. */
export function linkDependencies(graph: Graph, host: HostOrder, lanes: LaneColumn): Float64Array {
  const finder = new DependencyFinder(graph, host, lanes);
  finder.linkAll();
  return finder.readyNs;
}
