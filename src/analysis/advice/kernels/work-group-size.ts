import { counted, formatShare } from '../../../base/format.ts';
import { WARP_SIZE } from '../../../gpu/hardware.ts';
import { type Cycles, EXECUTION_RESOURCES } from '../../kernels/model/workload.ts';
import { blockWords, type KernelRule } from './kernel-rule.ts';

/** A CPU runs a work-group's items in its vector lanes. */
const CPU_LANES = 8;
const GOOD_SIZE = 128;

/** The rule has OpenCL's word for its id, and covers CUDA's blocks too. */
export const workGroupSize: KernelRule = {
  id: 'work-group-size',
  needs: 'launch',
  propose(subject) {
    const { name, kernel, device, model } = subject;
    const { shape, gpu, demands } = model.workload;
    const size = shape.blockThreads;
    const lanes = device?.isGpu === false ? CPU_LANES : WARP_SIZE;
    const used = size / (Math.ceil(size / lanes) * lanes);
    const merged = Math.max(1, GOOD_SIZE / size);
    if (
      !kernel.block ||
      !kernel.grid ||
      shape.blocks < Math.max(WARP_SIZE, device?.smCount ?? 0) ||
      subject.isTunedByLibrary
    )
      return undefined;
    if (used === 1 && (merged === 1 || model.basis === 'launch')) return undefined;
    const factor: Cycles = Object.fromEntries([...EXECUTION_RESOURCES, 'l1'].map((resource) => [resource, used]));
    const blocks = Math.max(shape.blocks / merged, Math.min(shape.blocks, gpu.smCount));
    const heldThreads = shape.blocksPerSm * size;
    const mayGrow = subject.occupancy?.limiter === 'block size';
    const blocksPerSm = (mayGrow ? gpu.warpsPerSm * WARP_SIZE : heldThreads / used) / ((size * shape.blocks) / blocks);
    const { block, thread } = blockWords(subject);
    const isHeldBack = mayGrow && heldThreads < gpu.warpsPerSm * WARP_SIZE;
    const smallness = isHeldBack
      ? 'are too small to fill an SM'
      : 'are so small that starting them takes much of the time';
    const harm = used < 1 ? `leave ${formatShare(1 - used)} of the lanes idle` : smallness;
    const better =
      used < 1 ? `a multiple of ${lanes}, such as ${GOOD_SIZE}` : `larger ${block}s, such as ${GOOD_SIZE} ${thread}s`;
    return {
      change: {
        factors: new Map([...demands.keys()].map((instruction) => [instruction, factor])),
        shape: model.basis === 'launch' ? undefined : { blocks, blocksPerSm },
      },
      summary: `${name} has ${block}s of ${counted(size, thread)}, which ${harm}.`,
      advice: `Use ${better}${kernel.api === 'opencl' ? ', or pass NULL and let the runtime choose' : ''}.`,
      evidence: { size, lanes },
    };
  },
};
