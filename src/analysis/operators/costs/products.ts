/** Matrix products. */
import type { TensorInput } from '../../../profile/operator-inputs.ts';
import { bytesOf, itemBytes, productOf, tensorAt } from '../tensors.ts';
import type { ProductSize } from '../types.ts';
import { type CostModel, sharedBy } from './cost.ts';

interface Arguments {
  /** The positions of the left factor, which the right one follows, and of what is added. */
  left: number;
  addend?: number;
  /** Given where the result has another type than the factors. */
  resultBytes?: number;
  sumsBatches?: boolean;
}

function sizeOf({ shape: left, type }: TensorInput, { shape: right }: TensorInput): ProductSize | undefined {
  const k = left.at(-1);
  if (k === undefined || k !== (right.at(-2) ?? right[0])) return undefined;
  return {
    m: left.at(-2) ?? 1,
    n: right.length > 1 ? right[right.length - 1] : 1,
    k: type === 'f4' ? 2 * k : k,
    batch: productOf(left.slice(0, -2)),
  };
}

function product(positions: Arguments): CostModel {
  return (inputs) => {
    const left = tensorAt(inputs, positions.left);
    const right = tensorAt(inputs, positions.left + 1);
    const size = left && right && sizeOf(left, right);
    if (!size) return undefined;
    const { m, n, k, batch } = size;
    const { addend: addendAt = -1, resultBytes = itemBytes(left.type), sumsBatches } = positions;
    // With a beta of 0, which follows the factors, the addend is not read.
    const addend = addendAt === 0 && inputs[3] === 0 ? undefined : tensorAt(inputs, addendAt);
    const results = m * n * (sumsBatches ? 1 : batch);
    // A complex multiply-add is four real ones.
    const flopsEach = left.type?.startsWith('c') ? 8 : 2;
    return {
      flops: flopsEach * batch * m * n * k + (addend ? results : 0),
      bytes: bytesOf(left) + bytesOf(right) + bytesOf(addend) + results * resultBytes,
      type: left.type,
      product: size,
    };
  };
}

export const PRODUCT_COSTS: Record<string, CostModel> = {
  ...sharedBy('mm bmm mv dot vdot', product({ left: 0 })),
  ...sharedBy('addmm baddbmm addmv _addmm_activation', product({ left: 1, addend: 0 })),
  addbmm: product({ left: 1, addend: 0, sumsBatches: true }),
  _int_mm: product({ left: 0, resultBytes: 4 }),
  // The result's type is not among the tensors. It is nearly always a half.
  ...sharedBy('_scaled_mm _scaled_mm_v2', product({ left: 0, resultBytes: 2 })),
};
