/** Keeps what the tables of operators need of PyTorch's events in a file, and writes them at its end. */
import { getOrCreate, once } from '../../base/collections.ts';
import type { Interval, Trace } from '../trace.ts';
import { NO_SEQUENCE, type ThreadSpans } from './thread-spans.ts';
import { inputsJson } from './torch-inputs.ts';
import { type Label, NODE_PREFIX, TorchProcess } from './torch-timeline.ts';

/** A row of the `ranges`, `host_calls` or `calls` table. */
export type HostEvent = Interval & { process?: number; thread?: number; correlation?: number };

/** What a file says of one execution of an operator. The four lists are as it has them, and unchecked. */
export interface OperatorDetails {
  dims?: unknown;
  types?: unknown;
  strides?: unknown;
  values?: unknown;
  sequence?: number;
  /** Only a node of autograd has one. */
  forwardThread?: number;
}

const MODULE_PREFIX = 'nn.Module: ';
/** Most of a trace's operators are these, which launch nothing themselves. Their shapes are not worth keeping. */
const LAUNCHES_NOTHING =
  /^aten::(as_strided|view|_unsafe_view|reshape|_reshape_alias|empty(_like|_strided)?|t|transpose|permute|slice|select|narrow|expand|(un)?squeeze|detach|resize_|to|_to_copy|linear|matmul|contiguous|clone|result_type)$/;
/** Older releases give annotations, such as "ProfilerStep#3" and "Optimizer.step#SGD.step", as operators. */
const ANNOTATION = /#/;
/** The text of all different shapes. Real traces have a few megabytes. */
const MOST_INPUT_CHARACTERS = 64 * 2 ** 20;

interface NamedLabels {
  isAnnotation: boolean;
  isNode: boolean;
  needsInputs: boolean;
  /** By the text of the inputs, or for a node by its forward thread. */
  labels: Map<string | number | undefined, number>;
}

/** Undefined for lists that are nested too deeply to be written. */
function argumentsText({ dims, types, strides, values }: OperatorDetails): string | undefined {
  if (!Array.isArray(dims)) return undefined;
  try {
    return JSON.stringify([dims, types, strides, values]);
  } catch {
    return undefined;
  }
}

export class TorchOperators {
  private readonly labels: Label[] = [];
  private readonly byName = new Map<string, NamedLabels>();
  private readonly moduleLabels = new Map<string, number>();
  private readonly processes = new Map<number, TorchProcess>();
  private inputCharacters = 0;
  /** Nearly every event is of the same thread as the one before. */
  private latest?: { process: number; thread?: number; spans: ThreadSpans };

  constructor(private readonly trace: Trace) {}

  addOperator(event: HostEvent, name: string, details: OperatorDetails): void {
    const named = getOrCreate(this.byName, name, () => ({
      isAnnotation: ANNOTATION.test(name),
      isNode: name.startsWith(NODE_PREFIX) || name === 'torch::autograd::AccumulateGrad',
      needsInputs: !LAUNCHES_NOTHING.test(name),
      labels: new Map(),
    }));
    if (named.isAnnotation) return;
    const { forwardThread, sequence = NO_SEQUENCE } = details;
    const label =
      named.isNode || forwardThread
        ? getOrCreate(named.labels, forwardThread ?? 0, () => this.addLabel({ kind: 'node', name, forwardThread }))
        : this.operatorLabel(name, named, named.needsInputs ? argumentsText(details) : undefined);
    this.addSpan(event, label, sequence);
  }

  /** Of all Python frames, only the calls of modules matter. */
  addFrame(event: HostEvent, name: string): void {
    if (!name.startsWith(MODULE_PREFIX)) return;
    const label = getOrCreate(this.moduleLabels, name, () =>
      this.addLabel({ kind: 'module', name: name.slice(MODULE_PREFIX.length) }),
    );
    this.addSpan(event, label, NO_SEQUENCE);
  }

  addCall(event: HostEvent): void {
    const { start_ns, duration_ns = 0, correlation } = event;
    if (start_ns !== undefined && correlation !== undefined)
      this.threadOf(event).addCall(start_ns, duration_ns, correlation);
  }

  async write(): Promise<void> {
    for (const [process, timeline] of this.processes) await timeline.write(this.trace, process);
  }

  private operatorLabel(name: string, named: NamedLabels, text: string | undefined): number {
    const known = named.labels.get(text);
    if (known !== undefined) return known;
    if (text !== undefined && this.inputCharacters > MOST_INPUT_CHARACTERS) {
      this.trace.leaveOut("operators' shapes, of which there are too many different ones");
      return this.operatorLabel(name, named, undefined);
    }
    this.inputCharacters += text?.length ?? 0;
    const inputs = text === undefined ? undefined : once(() => inputsJson(JSON.parse(text)));
    const label = this.addLabel({ kind: 'operator', name, inputs });
    named.labels.set(text, label);
    return label;
  }

  private addLabel(label: Label): number {
    return this.labels.push(label) - 1;
  }

  private addSpan(event: HostEvent, label: number, sequence: number): void {
    const { start_ns, duration_ns = 0 } = event;
    if (start_ns !== undefined) this.threadOf(event).addSpan(start_ns, duration_ns, label, sequence);
  }

  private threadOf({ process = 0, thread }: HostEvent): ThreadSpans {
    if (this.latest?.process !== process || this.latest.thread !== thread) {
      const spans = getOrCreate(this.processes, process, () => new TorchProcess(this.labels)).thread(thread);
      this.latest = { process, thread, spans };
    }
    return this.latest.spans;
  }
}
