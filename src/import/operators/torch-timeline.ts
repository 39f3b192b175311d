/**
 * Ties each API call of a PyTorch process to the operator and the module around it, once the whole file has been read.
 *
 *   main thread      [ Linear_3  [ aten::linear [ aten::addmm, sequence 7  (launch) ] ] ]
 *   autograd's                                        [ AddmmBackward0, sequence 7  [ aten::mm  (launch) ] ]
 *
 * A first walk over each thread finds the modules' callers, and the module of each sequence number. Operators that make
 * no autograd node show the next one's number, so the last with a number is its owner. A second walk gives each call its
 * row. Each thread counts its own sequence numbers, and a node names its forward thread by an id that no other event has.
 * That thread is the one where most nodes find an operator of their own name.
 */
import { getOrCreate, Tally } from '../../base/collections.ts';
import type { Trace } from '../trace.ts';
import { type ModuleInstance, ModulePaths } from './module-paths.ts';
import { OperatorRows } from './operator-rows.ts';
import { NO_SEQUENCE, ThreadSpans } from './thread-spans.ts';

/** What the spans with one label are. */
export interface Label {
  kind: 'operator' | 'node' | 'module';
  name: string;
  /** The `inputs` column. Most operators launch nothing, so it is made only when it is needed. */
  inputs?: () => string | undefined;
  /** For a node of autograd. */
  forwardThread?: number;
}

interface Forward {
  label: number;
  module?: ModuleInstance;
}

/** Where a thread is. */
interface Place {
  label?: number;
  invocation: number;
  outermost?: string;
  module?: ModuleInstance;
  isBackward: boolean;
}

export const NODE_PREFIX = 'autograd::engine::evaluate_function: ';
/** The threads that are tried for each forward thread's id. */
const MOST_FORWARD_THREADS = 16;

/** "AddmmBackward0" and "aten::addmm" have the same stem. */
function stemOf(name: string): string {
  return name.replace(/^.*(::|: )|Backward\d*$|_/g, '').toLowerCase();
}

export class TorchProcess {
  private readonly threads = new Map<number | undefined, ThreadSpans>();
  private readonly modules = new ModulePaths();
  /** For each forward thread's id, its operators by sequence number. */
  private readonly forwards = new Map<number | undefined, Map<number, Forward> | undefined>();

  constructor(private readonly labels: Label[]) {}

  thread(id: number | undefined): ThreadSpans {
    return getOrCreate(this.threads, id, () => new ThreadSpans());
  }

  async write(trace: Trace, process: number): Promise<void> {
    const threads = [...this.threads.values()].filter(({ spanCount }) => spanCount > 0);
    if (this.labels.some(({ kind }) => kind === 'module')) this.findModules(threads);
    const rows = new OperatorRows(trace, process);
    let firstInvocation = 0;
    for (const thread of threads.filter(({ hasCalls }) => hasCalls)) {
      for (const _ of this.tieCalls(thread, rows, firstInvocation)) await trace.pause();
      firstInvocation += thread.spanCount;
    }
  }

  private findModules(threads: ThreadSpans[]): void {
    const nodes: { label: number; sequence: number }[] = [];
    const byThread = threads.map((thread) => {
      const forwards = new Map<number, Forward>();
      thread.visitSpans<ModuleInstance | undefined>({
        outside: undefined,
        enter: (module, label, sequence) => {
          const { kind, name } = this.labels[label];
          if (kind === 'module') return this.modules.called(name, module);
          if (sequence !== NO_SEQUENCE && kind === 'node') nodes.push({ label, sequence });
          else if (sequence !== NO_SEQUENCE) forwards.set(sequence, { label, module });
          return kind === 'node' ? undefined : module;
        },
      });
      return forwards;
    });
    this.modules.finish();
    const candidates = byThread.sort((a, b) => b.size - a.size).slice(0, MOST_FORWARD_THREADS);
    const stems = this.labels.map(({ name }) => stemOf(name));
    const votes = new Map<number | undefined, Tally<Map<number, Forward>>>();
    for (const { label, sequence } of nodes)
      for (const forwards of candidates)
        if (stems[forwards.get(sequence)?.label ?? -1] === stems[label])
          getOrCreate(votes, this.labels[label].forwardThread, () => new Tally()).add(forwards, 1);
    for (const [id, tally] of votes) this.forwards.set(id, tally.largest());
  }

  private tieCalls(thread: ThreadSpans, rows: OperatorRows, firstInvocation: number): Generator<void> {
    const { labels } = this;
    const outside: Place = { invocation: 0, isBackward: false };
    const ids = new Map<ModuleInstance | undefined, Map<string | undefined, Map<number, number>>>();
    /** The latest node. What autograd does around nodes, such as adding up gradients, goes to its module. */
    let lastNode: Place | undefined;
    /** Before PyTorch 1.10 no span held that work. It is then all that a thread does, if it began with a node. */
    let isAutogradThread: boolean | undefined;
    let lastCorrelation: number | undefined;

    const enter = (around: Place, label: number, sequence: number, rank: number): Place => {
      const { kind, name, forwardThread } = labels[label];
      const invocation = firstInvocation + rank;
      isAutogradThread ??= kind === 'node' && !name.startsWith(NODE_PREFIX);
      if (kind === 'node') {
        const module =
          sequence === NO_SEQUENCE ? lastNode?.module : this.forwards.get(forwardThread)?.get(sequence)?.module;
        lastNode = { label, invocation, outermost: name.replace(NODE_PREFIX, ''), module, isBackward: true };
        return lastNode;
      }
      const parent = around === outside && isAutogradThread && lastNode ? lastNode : around;
      const { module, isBackward } = parent;
      if (kind === 'module')
        return { invocation, outermost: parent.outermost, module: this.modules.called(name), isBackward };
      const outermost = parent.outermost ?? (name.startsWith('aten::') ? name : undefined);
      return { label, invocation, outermost, module, isBackward };
    };

    const call = (place: Place, correlation: number): void => {
      // A runtime call and the driver call inside it may share an id.
      if (place === outside || correlation === lastCorrelation) return;
      lastCorrelation = correlation;
      const { label = -1, outermost, module, isBackward } = place;
      const ofModule = getOrCreate(ids, module, () => new Map());
      const byLabel = getOrCreate(ofModule, outermost, () => new Map());
      const operator = getOrCreate(byLabel, 2 * label + Number(isBackward), () =>
        rows.idOf({
          name: labels[label]?.name,
          inputs: labels[label]?.inputs?.(),
          outermost,
          module: module?.path,
          module_class: module?.className,
          is_backward: isBackward,
        }),
      );
      rows.addCall(correlation, operator, place.invocation);
    };
    return thread.walk({ outside, enter, call });
  }
}
