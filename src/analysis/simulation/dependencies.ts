/** What one process has queued so far, as its calls are gone through in order. */

import { getOrCreate } from '../../base/collections.ts';
import { Link, type SimulationEvents } from './event-types.ts';
import { CLOCK_SLACK_NS, countUpTo, type Graph, labelOf, Mode, NONE, noNodes } from './graph.ts';
import type { HostOrder } from './host-order.ts';
import { CallHabits } from './implicit-sync.ts';

/** Work that ended at about the same time, but was queued later, is passed over this often. */
const MOST_PASSED_OVER = 8;

export class IssuedWork {
  /** By the program's own numbers: each stream's last work, what its next must await, and what each event stands for. */
  readonly lastInStream = new Map<number, number>();
  readonly pending = new Map<number, number[]>();
  readonly recordedEvents = new Map<number, number[]>();
  /** The last work of each stream that may still be running, by lane. */
  readonly open = new Map<number, number>();
  /** Of all that was queued, the work that ended last. */
  latest = NONE;
  private count = 0;
  private byEnd?: { work: number[]; endsNs: Float64Array };

  constructor(
    private readonly events: SimulationEvents,
    private readonly all: number[],
    private readonly isIssued: Uint8Array,
  ) {}

  add(work: number, lane: number): void {
    const { endNs } = this.events;
    this.lastInStream.set(this.events.lane[work], work);
    this.open.set(lane, work);
    this.isIssued[work] = 1;
    this.count++;
    if (this.latest === NONE || endNs[work] >= endNs[this.latest]) this.latest = work;
  }

  /** All that work queued on a stream now would have to wait for. */
  frontOf(stream: number): number[] {
    const last = this.lastInStream.get(stream);
    return [...(last === undefined ? [] : [last]), ...(this.pending.get(stream) ?? [])];
  }

  unfinishedAt(timeNs: number): number {
    return this.count - countUpTo(this.sorted().endsNs, timeNs);
  }

  lastToEnd(afterNs: number, upToNs: number): number {
    const { work, endsNs } = this.sorted();
    const ended = countUpTo(endsNs, upToNs);
    for (let at = ended - 1; at >= Math.max(0, ended - MOST_PASSED_OVER) && endsNs[at] > afterNs; at--)
      if (this.isIssued[work[at]]) return work[at];
    return NONE;
  }

  private sorted(): { work: number[]; endsNs: Float64Array } {
    if (this.byEnd) return this.byEnd;
    const { endNs } = this.events;
    const work = this.all.sort((a, b) => endNs[a] - endNs[b]);
    this.byEnd = { work, endsNs: new Float64Array(work).map((node) => endNs[node]) };
    return this.byEnd;
  }
}

/** Some traces have whole microseconds. */
const ROUNDING_NS = 1000;
/** Work that starts this long after it could have was held up by something. */
const LATE_NS = 15_000;
/** A host thread is back within this time of the work that it waited for. */
const WAKING_NS = 100_000;
/** With this much work unfinished, a slow launch was waiting for room in the driver's queue. */
const DEEP_QUEUE = 128;
const SLOW_LAUNCH = 1.5;

class Linker {
  /** The recorded end of the last thing that each node awaited. */
  readonly readyNs: Float64Array;
  private readonly processes: IssuedWork[] = [];
  private readonly habits: CallHabits;
  private readonly linksOf = new Map<number, number[]>();
  /** For an OpenCL command: the work that its event stands for. */
  private readonly standsFor = new Map<number, number[]>();
  /** For each piece of work, the one that ended last of it and all before it in its stream. */
  private readonly lastUpTo: Int32Array;
  private readonly beforeOnEngine: Int32Array;
  private readonly firstWorkOf: Int32Array;
  private readonly isIssued: Uint8Array;
  private readonly wasAwaited: Uint8Array;
  /** By lane: a stream's last work, or the last that a thread queued. */
  private readonly lastWork: number[] = [];

