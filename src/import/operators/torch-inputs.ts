/** Turns what PyTorch's profiler says of an operator's arguments into the `inputs` column. */
import type { OperatorInput, TensorInput } from '../../profile/operator-inputs.ts';

/** The C++ names of the types, as GCC, Clang and MSVC write them. */
const TYPES = new Map<unknown, string>([
  ['double', 'f64'],
  ['float', 'f32'],
  ['c10::Half', 'f16'],
  ['c10::BFloat16', 'bf16'],
  ['long int', 'i64'],
  ['long', 'i64'],
  ['long long', 'i64'],
  ['__int64', 'i64'],
  ['int', 'i32'],
  ['short int', 'i16'],
  ['short', 'i16'],
  ['signed char', 'i8'],
  ['long unsigned int', 'u64'],
  ['unsigned long', 'u64'],
  ['unsigned int', 'u32'],
  ['short unsigned int', 'u16'],
  ['unsigned short', 'u16'],
  ['unsigned char', 'u8'],
  ['bool', 'bool'],
  ['c10::complex<c10::Half>', 'c32'],
  ['c10::complex<float>', 'c64'],
  ['c10::complex<double>', 'c128'],
]);

function typeNamed(name: unknown): string | undefined {
  if (typeof name !== 'string') return undefined;
  const bits = /^c10::Float([48])_/.exec(name)?.[1];
  return bits ? `f${bits}` : TYPES.get(name.replace(/^struct /, ''));
}

function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

function sizesIn(value: unknown): number[] | undefined {
  return Array.isArray(value) && value.every(Number.isSafeInteger) ? value : undefined;
}

function tensorOf(type: string | undefined, shape: number[], strides: unknown): TensorInput {
  return { type, shape, strides: listOf(strides).length === shape.length ? sizesIn(strides) : undefined };
}

function scalarIn(text: string): number | boolean | null {
  if (text === 'True' || text === 'False') return text === 'True';
  return /^-?\d{1,15}$/.test(text) ? Number(text) : null;
}

/** Values are written as Python would: "1", "0.", "True" or "[1, 1]". */
function valueIn(text: unknown): OperatorInput {
  if (typeof text !== 'string') return null;
  if (text === '[]') return [];
  return text.startsWith('[') ? text.slice(1, -1).split(', ').map(scalarIn) : scalarIn(text);
}

/** The four lists have an item for each argument. Older releases have only the first, or the first two. */
export function inputsJson([dims, types, strides, values]: unknown[]): string {
  const inputs = listOf(dims).map((sizes, index): OperatorInput => {
    const type = typeNamed(listOf(types)[index]);
    const ownStrides = listOf(strides)[index];
    const shape = sizesIn(sizes);
    if (shape && (type || shape.length > 0)) return tensorOf(type, shape, ownStrides);
    if (shape) return valueIn(listOf(values)[index]);
    // A list of tensors does not give their types.
    return listOf(sizes).map((item, position) => {
      const itemShape = sizesIn(item);
      return itemShape ? tensorOf(undefined, itemShape, listOf(ownStrides)[position]) : null;
    });
  });
  return JSON.stringify(inputs);
}
