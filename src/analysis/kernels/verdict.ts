/** Whether a kernel is bound by memory, compute or latency. */
import type { CauseShare } from '../../model/attribution.ts';
import type { Bound, Cause } from '../../model/causes.ts';
import { sumOf } from '../../model/collections.ts';
import type { SharesOfPeak, Verdict } from '../../model/kernel-figures.ts';
import type { DeviceInfo } from '../../model/manifest.ts';
import type { KernelReport } from '../../model/report.ts';
import { sizeOf } from '../../model/summaries.ts';
import { counted, formatDuration, formatShare } from '../../model/units.ts';

/** Nsight Compute's thresholds, so that the two agree. */
const SATURATED = 0.8;
const BUSY = 0.6;
const CLEAR_LEAD = 0.1;
/** Starting and ending a kernel takes about this long. */
const SHORTEST_USEFUL_NS = 4000;
const FEWEST_SAMPLES = 20;
/** With this share of its time in asynchronous matrix work, a kernel is built around that. */
const MATRIX_KERNEL_SHARE = 0.1;

const COMPUTE_CAUSES: readonly Cause[] = ['compute', 'divergence', 'accidental-fp64'];
const MEMORY_CAUSES: readonly Cause[] = ['memory-bandwidth', 'uncoalesced-access', 'bank-conflict'];

function fromCounters({ compute, memory, computeUnit, memoryUnit }: SharesOfPeak): Verdict {
  const higher = Math.max(compute, memory);
  const isBalanced = higher < SATURATED && Math.abs(compute - memory) < CLEAR_LEAD;
  const bound: Bound = higher < BUSY ? 'latency' : isBalanced ? 'balanced' : compute > memory ? 'compute' : 'memory';
  const part = (name: string, share: number, unit?: string): string =>
    `${name} at ${formatShare(share)} of peak${unit && share >= BUSY ? ` (${unit})` : ''}`;
  return {
    bound,
    basis: 'counters',
    evidence: `${part('compute', compute, computeUnit)}, ${part('memory', memory, memoryUnit)}`,
  };
}

function fromCauses(causes: CauseShare[], { stalls = [], sharesFromCounts }: KernelReport): Verdict {
  const shareOf = (wanted: readonly Cause[]): number =>
    sumOf(causes, ({ cause, share }) => (wanted.includes(cause) ? share : 0));
  const stalledBy = (...wanted: string[]): number =>
    sumOf(stalls, ({ stall, share }) => (wanted.includes(stall) ? share : 0));
  // Unoptimised code has no cause but that, and shows only how much of its time it executes.
  const executing = shareOf(['debug-build']) * stalledBy('selected');
  // While tensor cores work on their own, warps wait for them at barriers.
  const matrix = stalledBy('warpgroup_arrive', 'gmma');
  const awaitingMatrix = matrix >= MATRIX_KERNEL_SHARE ? matrix + stalledBy('barrier', 'selected') : 0;
  const memory = shareOf(MEMORY_CAUSES);
  const compute = Math.max(shareOf(COMPUTE_CAUSES) + executing, Math.min(awaitingMatrix, 1 - memory));
  const latency = Math.max(0, 1 - compute - memory);
  const isBalanced = Math.abs(compute - memory) < 2 * CLEAR_LEAD;
  return {
    bound: latency > 0.5 ? 'latency' : isBalanced ? 'balanced' : compute > memory ? 'compute' : 'memory',
    basis: sharesFromCounts ? 'counts' : 'samples',
    evidence: `${formatShare(compute)} of its time goes to arithmetic, ${formatShare(memory)} to moving data, and ${formatShare(latency)} to waiting`,
  };
}

function fromLaunch({ grid, shapes, meanNs, api }: KernelReport, device: DeviceInfo | undefined): Verdict | undefined {
  if (api !== 'opencl' && grid && shapes === 1 && device?.smCount && sizeOf(grid) < device.smCount * BUSY)
    return {
      bound: 'latency',
      basis: 'launch',
      evidence: `${counted(sizeOf(grid), 'block')} for ${device.smCount} SMs`,
    };
  if (meanNs === undefined || meanNs >= SHORTEST_USEFUL_NS) return undefined;
  return { bound: 'latency', basis: 'launch', evidence: `in ${formatDuration(meanNs)} a GPU cannot get up to speed` };
}

export function verdictOf(kernel: KernelReport, device: DeviceInfo | undefined): Verdict | undefined {
  const { sharesOfPeak, causes, samples = 0, sharesFromCounts } = kernel;
  if (sharesOfPeak) return fromCounters(sharesOfPeak);
  const fromCode = causes && fromCauses(causes, kernel);
  return samples >= FEWEST_SAMPLES || sharesFromCounts ? fromCode : (fromLaunch(kernel, device) ?? fromCode);
}
