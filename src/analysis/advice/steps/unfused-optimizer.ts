import { formatCount, formatDuration } from '../../../base/format.ts';
import { inSite, placeOf } from '../rule.ts';
import { isPacedByWorkers, stepRule } from './step-rule.ts';

/**
 * The optimisers of torch.optim that take fused=True, with the share of their memory traffic that is left then. Adam's
 * separate operators pass over 20 tensors of the parameters' size, and one kernel over 7.
 */
const FUSED_SHARES = new Map([
  ['Adam', 0.4],
  ['AdamW', 0.4],
  ['SGD', 0.6],
]);
const TAKES_FOREACH = /^(Adadelta|Adafactor|Adagrad|Adamax|ASGD|NAdam|RAdam|RMSprop|Rprop)$/;
/** Beside _foreach operators, a fused optimiser's Python still has to gather the tensors. */
const HOST_SHARE_LEFT = 0.5;
const MOSTLY = 0.5;

export const unfusedOptimizer = stepRule('unfused-optimizer', (loop) => {
  const { optimizer, partsNs, steps } = loop;
  if (!optimizer || optimizer.fusedShare > MOSTLY || optimizer.productShare > MOSTLY || isPacedByWorkers(loop))
    return undefined;
  const { name, launches, kernelNs, foreachShare, site } = optimizer;
  const isLoop = foreachShare < MOSTLY;
  const fusedShare = FUSED_SHARES.get(name);
  if (!isLoop && fusedShare === undefined) return undefined;
  const idleNs = Math.max(0, optimizer.idleNs - (partsNs.overhead * launches) / steps.typical.launches);
  let advice = 'Write its update with the torch._foreach operators, or put it under torch.compile.';
  if (TAKES_FOREACH.test(name)) advice = `Pass foreach=True to torch.optim.${name}.`;
  if (fusedShare !== undefined) advice = `Use torch.optim.${name}(…, fused=True).`;
  return {
    summary: `${name}.step()${inSite(site)} ${isLoop ? 'updates one tensor at a time' : 'passes over all parameters for each operation'}: ${formatCount(Math.round(launches))} kernels and ${formatDuration(kernelNs + idleNs)} a step.`,
    advice,
    ...placeOf(site),
    savingPerStepNs: idleNs * (isLoop ? 1 : 1 - HOST_SHARE_LEFT) + kernelNs * (1 - (fusedShare ?? 1)),
    evidence: { launches: Math.round(launches), kernelNs, idleNs },
  };
});