  constructor(
    private readonly graph: Graph,
    private readonly host: HostOrder,
    private readonly lanes: Int32Array,
  ) {
    const { events, engine } = graph;
    const { count, callCount, links } = events;
    this.readyNs = new Float64Array(count).fill(-Infinity);
    this.habits = new CallHabits(events, host.workCount);
    [this.lastUpTo, this.beforeOnEngine, this.firstWorkOf] = [noNodes(count), noNodes(count), noNodes(callCount)];
    [this.isIssued, this.wasAwaited] = [new Uint8Array(count), new Uint8Array(count)];

    const [workOfProcess, lastOnEngine]: [number[][], number[]] = [[], []];
    for (let node = 0; node < count; node++) {
      const process = events.process[node] || 0;
      workOfProcess[process] ??= [];
      this.processes[process] ??= new IssuedWork(events, workOfProcess[process], this.isIssued);
      if (node >= callCount) workOfProcess[process].push(node);
      if (engine[node] === NONE) continue;
      this.beforeOnEngine[node] = lastOnEngine[engine[node]] ?? NONE;
      lastOnEngine[engine[node]] = node;
    }
    for (let row = 0; row < links.link.length; row++)
      getOrCreate(this.linksOf, host.callWith(links.process[row], links.correlation[row]), () => []).push(row);
  }

  linkAll(): void {
    const { events, callOf } = this.graph;
    const { issued, workCount } = this.host;
    for (let at = 0; at < issued.length; at++) {
      const node = issued[at];
      const process = this.processes[events.process[node] || 0];
      if (node >= events.callCount) {
        this.linkWork(node, process);
        continue;
      }
      let [first, last] = [NONE, NONE];
      for (let next = at + 1, found = 0; found < workCount[node]; next++) {
        if (callOf[issued[next]] !== node) continue;
        last = issued[next];
        if (found++ === 0) first = last;
      }
      this.firstWorkOf[node] = first;
      if (first === NONE) this.linkWait(node, process);
      else this.linkLaunch(node, first, last, process);
    }
  }

  /** A call awaits until its end, and work until its start. */
  private await(node: number, work: number, isWholeStream = true): boolean {
    const { events, recorded, edges } = this.graph;
    const isCall = node < events.callCount;
    const last = isWholeStream ? this.lastUpTo[work] : work;
    if (events.endNs[last] > (isCall ? events.endNs[node] : events.startNs[node]) + CLOCK_SLACK_NS) return false;
    edges.add(node, work, isWholeStream);
    if (isCall) this.wasAwaited[work] = 1;
    if (events.endNs[last] > this.readyNs[node]) {
      this.readyNs[node] = events.endNs[last];
      (isCall ? recorded.endCause : recorded.startCause)[node] = last;
    }
    return true;
  }

  private infer(node: number, work: number): void {
    if (work !== NONE && this.await(node, work, false)) this.graph.inferredDependencies++;
  }

  private waitListOf(call: number): number[] {
    const { links } = this.graph.events;
    return (this.linksOf.get(call) ?? []).flatMap((row) => {
      const command =
        links.link[row] === Link.waitList ? this.host.callWith(links.process[row], links.event[row]) : NONE;
      if (command === NONE || command >= call) return [];
      return this.firstWorkOf[command] === NONE ? (this.standsFor.get(command) ?? []) : [this.firstWorkOf[command]];
    });
  }

