/**
 * Counts the forward and backward passes in one optimizer step. A launch that comes once in each pass cuts the step into
 * stretches that are alike, and that together hold all of its matrix products. A launch of a layer does not: the forward
 * layers hold a third of the products, and the backward layers differ from them.
 */

import { groupBy, maxBy } from '../../base/collections.ts';
import type { LaunchSymbol } from './launches.ts';
import { Role } from './roles.ts';

/** Passes differ by less than this share: in their products, and in which kernels they have. */
const TOLERANCE = { products: 0.1, symbols: 0.15 };

function holdsAlike(pass: LaunchSymbol[], other: LaunchSymbol[]): boolean {
  const symbols = new Set(pass);
  const shared = [...new Set(other)].filter((symbol) => symbols.has(symbol)).length;
  return shared >= (1 - TOLERANCE.symbols) * symbols.size;
}

/** Absent where the step is one pass. */
export function microBatchesIn(step: LaunchSymbol[], roles: number[]): number | undefined {
  const productsBefore = [0];
  for (const [index, symbol] of step.entries())
    productsBefore.push(productsBefore[index] + Number((roles[symbol] & Role.product) !== 0));
  const allProducts = productsBefore[step.length];
  const cutsEvenly = (cuts: number[]): boolean => {
    const share = allProducts / cuts.length;
    const isEven = (cut: number, at: number): boolean =>
      Math.abs(productsBefore[cut] - productsBefore[cuts[at]] - share) <= share * TOLERANCE.products;
    return cuts.length > 1 && share > 1 && cuts.slice(1).every(isEven);
  };
  const even = [...groupBy(step.keys(), (index) => step[index]).values()].filter(cutsEvenly);
  // Most of a pass's launches come in each pass. A few, such as the sums of gradients, miss the first.
  const commonest = maxBy(groupBy(even, ({ length }) => length).values(), ({ length }) => length);
  if (!commonest) return undefined;
  const [cuts] = commonest;
  // The stretch around the step's ends is a pass too, with the optimizer in it.
  const around = [...step.slice(cuts[cuts.length - 1]), ...step.slice(0, cuts[0])];
  return holdsAlike(step.slice(cuts[0], cuts[1]), around) ? cuts.length : undefined;
}
