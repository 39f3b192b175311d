/** Ties the GPU work of an XLA trace to operators. Each event names its own, so nothing waits for the end of the file. */
import { getOrCreate } from '../../base/collections.ts';
import type { Row } from '../../profile/tables.ts';
import { xlaOperator } from '../../profile/xla-names.ts';
import { OperatorRows } from '../operators/operator-rows.ts';
import type { Trace } from '../trace.ts';
import { textIn } from './dialect.ts';
import type { EventArguments } from './trace-event.ts';

interface Instruction {
  operator?: number;
  /** Stands for the call that put its work into a graph. No real call has a negative id. */
  captureCorrelation: number;
  isInGraph?: boolean;
}

/** The work that a stream has been running for one instruction. */
interface Run {
  instruction: Instruction;
  invocation: number;
  kernels: Set<string>;
}

/** The launches that are remembered, to tell a graph's, whose work shares one id. */
const RECENT_LAUNCHES = 2 ** 16;

export class XlaOperators {
  private readonly instructions = new Map<string, Instruction>();
  private readonly runs = new Map<string, Run>();
  private readonly launches = new Map<number, Instruction | undefined>();
  private rows?: OperatorRows;
  private invocations = 0;

  constructor(private readonly trace: Trace) {}

  /** It sets `capture_correlation` where the work's own id already belongs to another instruction. */
  tie(work: Row<'fills'>, name: string, args: EventArguments): void {
    const { process = 0, correlation } = work;
    const hlo = textIn(args.hlo_op);
    const stack = textIn(args.name) || textIn(args.tf_op).replace(/^XlaModule:?$/, '');
    if (correlation === undefined || !(hlo || stack)) return;
    this.rows ??= new OperatorRows(this.trace, process);
    const { rows, instructions, launches } = this;
    const instruction = getOrCreate(instructions, `${textIn(args.hlo_module)} ${hlo} ${stack}`, () => {
      const description = xlaOperator(hlo, stack);
      return { operator: description && rows.idOf(description), captureCorrelation: -1 - instructions.size };
    });
    if (instruction.operator === undefined) return;
    const first = launches.get(correlation);
    if (!first) {
      if (launches.size >= RECENT_LAUNCHES)
        for (const old of [...launches.keys()].slice(0, RECENT_LAUNCHES / 2)) launches.delete(old);
      launches.set(correlation, instruction);
      rows.addCall(correlation, instruction.operator, this.invocationOf(work, instruction, name));
    } else if (first !== instruction) {
      work.capture_correlation = instruction.captureCorrelation;
      if (!instruction.isInGraph)
        rows.addCall(instruction.captureCorrelation, instruction.operator, this.invocations++);
      instruction.isInGraph = true;
    }
  }

  /** An instruction's kernels follow each other on a stream. One that comes again starts its next execution. */
  private invocationOf({ device, stream }: Row<'fills'>, instruction: Instruction, kernel: string): number {
    const key = `${device} ${stream}`;
    let run = this.runs.get(key);
    if (run?.instruction !== instruction || run.kernels.has(kernel)) {
      run = { instruction, invocation: this.invocations++, kernels: new Set() };
      this.runs.set(key, run);
    }
    run.kernels.add(kernel);
    return run.invocation;
  }
}
