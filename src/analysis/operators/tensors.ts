/** An operator's inputs: reading them from a profile, their sizes, and how they are written. */
import { sumOf } from '../../base/collections.ts';
import { formatLarge } from '../../base/format.ts';
import { isTensor, type OperatorInput, type TensorInput } from '../../profile/operator-inputs.ts';

const DEEPEST_LIST = 2;
const SHOWN_TENSORS = 8;
const SHOWN_LIST_ITEMS = 3;

function isSizes(value: unknown): value is number[] {
  return Array.isArray(value) && value.every(Number.isSafeInteger);
}

function checked(value: unknown, depth: number): OperatorInput {
  if (typeof value === 'number' || typeof value === 'boolean') return value;
  if (Array.isArray(value)) return depth > DEEPEST_LIST ? null : value.map((item) => checked(item, depth + 1));
  const { type, shape, strides } = (value ?? {}) as Record<string, unknown>;
  if (!isSizes(shape) || shape.some((size) => size < 0)) return null;
  return {
    type: typeof type === 'string' && /^[a-z]+\d*$/.test(type) ? type : undefined,
    shape,
    strides: isSizes(strides) ? strides : undefined,
  };
}

/** A profile is anyone's to write, so what is no valid input becomes null. */
export function parseInputs(json: string | undefined): OperatorInput[] {
  try {
    const inputs = checked(JSON.parse(json ?? '[]'), 0);
    return Array.isArray(inputs) ? inputs : [];
  } catch {
    return [];
  }
}

/** What the kernels of `cat` and of `_foreach` operators are made for. The former know only the width, which `x` marks. */
const KERNEL_TYPES = new Map([
  ['float', 'f32'],
  ['double', 'f64'],
  ['c10::Half', 'f16'],
  ['c10::BFloat16', 'bf16'],
  ...[1, 2, 4, 8].map((bytes): [string, string] => [String(bytes), `x${8 * bytes}`]),
]);
const KERNEL_TYPE =
  /CatArray\w*<[^<]*OpaqueType<(?:\(unsigned int\))?(\d)|multi_tensor_apply_kernel<.*?(?<!Copy)Functor<([\w:]+)/;
const EXAMINED_LENGTH = 400;

/** A trace gives no types for a list of tensors, but the name of the kernel that works on it does. */
export function withListTypes(inputs: OperatorInput[], kernel = ''): OperatorInput[] {
  const [, width, scalar] = KERNEL_TYPE.exec(kernel.slice(0, EXAMINED_LENGTH)) ?? [];
  const type = KERNEL_TYPES.get(width ?? scalar);
  if (type === undefined) return inputs;
  return inputs.map((input) =>
    Array.isArray(input) ? input.map((item) => (isTensor(item) ? { ...item, type: item.type ?? type } : item)) : input,
  );
}

export function tensorAt(inputs: OperatorInput[], index: number): TensorInput | undefined {
  const input = inputs[index];
  return isTensor(input) ? input : undefined;
}

/** The tensors of an argument, which may be a list. */
export function tensorsIn(input: OperatorInput | undefined): TensorInput[] {
  if (Array.isArray(input)) return input.flatMap(tensorsIn);
  return isTensor(input) ? [input] : [];
}

export function productOf(sizes: number[]): number {
  return sizes.reduce((product, size) => product * size, 1);
}

/** NaN for an unknown type, which makes every sum with it unknown too. An item of f4 is a pair of values. */
export function itemBytes(type: string | undefined): number {
  if (type === 'bool' || type === 'f4') return 1;
  return Number(/\d+$/.exec(type ?? '')?.[0]) / 8;
}

/** The bytes that a tensor occupies. A dimension that is expanded, with a stride of 0, takes no room. */
export function bytesOf(tensor: TensorInput | undefined): number {
  if (!tensor) return 0;
  const { type, shape, strides } = tensor;
  return productOf(shape.filter((size, axis) => size === 0 || strides?.[axis] !== 0)) * itemBytes(type);
}

export function totalBytes(input: OperatorInput | undefined): number {
  return sumOf(tensorsIn(input), bytesOf);
}

/** "bf16[512] [141,512]×2 f32{148 tensors, 86.6M}". A type holds until the next, and a long list gives its elements. */
export function shapesText(inputs: OperatorInput[]): string | undefined {
  const items: { type?: string; text: string; count: number }[] = [];
  const add = (type: string | undefined, text: string): void => {
    const last = items.at(-1);
    if (last && last.type === type && last.text === text) last.count += 1;
    else items.push({ type, text, count: 1 });
  };
  for (const tensors of inputs.map(tensorsIn)) {
    if (tensors.length <= SHOWN_LIST_ITEMS) for (const { type, shape } of tensors) add(type, `[${shape.join()}]`);
    else {
      const elements = formatLarge(sumOf(tensors, ({ shape }) => productOf(shape)));
      add(tensors[0].type, `{${tensors.length} tensors, ${elements}}`);
    }
  }
  const texts = items.slice(0, SHOWN_TENSORS).map(({ type, text, count }, index) => {
    const lead = type === items[index - 1]?.type ? '' : (type ?? '?');
    return lead + text + (count > 1 ? `×${count}` : '');
  });
  return [...texts, ...(items.length > SHOWN_TENSORS ? ['…'] : [])].join(' ') || undefined;
}
