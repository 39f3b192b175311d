import { sumOf, unique } from '../../../base/collections.ts';
import { inSite, placeOf } from '../rule.ts';
import { NAMED_WAITS, type Wait } from './host-queries.ts';
import { isPacedByWorkers, stepRule, timesText } from './step-rule.ts';

interface Words {
  what: string;
  advice: string;
}

const READ_LATER =
  'Keep the values on the GPU (add up tensors, as in total += loss.detach()), and read them once in many steps.';

const WORDS_BY_OPERATOR: [RegExp, Words][] = [
  [/^aten::(item|_local_scalar_dense)$/, { what: '.item() or float()', advice: READ_LATER }],
  [
    /^aten::(is_nonzero|equal|allclose)$/,
    { what: 'a test of a tensor, as in `if x:`', advice: 'Choose on the GPU with torch.where, or test less often.' },
  ],
  [/^aten::(to|_to_copy|copy_)$/, { what: '.cpu(), .tolist() or print', advice: READ_LATER }],
  [
    /^aten::(nonzero|index|index_put_?|masked_select|where|_?unique\w*|repeat_interleave|bincount)$/,
    {
      what: "an operator whose result's size depends on the data, such as indexing by a mask",
      advice: 'Keep the shape fixed: use torch.where or masked_fill, or pass output_size.',
    },
  ],
  [
    /^(cuda|hip|cu)(Device|Ctx)Synchronize/,
    { what: 'torch.cuda.synchronize()', advice: 'Remove it, or time with CUDA events.' },
  ],
];

const UPLOAD: Words = {
  what: 'a blocking .to(device) or torch.tensor(…, device=…)',
  advice: 'Pass non_blocking=True with pinned memory, or make the tensor on the GPU once.',
};

/** The idle time that a host which runs ahead would hide. */
const HIDEABLE_PARTS = ['synchronization', 'launch', 'host', 'data', 'blocked'] as const;

function wordsFor({ name, isUpload }: Wait): Words {
  if (isUpload) return UPLOAD;
  const known = WORDS_BY_OPERATOR.find(([pattern]) => pattern.test(name))?.[1];
  return known ?? { what: name, advice: 'Wait only where the host needs a result.' };
}

/**
 * Without its waits, the host would queue a step in the time that it now spends outside them, and the step would take
 * that long or as long as the GPU needs.
 */
export const hiddenWaits = stepRule('needless-waits', (loop) => {
  const { framework, busyNs, steps } = loop;
  const waits = loop.waits.filter(({ isUpload }) => framework !== 'jax' || !isUpload);
  if (waits.length === 0 || isPacedByWorkers(loop)) return undefined;
  const waitNs = sumOf(waits, ({ timeNs }) => timeNs);
  // What makes a few steps slow is no doing of the waits.
  const idleNs = sumOf(HIDEABLE_PARTS, (part) => (steps.typical.partsNs ?? loop.partsNs)[part]);
  const count = sumOf(waits, (wait) => wait.count ?? 0);
  const named = waits.slice(0, NAMED_WAITS);
  const words =
    framework === 'jax'
      ? {
          summary: `Each step waits for a result${inSite(waits[0].site)}, so the GPU idles while the host prepares the next one.`,
          advice:
            'float(), .item(), print and block_until_ready() all wait. Keep the arrays, and read them once in many steps.',
        }
      : {
          summary: `The host waits for the GPU ${timesText(count)}, for ${named.map((wait) => `${wordsFor(wait).what}${inSite(wait.site)}`).join(' and ')}, and then leaves it idle.`,
          advice: unique(named.map((wait) => wordsFor(wait).advice)).join(' '),
        };
  return {
    ...words,
    ...placeOf(waits[0].site),
    savingPerStepNs: Math.min(waitNs, idleNs, busyNs),
    evidence: { waits: count || undefined, waitNs, idleNs, call: waits[0].name },
  };
});
