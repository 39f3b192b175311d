/** What one call of an operator has to do, as its inputs tell. */
import type { OperatorInput } from '../../../profile/operator-inputs.ts';
import type { ProductSize } from '../types.ts';

/** A figure that the inputs do not tell is absent or NaN. */
export interface Cost {
  /** A multiplication and an addition count as two. */
  flops?: number;
  /** Each input read once, and each output written once. */
  bytes?: number;
  /** The type of the main operands, where that is not the first tensor's. */
  type?: string;
  product?: ProductSize;
}

export type CostModel = (inputs: OperatorInput[]) => Cost | undefined;

/** Gives each of the names, which white space separates, the same model. */
export function sharedBy(names: string, model: CostModel): Record<string, CostModel> {
  return Object.fromEntries(names.split(/\s+/).map((name) => [name, model]));
}
