/** Operators that pass once over their tensors, so that only their bytes matter. The outputs are inferred from the inputs. */
import { maxBy, sumOf } from '../../../base/collections.ts';
import type { TensorInput } from '../../../profile/operator-inputs.ts';
import { bytesOf, itemBytes, productOf, tensorAt, tensorsIn, totalBytes } from '../tensors.ts';
import { type CostModel, sharedBy } from './cost.ts';

function broadcastElements(tensors: TensorInput[]): number {
  const sizes: number[] = [];
  for (const { shape } of tensors)
    for (const [axis, size] of shape.toReversed().entries()) if ((sizes[axis] ?? 1) === 1) sizes[axis] = size;
  return productOf(sizes);
}

/** A floating-point type wins over an integer one, and then the wider. */
function promotedBytes(tensors: TensorInput[]): number {
  const winner = maxBy(tensors, ({ type = '' }) => itemBytes(type) + (/^(b?f|c)\d/.test(type) ? 100 : 0));
  return itemBytes(winner?.type);
}

/** A tensor after the `operands` is the `out` argument, and is not read. A tensor of no dimensions is a scalar. */
function elementwise(operands: number, resultBytes?: number): CostModel {
  return (inputs) => {
    const tensors = tensorsIn(inputs.slice(0, operands)).filter(({ shape }) => shape.length > 0);
    if (tensors.length === 0) return undefined;
    return { bytes: totalBytes(tensors) + broadcastElements(tensors) * (resultBytes ?? promotedBytes(tensors)) };
  };
}

/** `counts` says how often each of the first arguments, or a result of its size, is read or written. */
function passes(...counts: number[]): CostModel {
  return (inputs) => ({ bytes: sumOf(counts.entries(), ([index, count]) => count * totalBytes(inputs[index])) });
}

/** The result is the input with some axes summed up. Where those are not known, it is taken to be small. */
const reduction: CostModel = (inputs) => {
  const input = tensorAt(inputs, 0);
  if (!input) return undefined;
  const axes = [inputs[1]].flat().filter((axis) => typeof axis === 'number');
  const kept = input.shape.filter((_, axis) => !axes.includes(axis) && !axes.includes(axis - input.shape.length));
  return { bytes: bytesOf(input) + (axes.length > 0 ? productOf(kept) * itemBytes(input.type) : 0) };
};

/** Rows of a table are read and written, one for each index. */
const selection: CostModel = (inputs) => {
  const source = tensorAt(inputs, 0);
  const indices = tensorAt(inputs, 2);
  const axis = inputs[1];
  if (!source || !indices || typeof axis !== 'number') return undefined;
  const rowBytes = bytesOf(source) / (source.shape.at(axis) ?? NaN);
  return { bytes: bytesOf(indices) + 2 * productOf(indices.shape) * rowBytes };
};

/** There is about one result for each stride, which is the window unless it is given. Each has an index of 64 bits. */
const maxPooling: CostModel = (inputs) => {
  const input = tensorAt(inputs, 0);
  const strides = [inputs[2], inputs[1]].find((list) => Array.isArray(list) && list.length > 0);
  if (!input || !Array.isArray(strides)) return undefined;
  const results = productOf(input.shape) / (Number(strides[0]) * Number(strides.at(-1)));
  return { bytes: bytesOf(input) + results * (itemBytes(input.type) + itemBytes('i64')) };
};

export const ELEMENTWISE_COSTS: Record<string, CostModel> = {
  ...sharedBy(
    `abs neg exp exp2 expm1 log log2 log1p sqrt rsqrt reciprocal sin cos tanh erf sigmoid relu gelu silu mish elu softplus
    leaky_relu hardtanh hardswish hardsigmoid clamp clamp_min clamp_max threshold floor ceil round sign sgn bitwise_not
    nan_to_num`,
    elementwise(1),
  ),
  ...sharedBy(
    `add sub rsub mul div pow remainder floor_divide maximum minimum bitwise_and bitwise_or bitwise_xor masked_fill
    threshold_backward gelu_backward silu_backward sigmoid_backward tanh_backward leaky_relu_backward hardtanh_backward
    hardswish_backward hardsigmoid_backward native_dropout_backward`,
    elementwise(2),
  ),
  ...sharedBy('eq ne lt le gt ge logical_and logical_or', elementwise(2, 1)),
  ...sharedBy('where addcmul addcdiv lerp', elementwise(3)),
  ...sharedBy('fill zero normal uniform bernoulli exponential', passes(1)),
  native_dropout: (inputs) => ({ bytes: 2 * totalBytes(inputs[0]) + productOf(tensorAt(inputs, 0)?.shape ?? [0]) }),
};

export const COPY_COSTS: Record<string, CostModel> = {
  copy: passes(1, 1),
  ...sharedBy('cat _cat', passes(2)),
};

export const INDEXING_COSTS: Record<string, CostModel> = { index_select: selection };

export const NORMALISATION_COSTS: Record<string, CostModel> = {
  ...sharedBy(
    `native_layer_norm native_group_norm _fused_rms_norm native_batch_norm _native_batch_norm_legit cudnn_batch_norm
    miopen_batch_norm _softmax _log_softmax`,
    passes(2),
  ),
  ...sharedBy(
    `native_layer_norm_backward native_group_norm_backward _fused_rms_norm_backward native_batch_norm_backward
    cudnn_batch_norm_backward miopen_batch_norm_backward _softmax_backward_data _log_softmax_backward_data`,
    passes(2, 1),
  ),
};

export const REDUCTION_COSTS: Record<string, CostModel> = {
  ...sharedBy('sum mean prod amax amin argmax argmin any all var std var_mean', reduction),
  ...sharedBy('max min norm linalg_vector_norm', passes(1)),
  cumsum: passes(2),
  max_pool2d_with_indices: maxPooling,
  max_pool2d_with_indices_backward: (inputs) => ({ bytes: totalBytes(inputs) }),
};

export const FOREACH_COSTS: Record<string, CostModel> = {
  ...sharedBy('_foreach_zero _foreach_norm _foreach_max', passes(1)),
  _foreach_copy: passes(1, 1),
  // The parameters and their moments are read and written, and the gradients are read.
  ...sharedBy('_fused_adam _fused_adamw', passes(2, 1, 2, 2, 2)),
  _fused_sgd: passes(2, 1, 2),
};

/** Any other `_foreach` operator reads its lists, and writes one like the first. */
export const foreachCost = passes(2, 1, 1);

/** A kernel that torch.compile generated has its outputs among its arguments. */
export const generatedCost: CostModel = (inputs) => ({ bytes: totalBytes(inputs) });
