import { sizeOf } from '../../model/summaries.ts';
import { counted } from '../../model/units.ts';
import { causeIn, eachKernel, type Rule } from './rule.ts';

/** Of the warps that the GPU could hold, the share that hides most latency. */
const ENOUGH = 0.5;

export const smallGrid: Rule = {
  id: 'small-grid',
  lacks: ({ kernels, devices }) =>
    kernels.some(({ grid, device = -1 }) => grid && devices[device]?.smCount)
      ? undefined
      : "launch shapes and the GPU's number of SMs",
  check(evidence) {
    const { usage } = evidence;
    // Small kernels that run side by side fill the GPU together.
    if (usage && usage.concurrentNs > usage.kernelNs / 2) return [];
    return eachKernel(evidence, (kernel, device) => {
      const { shortName, grid, occupancy, shapes, api, name } = kernel;
      if (!grid || !device?.smCount || shapes !== 1 || /nccl/i.test(name)) return undefined;
      const [blocks, smCount] = [sizeOf(grid), device.smCount];
      const held = occupancy?.waves === undefined ? 1 : occupancy.waves * occupancy.theoretical;
      const starved = (causeIn(kernel, 'small-grid')?.share ?? 0) * (1 - Math.min(1, held / ENOUGH));
      const [block, sm] = api === 'opencl' ? ['work-group', 'compute unit'] : ['block', 'SM'];
      return {
        summary: `${shortName} has ${counted(blocks, block)}, too few to fill ${counted(smCount, sm)}.`,
        advice: `Split the work into more ${block}s, several for each ${sm}, or run other kernels beside it.`,
        mendable: Math.max(1 - blocks / smCount, starved),
        evidence: { blocks, smCount, waves: occupancy?.waves },
      };
    });
  },
};