  /** Notes the events that a call records or makes a stream wait for, and links a wait to what it names. */
  private followLinks(call: number, isWait: boolean, process: IssuedWork): { isStated: boolean; context: number } {
    const { links } = this.graph.events;
    const found = { isStated: false, context: NaN };
    for (const row of this.linksOf.get(call) ?? []) {
      const [link, stream, event] = [links.link[row], links.stream[row], links.event[row]];
      const recorded = process.recordedEvents.get(event) ?? [];
      if (link === Link.record) process.recordedEvents.set(event, process.frontOf(stream));
      else if (link === Link.waitForDevice) found.context = links.context[row];
      else if (link === Link.streamWaits) {
        const awaited = [...(process.pending.get(stream) ?? []), ...recorded, ...this.waitListOf(call)];
        process.pending.set(stream, [...new Set(awaited)]);
        if (Number.isNaN(event)) this.standsFor.set(call, process.frontOf(stream));
      } else if (isWait && link !== Link.waitList) {
        found.isStated = true;
        for (const work of link === Link.waitForStream ? process.frontOf(stream) : recorded) this.await(call, work);
        if (link === Link.waitForEvent) for (const work of this.waitListOf(call)) this.await(call, work, false);
      }
    }
    return found;
  }

  private awaitDevice(call: number, context: number, process: IssuedWork): void {
    const { device, startNs, endNs, context: contexts } = this.graph.events;
    const ownDevice = device[this.lastWork[this.lanes[call]] ?? process.latest];
    for (const [lane, work] of process.open) {
      const hadEnded = endNs[work] < startNs[call];
      const isOwn = Number.isNaN(context + contexts[work]) ? device[work] === ownDevice : contexts[work] === context;
      if (hadEnded && this.wasAwaited[work]) process.open.delete(lane);
      else if (isOwn || !hadEnded) this.await(call, work);
    }
  }

  private linkWait(call: number, process: IssuedWork): void {
    const { events, costs } = this.graph;
    const { callKind, name } = labelOf(events, call);
    const drains = this.habits.drainsDevice(call);
    const isWait = drains || callKind === 'wait';
    if (!isWait && !this.linksOf.has(call)) return;
    const { isStated, context } = this.followLinks(call, isWait, process);
    if (!isWait) return;

    costs.mode[call] = Mode.waits;
    const own = this.lastWork[this.lanes[call]];
    if (drains) this.awaitDevice(call, context, process);
    else if (!isStated && own !== undefined && !name.includes('Event')) this.await(call, own);
    const [startNs, endNs] = [events.startNs[call], events.endNs[call]];
    const unexplainedFromNs = Math.max(startNs, this.readyNs[call] + LATE_NS, isStated ? endNs - WAKING_NS : -Infinity);
    this.infer(call, process.lastToEnd(unexplainedFromNs, endNs + ROUNDING_NS));
  }

  private linkLaunch(call: number, first: number, last: number, process: IssuedWork): void {
    const { events, costs } = this.graph;
    const [startNs, endNs] = [events.startNs[call], events.endNs[call]];
    if (this.linksOf.has(call)) this.followLinks(call, false, process);
    if (this.habits.blocksOn(call, first, last)) {
      costs.mode[call] = Mode.blocks;
      this.graph.recorded.endCause[call] = last;
      return;
    }
    const unhinderedNs = this.habits.unhinderedNs(call);
    if (endNs - startNs <= unhinderedNs * SLOW_LAUNCH) return;
    // Pageable memory is staged only once the stream has run dry.
    const awaited = this.habits.isPageable(first)
      ? (process.lastInStream.get(events.lane[first]) ?? NONE)
      : process.unfinishedAt(endNs) >= DEEP_QUEUE
        ? process.lastToEnd(startNs, endNs)
        : NONE;
    if (awaited === NONE || events.endNs[awaited] <= startNs || !this.await(call, awaited, false)) return;
    costs.mode[call] = Mode.waits;
    costs.ownNs[call] = unhinderedNs;
  }

  private linkToStream(work: number): void {
    const { events, before, overlapShare, costs, recorded } = this.graph;
    const { startNs, endNs } = events;
    const previous = this.lastWork[this.lanes[work]] ?? NONE;
    before[work] = previous;
    this.lastWork[this.lanes[work]] = work;
    this.lastUpTo[work] =
      previous !== NONE && endNs[this.lastUpTo[previous]] > endNs[work] ? this.lastUpTo[previous] : work;
    if (previous === NONE) return;
    // An out-of-order queue.
    if (startNs[work] < startNs[previous]) {
      costs.mode[work] = Mode.ahead;
      return;
    }
    // A kernel may be allowed to start while the last one winds down.
    const overlapNs = endNs[previous] - startNs[work];
    if (overlapNs > ROUNDING_NS) overlapShare[work] = overlapNs / (endNs[previous] - startNs[previous]);
    this.readyNs[work] = Math.min(endNs[previous], startNs[work]);
    recorded.startCause[work] = previous;
  }

