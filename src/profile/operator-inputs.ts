/** The `inputs` column of the `operators` table: a JSON array with an item for each of the operator's arguments. */

export interface TensorInput {
  /** f64, f32, f16, bf16, f8, f4, i64, i32, i16, i8, u64, u32, u16, u8, bool, c32, c64 or c128. Absent for any other. */
  type?: string;
  shape: number[];
  /** In elements. */
  strides?: number[];
}

/**
 * A tensor, an integer, a boolean or a list. Anything else is null, and so are floating-point numbers: a learning rate
 * would make each step's operators new ones.
 */
export type OperatorInput = TensorInput | number | boolean | null | OperatorInput[];

export function isTensor(input: OperatorInput | undefined): input is TensorInput {
  return typeof input === 'object' && input !== null && !Array.isArray(input) && Array.isArray(input.shape);
}
