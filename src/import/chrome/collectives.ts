/**
 * The collectives of a PyTorch trace. A communication kernel is described by the first of these that there is:
 *
 *   1. the `record_param_comms` operator around its launch call, in versions that give it sizes and a group;
 *   2. the same arguments on the kernel, which remain where the host's events were left out;
 *   3. the annotation around its launch, such as "nccl:all_reduce", with the shapes of its inputs;
 *   4. another library's all-reduce operator around its launch, such as vLLM's.
 *
 * A kernel's own name is no guide: NCCL runs many operations through one kernel. Batched sends and receives launch
 * nothing themselves, and share the kernel that follows them.
 */

import { isCommunication } from '../../analysis/ranks/communication.ts';
import { getOrCreate, groupBy } from '../../base/collections.ts';
import { callKindOf } from '../../profile/api-calls.ts';
import { collectiveNamed } from '../../profile/collectives.ts';
import type { Trace } from '../trace.ts';
import { type Collective, collectiveOfInputs, describedCollective } from './collective-arguments.ts';
import { type Clock, numberIn, textIn } from './dialect.ts';
import type { TraceProcesses } from './processes.ts';
import type { TraceEvent } from './trace-event.ts';

const SOURCES = ['parameters', 'annotation', 'operator'] as const;
type Source = (typeof SOURCES)[number];

/** A host event that describes a collective. */
interface Description {
  startNs: number;
  endNs: number;
  collective: Collective;
  kernels: number;
}

interface Launch {
  thread: string;
  startNs: number;
}

interface CommunicationKernel {
  process: number;
  correlation: number;
  own?: Collective;
  descriptions: Description[];
}

const ALL_REDUCE_OPERATOR = /^(?!c10d|_c10d)\w+::\w*all_?reduce/;
/** Only launches in the same slot of time as a description are kept, so memory follows the number of collectives. */
const SLOT_NS = 1_000_000;
const MOST_SLOTS_OF_ONE = 1000;
/** A batch's kernel is launched within this time of its last send or receive. */
const BATCH_REACH_NS = 5_000_000;

const slotOf = (timeNs: number): number => Math.floor(timeNs / SLOT_NS);
const isTransfer = ({ operation }: Collective): boolean => operation === 'send' || operation === 'recv';

function collectiveInArguments({ args = {} }: TraceEvent): Collective | undefined {
  const operation = collectiveNamed(textIn(args['Collective name']));
  return operation === undefined ? undefined : describedCollective(operation, args);
}

/** Gives each of one thread's kernels the descriptions around or just before its launch, unless it has some. */
function describeKernels(launched: (Launch & { kernel: CommunicationKernel })[], descriptions: Description[]): void {
  descriptions.sort((a, b) => a.startNs - b.startNs);
  let next = 0;
  for (const { startNs, kernel } of launched) {
    const first = next;
    while (next < descriptions.length && descriptions[next].startNs <= startNs) next++;
    const last = descriptions[next - 1];
    if (!last || kernel.descriptions.length > 0) continue;
    if (startNs <= last.endNs) kernel.descriptions = [last];
    else if (startNs <= last.endNs + BATCH_REACH_NS && isTransfer(last.collective))
      kernel.descriptions = descriptions.slice(first, next).filter(({ collective }) => isTransfer(collective));
    for (const description of kernel.descriptions) description.kernels += 1;
  }
}

export class TraceCollectives {
  /** By source and thread. */
  private readonly descriptions = new Map<string, Description[]>();
  private readonly slots = new Set<number>();
  /** By process and correlation id. */
  private readonly launches = new Map<string, Launch>();
  private readonly kernels = new Map<string, CommunicationKernel>();
  private readonly communicates = new Map<string, boolean>();

  constructor(
    private readonly trace: Trace,
    private readonly clock: Clock,
    private readonly processes: TraceProcesses,
  ) {}