  /** A graph's edges are not recorded, so a node awaits those of its launch's other branches that had ended. */
  private linkToBranches(work: number, process: IssuedWork): void {
    const { callOf, before } = this.graph;
    const launches = [callOf[work], before[work] === NONE ? NONE : callOf[before[work]]];
    if (process.open.size < 2 || !launches.some((call) => this.host.workCount[call] > 1)) return;
    for (const [lane, other] of process.open)
      if (lane !== this.lanes[work] && callOf[other] !== NONE && launches.includes(callOf[other]))
        this.await(work, other, false);
  }

  /** Work that began beside another without having waited shows that the other left room. */
  private linkToEngine(work: number, couldStartNs: number): void {
    const { events, holdShare, recorded } = this.graph;
    const { startNs, endNs } = events;
    const other = this.beforeOnEngine[work];
    if (other === NONE || endNs[other] <= couldStartNs) return;
    const isBeside = startNs[work] < endNs[other] - ROUNDING_NS;
    if (isBeside && startNs[work] - couldStartNs <= LATE_NS) {
      holdShare[other] = 0;
      return;
    }
    if (isBeside) holdShare[other] = (startNs[work] - startNs[other]) / (endNs[other] - startNs[other]);
    this.readyNs[work] = Math.min(endNs[other], startNs[work]);
    recorded.startCause[work] = other;
  }

  private linkWork(work: number, process: IssuedWork): void {
    const { events, callOf, follows, costs, recorded } = this.graph;
    const { startNs, endNs } = events;
    const call = callOf[work];
    this.linkToStream(work);
    if (process.pending.size > 0) {
      for (const awaited of process.pending.get(events.lane[work]) ?? []) this.await(work, awaited);
      process.pending.delete(events.lane[work]);
    }
    if (this.linksOf.has(call)) for (const awaited of this.waitListOf(call)) this.await(work, awaited, false);
    this.linkToBranches(work, process);

    const blocks = call !== NONE && costs.mode[call] === Mode.blocks;
    const queuedNs = call === NONE ? startNs[work] : blocks ? startNs[call] : endNs[call];
    this.linkToEngine(work, Math.max(queuedNs, this.readyNs[work]));
    const couldStartNs = Math.max(queuedNs, this.readyNs[work]);
    if (call === NONE) {
      const isQueued = startNs[work] - this.readyNs[work] <= LATE_NS && this.isIssued[recorded.startCause[work]];
      follows[work] = isQueued ? recorded.startCause[work] : process.lastToEnd(-Infinity, startNs[work]);
    } else {
      this.lastWork[this.lanes[call]] = work;
      // The default stream waits for the others, and older traces do not say which event a stream waits for.
      if (startNs[work] - couldStartNs > LATE_NS) {
        const hadDrained = blocks && process.latest !== NONE && endNs[process.latest] <= startNs[work];
        const fromNs = Math.max(couldStartNs, hadDrained ? -Infinity : startNs[work] - LATE_NS);
        this.infer(work, process.lastToEnd(fromNs, startNs[work] + ROUNDING_NS));
      }
    }
    process.add(work, this.lanes[work]);
  }
}

/** Fills in the graph's edges and modes. Returns the recorded end of the last thing that each node awaited. */
export function linkDependencies(graph: Graph, host: HostOrder, lanes: Int32Array): Float64Array {
  const linker = new Linker(graph, host, lanes);
  linker.linkAll();
  return linker.readyNs;
}
