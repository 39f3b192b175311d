/**
 * The operators of a program that ran under PyTorch's `emit_nvtx`. It opens a range for each, which with
 * `record_shapes=True` has the sizes of the inputs, and never their types:
 *
 *   aten::addmm, seq = 7, op_id = 12, sizes = [[512], [141, 512], [512, 512], [], []], input_op_ids = …
 */
import { type HostEvent, TorchOperators } from '../operators/torch-operators.ts';
import type { Trace } from '../trace.ts';

const OPERATOR = /^(.{1,500}?), (?:seq|op_id|sizes) = /;
const SIZES = /, sizes = (\[[[\]\d, ]*\])/;
/** No range says that it is a node of autograd, but their names do. */
const NODE = /Backward\d*$/;

function sizesIn(text: string): unknown {
  try {
    return JSON.parse(SIZES.exec(text)?.[1] ?? 'null');
  } catch {
    return undefined;
  }
}

export class TorchRanges {
  /** Made by the first range that is an operator's, so that other programs' calls are not kept. */
  operators?: TorchOperators;

  constructor(private readonly trace: Trace) {}

  add(range: HostEvent, text: string): void {
    const name = OPERATOR.exec(text)?.[1];
    // Annotations get the same numbers, and are no operators.
    if (name === undefined || !(name.includes('::') || NODE.test(name))) return;
    this.operators ??= new TorchOperators(this.trace);
    this.operators.addOperator(range, name, { dims: sizesIn(text), forwardThread: NODE.test(name) ? 1 : undefined });
  }
}
