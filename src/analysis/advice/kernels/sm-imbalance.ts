import { counted, formatShare } from '../../../base/format.ts';
import type { KernelRule } from './kernel-rule.ts';

/** Quarter-sized blocks leave a quarter of the tail. */
const SPLIT = 4;

export const smImbalance: KernelRule = {
  id: 'sm-imbalance',
  needs: 'samples',
  propose({ name, kernel, device, model, prediction, occupancy, isTunedByLibrary }) {
    const { shape, gpu } = model.workload;
    if (!kernel.grid || !device?.smCount || model.basis === 'launch' || shape.blocks < gpu.smCount || isTunedByLibrary)
      return undefined;
    const fewest = Math.floor(shape.blocks / gpu.smCount);
    const isByCount =
      ((fewest + 1) * gpu.smCount) / shape.blocks >= prediction.tail * 0.9 && shape.blocks % gpu.smCount !== 0;
    const imbalance = shape.imbalance && 1 + (shape.imbalance - 1) / SPLIT;
    return {
      change: { shape: { blocks: shape.blocks * SPLIT, blocksPerSm: shape.blocksPerSm * SPLIT, imbalance } },
      summary: isByCount
        ? `${name}'s ${counted(shape.blocks, 'block')} do not divide among ${gpu.smCount} SMs: ${shape.blocks % gpu.smCount} get ${fewest + 1}, and the others wait after ${fewest}.`
        : `In ${name} the average SM works for ${formatShare(1 / prediction.tail)} of the time that the busiest does.`,
      advice: 'Use more and smaller blocks, or even out their work, so that no few are left running at the end.',
      evidence: { smBalance: 1 / prediction.tail, waves: occupancy?.waves },
    };
  },
};
