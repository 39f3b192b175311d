import { maxBy } from '../../../base/collections.ts';
import { counted, formatShare } from '../../../base/format.ts';
import type { InstructionIndex } from '../../attribution/program.ts';
import { chasesPointer } from '../../kernels/model/latency.ts';
import type { ModelledCode } from '../../kernels/model/model-launch.ts';
import { type ModelChange, savingOf, warpsPerBlock } from '../../kernels/model/workload.ts';
import { blockWords, executedIn, isRepeated, type KernelRule, waitingAt } from './kernel-rule.ts';

/** A grid that gives every SM this share of the warps that it could hold hides most latency. */
const ENOUGH_WARPS = 0.5;

/** With this share of the SMs in use, the idle ones are not what a launch lacks. */
const MOST_SMS = 0.8;

/** Whether one loop holds both instructions. */
function shareLoop({ flow }: ModelledCode, first: InstructionIndex, second: InstructionIndex): boolean {
  return [...flow.tailsByHead].some(
    ([head, tails]) => head <= Math.min(first, second) && Math.max(...tails) >= Math.max(first, second),
  );
}

/** A load whose address was loaded, and whose value leads to another address, as in walking a list. */
function followsChain({ traffic, sampled }: ModelledCode, load: InstructionIndex): boolean {
  const isLoaded = traffic.some(
    ({ instruction, derived }) => instruction === load && (derived?.hasUnknown || derived?.isShifted),
  );
  return isLoaded && chasesPointer(sampled.program, load);
}

export const smallGrid: KernelRule = {
  id: 'small-grid',
  cause: 'small-grid',
  needs: 'launch',
  // Small kernels that run side by side fill the GPU together.
  isMoot: ({ usage }) => usage !== undefined && usage.concurrentNs > usage.kernelNs / 2,
  propose(subject) {
    const { name, kernel, device, model, occupancy } = subject;
    const { shape, gpu } = model.workload;
    const { blocks, blocksPerSm } = shape;
    const hasIdleSms = blocks < gpu.smCount;
    const room = blocksPerSm * gpu.smCount;
    if (!kernel.grid || !device?.smCount || subject.isTunedByLibrary) return undefined;
    const warps = (blocks * warpsPerBlock(shape)) / gpu.smCount;
    if (!hasIdleSms && (model.basis === 'launch' || blocks >= room || warps >= gpu.warpsPerSm * ENOUGH_WARPS))
      return undefined;
    // More blocks can shorten a thread's loops, unless barriers or a chain of loads tie their iterations together. In
    // that case the threads can only be spread over more SMs.
    const { code } = model;
    const stridesByGrid = code?.analysis?.stridesByGrid?.();
    if (stridesByGrid === false && !hasIdleSms) return undefined;
    const trips = code ? code.execution.criticalRuns.reduce((most, times) => Math.max(most, times), 1) : Infinity;
    const busiest = (code && maxBy(executedIn(code), (instruction) => waitingAt(model, instruction))) ?? 0;
    const hasRounds = code?.sampled.program.instructions.some(
      ({ kind }, instruction) =>
        kind === 'barrier' && isRepeated(code, instruction) && shareLoop(code, instruction, busiest),
    );
    const split =
      (hasRounds || (code && followsChain(code, busiest))) && !stridesByGrid ? 1 : Math.min(room / blocks, trips);
    const spread = Math.max(split, Math.min(room / blocks, warpsPerBlock(shape)));
    const { block, sm, thread } = blockWords(subject);
    const change = { shape: { blocks: Math.round(blocks * spread), imbalance: undefined }, latency: 1 / split };
    const savedBy = (candidate: ModelChange): number => savingOf(model.workload, candidate, model.cycles);
    // The code does not say whether a loop's iterations can run side by side.
    const needsSharedLoop = stridesByGrid === false && savedBy({ shape: change.shape }) * 2 < savedBy(change);
    const residentWarps = Math.max(warps, warpsPerBlock(shape));
    const isShortOfBlocks =
      hasIdleSms && (blocks < gpu.smCount * MOST_SMS || residentWarps >= gpu.warpsPerSm * ENOUGH_WARPS);
    const grid = `${name} has ${counted(blocks, block)} for ${counted(gpu.smCount, sm)}`;
    const fewWarps = `only ${Math.round(residentWarps)} of the ${gpu.warpsPerSm} warps that it could hold (${formatShare(residentWarps / gpu.warpsPerSm)}), too few to hide latency`;
    let summary = `${name}'s ${counted(blocks, block)} give each ${sm} ${fewWarps}.`;
    if (isShortOfBlocks) summary = `${grid}, so ${gpu.smCount - blocks} of them stay idle.`;
    else if (hasIdleSms) summary = `${grid}, and a busy ${sm} has ${fewWarps}.`;
    return {
      change,
      instruction: needsSharedLoop ? busiest : undefined,
      isGuess: needsSharedLoop,
      summary,
      advice: needsSharedLoop
        ? `Each ${thread} loops for long, so smaller ${block}s alone give only a part of the gain. If the loop's turns are independent, share them among more ${thread}s.`
        : `Split the work into more ${block}s, several for each ${sm}, or run other kernels beside it.`,
      evidence: {
        blocks,
        smCount: gpu.smCount,
        waves: occupancy?.waves,
        residentWarps: isShortOfBlocks ? undefined : residentWarps,
      },
    };
  },
};
