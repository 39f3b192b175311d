/**
 * Tells the processes of a PyTorch trace apart. PyTorch writes a file for each, but people merge the files of a job's
 * ranks, whose correlation ids then clash. A GPU's events do not name their process: their pid is the GPU's number.
 * Some tools put the rank before every pid, as in "[TP01] 501". Otherwise only the order of the events can tell.
 */

import { getOrCreate } from '../../base/collections.ts';
import type { Trace } from '../trace.ts';
import { numberIn } from './dialect.ts';
import type { TraceEvent } from './trace-event.ts';

const LABELLED_PID = /^(.{0,100}?)\s*(\d+)$/;
const RANK_LABEL = /^\W*(?:TP|rank)\W*(\d+)\W*$/i;

function splitPid(pid: TraceEvent['pid']): { label: string; id?: number } {
  if (typeof pid === 'number') return { label: '', id: pid };
  const [, label = '', id] = LABELLED_PID.exec(pid ?? '') ?? [];
  return { label, id: numberIn(id) };
}

export class TraceProcesses {
  private readonly byHostPid = new Map<TraceEvent['pid'], number>();
  private readonly byGpuPid = new Map<TraceEvent['pid'], number>();
  private readonly byLabel = new Map<string, number>();
  /** The processes whose pids have no label. */
  private readonly unlabelled: number[] = [];
  private readonly withGpu = new Set<number>();
  private latest?: number;

  constructor(private readonly trace: Trace) {}

  /** The process of an API call or an operator. */
  ofHost(event: TraceEvent): number {
    this.latest = this.exported(event) ?? getOrCreate(this.byHostPid, event.pid, () => this.addHost(event));
    return this.latest;
  }

  ofGpu(event: TraceEvent): number {
    const process = this.exported(event) ?? this.ownerOfGpu(event);
    if (!this.withGpu.has(process)) this.trace.describeProcess(process, { usesGpu: true });
    this.withGpu.add(process);
    return process;
  }

  /** The likeliest process of an event whose pid may be neither a process's nor a GPU's. */
  nearest(event: TraceEvent): number {
    return this.exported(event) ?? this.byHostPid.get(event.pid) ?? this.latest ?? this.trace.process();
  }

  finish(): void {
    if (this.unlabelled.length > 1 && this.withGpu.size > 0)
      this.trace.notice(
        'import-merged-processes',
        `${this.trace.path} holds ${this.unlabelled.length} processes, and does not say whose its GPU work is. That was judged by the order of its events. To be sure, open the processes' own files together.`,
      );
  }

  /** Our own export numbers its processes. */
  private exported({ args }: TraceEvent): number | undefined {
    const index = numberIn(args?.process);
    return index === undefined ? undefined : this.trace.process(index);
  }

  private addHost({ pid }: TraceEvent): number {
    const { label, id } = splitPid(pid);
    if (id === undefined) return this.latest ?? this.trace.process();
    const process = label ? this.labelled(label) : this.addProcess();
    if (!label) this.unlabelled.push(process);
    this.trace.describeProcess(process, { pid: id });
    return process;
  }

  /** Processes get the keys 0, -1, -2 and so on. The first is the one that the file's metadata describes. */
  private addProcess(): number {
    return this.trace.process(-(this.unlabelled.length + this.byLabel.size) || 0, { pid: 0 });
  }

  private labelled(label: string): number {
    return getOrCreate(this.byLabel, label, () => {
      const process = this.addProcess();
      const rank = numberIn(RANK_LABEL.exec(label)?.[1]);
      this.trace.describeProcess(process, rank === undefined ? { command: [label] } : { rank });
      return process;
    });
  }

  private ownerOfGpu({ pid }: TraceEvent): number {
    const { label } = splitPid(pid);
    if (this.byLabel.has(label) || RANK_LABEL.test(label)) return this.labelled(label);
    const latest = this.latest ?? this.trace.process();
    const lastOwner = this.byGpuPid.get(pid);
    // A process that has had no GPU work yet takes the row over, as where files of one GPU each were joined.
    if (lastOwner !== undefined && this.withGpu.has(latest)) return lastOwner;
    const owner = this.withGpu.has(latest) ? this.unlabelled.find((other) => !this.withGpu.has(other)) : latest;
    this.byGpuPid.set(pid, owner ?? latest);
    return owner ?? latest;
  }
}