  /** Takes an event that PyTorch's dialect has read. */
  observe(event: TraceEvent, name: string): void {
    switch (event.cat) {
      case 'kernel':
      case 'Kernel':
        this.observeKernel(event, name);
        break;
      case 'cuda_runtime':
      case 'cuda_driver':
      case 'Runtime':
        if (this.slots.size > 0) this.observeCall(event, name);
        break;
      case 'cpu_op':
      case 'Operator':
      case 'user_annotation':
        this.observeRange(event, name);
    }
  }

  finish(): void {
    const launched = [...this.kernels].flatMap(([key, kernel]) => {
      const launch = this.launches.get(key);
      return launch ? { ...launch, kernel } : [];
    });
    launched.sort((a, b) => a.startNs - b.startNs);
    for (const [thread, ofThread] of groupBy(launched, (launch) => launch.thread))
      for (const source of SOURCES) {
        const wanting = source === 'parameters' ? ofThread : ofThread.filter(({ kernel }) => !kernel.own);
        describeKernels(wanting, this.descriptions.get(`${source} ${thread}`) ?? []);
      }
    for (const { process, correlation, own, descriptions } of this.kernels.values()) {
      // Nothing says how a collective's bytes are divided among several kernels.
      const collectives = descriptions.map(({ collective, kernels }) =>
        kernels > 1 ? { ...collective, input_bytes: undefined, output_bytes: undefined } : collective,
      );
      if (own && collectives.length === 0) collectives.push(own);
      for (const collective of collectives) this.trace.add('collectives', { ...collective, process, correlation });
    }
  }

  private observeKernel(event: TraceEvent, name: string): void {
    if (!getOrCreate(this.communicates, name, () => isCommunication(this.trace.demangle(name)))) return;
    const correlation = numberIn(event.args?.correlation);
    if (!correlation) return;
    const process = this.processes.ofGpu(event);
    const own = collectiveInArguments(event);
    this.kernels.set(`${process} ${correlation}`, { process, correlation, own, descriptions: [] });
  }

  private observeCall(event: TraceEvent, name: string): void {
    const { start_ns: startNs = NaN } = this.clock.intervalOf(event);
    if (!this.slots.has(slotOf(startNs)) || callKindOf(name) !== 'launch') return;
    const process = this.processes.ofHost(event);
    this.launches.set(`${process} ${numberIn(event.args?.correlation)}`, { thread: this.threadOf(event), startNs });
  }

  private observeRange(event: TraceEvent, name: string): void {
    if (name === 'record_param_comms') this.addDescription('parameters', event, collectiveInArguments(event));
    else if (name.startsWith('nccl:')) {
      const operation = collectiveNamed(name);
      if (operation) this.addDescription('annotation', event, collectiveOfInputs(operation, event.args ?? {}));
    } else if (ALL_REDUCE_OPERATOR.test(name))
      this.addDescription('operator', event, collectiveOfInputs('all_reduce', event.args ?? {}, 1));
  }

  private addDescription(source: Source, event: TraceEvent, collective: Collective | undefined): void {
    const { start_ns: startNs, duration_ns: durationNs = 0 } = this.clock.intervalOf(event);
    if (!collective || startNs === undefined) return;
    const endNs = startNs + durationNs;
    const description = { startNs, endNs, collective, kernels: 0 };
    getOrCreate(this.descriptions, `${source} ${this.threadOf(event)}`, () => []).push(description);
    // A first call takes seconds to connect, and then launches.
    const lastSlot = slotOf(endNs + (isTransfer(collective) ? BATCH_REACH_NS : 0));
    const slots = Math.min(lastSlot - slotOf(startNs) + 1, MOST_SLOTS_OF_ONE);
    for (let back = 0; back < slots; back++) this.slots.add(lastSlot - back);
  }

  private threadOf(event: TraceEvent): string {
    return `${this.processes.ofHost(event)} ${event.tid}`;
  }
}
