/** What the arguments of a PyTorch trace's events say of a collective. */

import type { Row } from '../../profile/tables.ts';
import { numberIn, textIn } from './dialect.ts';
import type { EventArguments } from './trace-event.ts';

export type Collective = Row<'collectives'>;

/** PyTorch names a type as its enum does in a collective's arguments, and as C++ does among an operator's inputs. */
const DATA_TYPES: [spelling: RegExp, type: string, bytes: number][] = [
  [/^float$/i, 'float32', 4],
  [/^double$/i, 'float64', 8],
  [/^(c10::)?Half$/, 'float16', 2],
  [/^(c10::)?BFloat16$/, 'bfloat16', 2],
  [/^(c10::)?Float8_e4m3/, 'float8e4m3', 1],
  [/^(c10::)?Float8_e5m2/, 'float8e5m2', 1],
  [/^long( int| long)?$/i, 'int64', 8],
  [/^int$/i, 'int32', 4],
  [/^short( int)?$/i, 'int16', 2],
  [/^(Char|signed char)$/, 'int8', 1],
  [/^(Byte|unsigned char)$/, 'uint8', 1],
  [/^bool$/i, 'bool', 1],
];

function dataTypeOf(name: unknown): { type?: string; bytes: number } {
  const [, type, bytes = NaN] = DATA_TYPES.find(([spelling]) => spelling.test(textIn(name))) ?? [];
  return { type, bytes };
}

/** Some versions let a count overflow. */
function amountIn(value: unknown): number {
  const amount = numberIn(value) ?? NaN;
  return amount >= 0 ? amount : NaN;
}

/** From the arguments that newer versions give `record_param_comms`, and repeat on its kernel. */
export function describedCollective(operation: string, args: EventArguments): Collective {
  const { type, bytes } = dataTypeOf(args.dtype);
  const inputBytes = amountIn(args['In msg nelems'] ?? args['In msg size']) * bytes;
  const outputBytes = amountIn(args['Out msg nelems'] ?? args['Out msg size']) * bytes;
  return {
    operation,
    input_bytes: operation === 'recv' ? undefined : inputBytes,
    output_bytes: operation === 'send' ? undefined : outputBytes,
    data_type: type,
    communicator: textIn(args['Process Group Name'] ?? args['Process Group ID']) || undefined,
    ranks: amountIn(args['Group size']) || undefined,
    peer: amountIn(args['Dst Rank'] ?? args['Src Rank']),
    sequence: amountIn(args.Seq),
  };
}

function tensorsIn(args: EventArguments): { type?: string; bytes: number }[] {
  const shapes = args['Input Dims'] ?? args['Input dims'];
  const types = args['Input type'];
  if (!Array.isArray(shapes) || !Array.isArray(types)) return [];
  return shapes.flatMap((shape, index) => {
    const { type, bytes } = dataTypeOf(types[index]);
    if (!type || !Array.isArray(shape)) return [];
    return { type, bytes: shape.reduce((product: number, length) => product * amountIn(length), bytes) };
  });
}

/** From the inputs of an annotation or operator, which only a trace with `record_shapes` has. The first `count` are sent. */
export function collectiveOfInputs(operation: string, args: EventArguments, count = Infinity): Collective {
  const tensors = tensorsIn(args).slice(0, count);
  // The inputs of these are not what they move, or not on every rank.
  if (tensors.length === 0 || operation === 'gather' || operation === 'scatter') return { operation };
  const bytes = tensors.reduce((sum, tensor) => sum + tensor.bytes, 0);
  return { operation, data_type: tensors[0].type, [operation === 'recv' ? 'output_bytes' : 'input_bytes']: bytes };
}
