import { sumOf } from '../../../base/collections.ts';
import { counted, formatDuration } from '../../../base/format.ts';
import type { OperatorGroup } from '../../operators/summaries.ts';
import { inSite, placeOf } from '../rule.ts';
import { hasGrowingSequence } from './host-bound.ts';
import type { Compiling } from './host-queries.ts';
import { stepRule } from './step-rule.ts';

/** One late compilation, as for an epoch's last and smaller batch, does not come again. */
const FEWEST_STEPS = 2;

function wordsFor(
  compiler: Compiling['compiler'] | undefined,
  operators: OperatorGroup[],
): { who: string; advice: string } {
  switch (compiler) {
    case 'torch.compile':
      return {
        who: 'torch.compile compiles again',
        advice:
          'TORCH_LOGS=recompiles says what changed. For a size, pass dynamic=True or pad to a few; for a Python number, pass a tensor.',
      };
    case 'jax':
      return {
        who: 'jax.jit compiles again',
        advice:
          'JAX_EXPLAIN_CACHE_MISSES=1 says what changed. Pad to a few shapes, and define the jitted function once.',
      };
    case 'triton':
      return {
        who: 'Triton compiles again',
        advice: "Keep sizes that change out of tl.constexpr and of autotune's key, or round them up to a few.",
      };
    case 'cudnn':
      return hasGrowingSequence(operators.filter(({ name }) => name.includes('cudnn')))
        ? {
            who: 'cuDNN compiles its attention for each new sequence length',
            advice: 'Call torch.backends.cuda.enable_cudnn_sdp(False), or pad to a few lengths.',
          }
        : { who: 'cuDNN compiles a kernel for each new shape', advice: 'Pad to a few shapes.' };
    default:
      return { who: 'Code is compiled or loaded', advice: 'Pad to a few shapes, and run each once beforehand.' };
  }
}

/** Tracing and planning go with each compilation, so a step that compiles would lose all of its excess. */
export const recompilation = stepRule(
  'recompilation',
  ({ steps, compiling, compilationNs, partsNs }, { operators = [] }) => {
    const slow = steps.slow.filter(({ kind, reason }) => kind === 'slow' && reason === 'compilation');
    const slowCount = sumOf(slow, ({ count }) => count);
    const isInEveryStep = partsNs.compilation * steps.steady.count >= compilationNs / 2;
    if ((isInEveryStep ? steps.steady.count : slowCount) < FEWEST_STEPS) return undefined;
    const timeNs = Math.max(
      compilationNs,
      sumOf(slow, ({ excessNs }) => excessNs),
    );
    const { who, advice } = wordsFor(compiling?.compiler, operators);
    const site = compiling?.site ?? slow[0];
    const when = isInEveryStep ? 'the steps after warm-up' : `${counted(slowCount, 'step')} after warm-up`;
    return {
      summary: `${who}${inSite(site)}, which costs ${when} ${formatDuration(timeNs)} in all.`,
      advice,
      ...placeOf(site),
      savingPerStepNs: timeNs / steps.steady.count,
      evidence: { steps: isInEveryStep ? steps.steady.count : slowCount, compilationNs, compiler: compiling?.compiler },
    };
  },
);
