import { sizeOf } from '../../model/summaries.ts';
import { counted, formatShare } from '../../model/units.ts';
import { eachKernel, type Rule } from './rule.ts';

const GPU_LANES = 32;
/** A CPU runs a work-group's items in its vector lanes. */
const CPU_LANES = 8;

/** For CUDA's blocks too. */
export const workGroupSize: Rule = {
  id: 'work-group-size',
  lacks: ({ kernels }) => (kernels.some(({ block, globalSize }) => block ?? globalSize) ? undefined : 'launch shapes'),
  check: (evidence) =>
    eachKernel(evidence, ({ shortName, block, grid, api, shapes }, device) => {
      if (!block || !grid || shapes !== 1 || sizeOf(grid) < Math.max(GPU_LANES, device?.smCount ?? 0)) return undefined;
      const [size, lanes] = [sizeOf(block), device?.isGpu === false ? CPU_LANES : GPU_LANES];
      const idle = 1 - size / (Math.ceil(size / lanes) * lanes);
      const shape =
        api === 'opencl' ? `work-groups of ${counted(size, 'work-item')}` : `blocks of ${counted(size, 'thread')}`;
      return {
        summary: `${shortName} has ${shape}, which leave ${formatShare(idle)} of the lanes idle.`,
        advice: `Use a multiple of ${lanes}, such as 128${api === 'opencl' ? ', or pass NULL and let the runtime choose' : ''}.`,
        mendable: idle,
        evidence: { size, lanes },
      };
    }),
};
