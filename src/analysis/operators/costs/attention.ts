/**
 * Fused attention. For each pair of a query and a key that the mask leaves, the forward pass makes two products: the
 * score, and its share of the value. The backward pass makes the score again, and four gradients.
 */
import type { OperatorInput } from '../../../profile/operator-inputs.ts';
import { bytesOf, itemBytes, tensorAt } from '../tensors.ts';
import type { CostModel } from './cost.ts';

/** A causal mask's diagonal starts at the first query and key, or ends at the last. */
type Mask = 'none' | 'from-first' | 'to-last';

interface Arguments {
  /** The position of the query, which the key and the value follow. Only a backward pass has anything before it. */
  query: 0 | 1;
  /** The axis of the heads: [batch, heads, sequence, size] or [batch, sequence, heads, size]. */
  headAxis: 1 | 2;
  /** Undefined where the trace has no values of arguments. */
  maskOf: (inputs: OperatorInput[]) => Mask | undefined;
  /** The positions of arguments that leave out further pairs, by amounts that only the data tell. */
  lengths?: number[];
  windows?: number[];
}

function causalAt(position: number, mask: Mask): Arguments['maskOf'] {
  return (inputs) => {
    if (typeof inputs[position] !== 'boolean') return undefined;
    return inputs[position] ? mask : 'none';
  };
}

/** `custom_mask_type` has moved between releases, and has always come just before the first boolean. */
function customMask(inputs: OperatorInput[]): Mask | undefined {
  const type = inputs[inputs.findIndex((input) => typeof input === 'boolean') - 1];
  return typeof type === 'number' ? (['none', 'from-first', 'to-last'] as const)[type] : undefined;
}

function pairsOf(queries: number, keys: number, mask: Mask): number {
  if (mask === 'none') return queries * keys;
  const side = Math.min(queries, keys);
  const triangle = (side * (side + 1)) / 2;
  return triangle + side * (mask === 'from-first' ? queries - side : keys - side);
}

function attention({ query: first, headAxis, maskOf, lengths = [], windows = [] }: Arguments): CostModel {
  return (inputs) => {
    const [query, key, value] = [0, 1, 2].map((offset) => tensorAt(inputs, first + offset));
    if (query?.shape.length !== 4 || key?.shape.length !== 4 || value?.shape.length !== 4) return undefined;
    const hasLengths = lengths.some((position) => tensorAt(inputs, position)?.shape.some((size) => size > 1));
    const hasWindow = windows.some((position) => typeof inputs[position] === 'number' && inputs[position] > 0);
    if (hasLengths || hasWindow) return undefined;
    const sequenceAxis = 3 - headAxis;
    // With grouped queries, the keys have fewer heads and the work is that of the queries' heads.
    const heads = query.shape[0] * query.shape[headAxis];
    const queries = query.shape[sequenceAxis];
    const mask = maskOf(inputs);
    const pairs = mask ? heads * pairsOf(queries, key.shape[sequenceAxis], mask) : NaN;
    const keySize = query.shape[3];
    const valueSize = value.shape[3];
    const bytes = bytesOf(query) + bytesOf(key) + bytesOf(value) + heads * queries * valueSize * itemBytes(query.type);
    if (first === 0) return { flops: 2 * pairs * (keySize + valueSize), bytes, type: query.type };
    return { flops: 2 * pairs * (3 * keySize + 2 * valueSize), bytes: 2 * bytes, type: query.type };
  };
}

export const ATTENTION_COSTS: Record<string, CostModel> = {
  _flash_attention_forward: attention({
    query: 0,
    headAxis: 2,
    maskOf: causalAt(8, 'to-last'),
    lengths: [3, 13],
    windows: [11, 12],
  }),
  _flash_attention_backward: attention({
    query: 1,
    headAxis: 2,
    maskOf: causalAt(11, 'to-last'),
    lengths: [6],
    windows: [15, 16],
  }),
  _efficient_attention_forward: attention({ query: 0, headAxis: 2, maskOf: customMask, lengths: [4], windows: [13] }),
  _efficient_attention_backward: attention({ query: 1, headAxis: 2, maskOf: customMask, lengths: [6], windows: [18] }),
  _cudnn_attention_forward: attention({ query: 0, headAxis: 1, maskOf: causalAt(10, 'from-first'), lengths: [4] }),
  _cudnn_attention_backward: attention({ query: 1, headAxis: 1, maskOf: causalAt(14, 'from-first'), lengths: [9] }),
  // In some releases these launch the kernels themselves.
  _scaled_dot_product_flash_attention: attention({ query: 0, headAxis: 1, maskOf: causalAt(4, 'to-last') }),
  _scaled_dot_product_flash_attention_backward: attention({ query: 1, headAxis: 1, maskOf: causalAt(11, 'to-last') }),
  _scaled_dot_product_efficient_attention: attention({ query: 0, headAxis: 1, maskOf: causalAt(6, 'from-first') }),
  _scaled_dot_product_efficient_attention_backward: attention({
    query: 1,
    headAxis: 1,
    maskOf: causalAt(11, 'from-first'),
  }),
  _scaled_dot_product_cudnn_attention: attention({ query: 0, headAxis: 1, maskOf: causalAt(6, 'from-first') }),
  _scaled_dot_product_cudnn_attention_backward: attention({
    query: 1,
    headAxis: 1,
    maskOf: causalAt(14, 'from-first'),
  }),
  'flash_attn::_flash_attn_forward': attention({
    query: 0,
    headAxis: 2,
    maskOf: causalAt(5, 'to-last'),
    windows: [6, 7],
  }),
  'flash_attn::_flash_attn_backward': attention({
    query: 1,
    headAxis: 2,
    maskOf: causalAt(11, 'to-last'),
    windows: [12, 13],
  }),
};
