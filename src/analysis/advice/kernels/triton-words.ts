/** Triton's users choose blocks, warps and stages. Its compiler chooses the rest, so CUDA's remedies are not theirs. */

import type { KernelSubject } from './kernel-rule.ts';

const MORE_PROGRAMS =
  'Use smaller block sizes, so that there are more programs, or split the reduced axis among programs.';
const MORE_ELEMENTS = 'Give each thread more elements: raise the block size, or lower num_warps.';
const NOT_PIPELINED =
  'Its loop waits for each tile before it uses it: launch with num_stages=3, so that the next ones load meanwhile.';

const ADVICE: Record<string, string> = {
  'uncoalesced-access':
    'Let tl.arange run along the contiguous axis: load a 2-D block that spans neighbouring elements, or transpose the tensor first.',
  'bank-conflict': 'Triton lays shared memory out itself: try other block sizes and num_warps, or avoid tl.trans.',
  'register-spill': 'Use smaller block sizes, or more num_warps to share them.',
  'narrow-access': `${MORE_ELEMENTS} tl.multiple_of tells Triton that offsets are aligned.`,
  'work-group-size': 'Raise num_warps to 4, and the block size with it.',
  'small-grid': MORE_PROGRAMS,
  'sm-imbalance': MORE_PROGRAMS,
  'low-occupancy': 'Use smaller block sizes or fewer num_stages, so that more programs fit.',
  'low-reuse': 'Use tl.dot for products, and larger block sizes, so that each load serves more results.',
  'excess-barriers': 'Reduce once after the loop and not in it, or lower num_warps.',
  'atomic-contention': 'Add up within the program first (tl.sum), and make one atomic of that.',
  'integer-division': 'Make the divisor a tl.constexpr.',
  latency: MORE_ELEMENTS,
  compute: 'Make sizes tl.constexpr, and take index arithmetic out of the loop.',
};

const HIDES_LATENCY = ['low-occupancy', 'latency'];

/** Gives undefined where the rule does not hold: a pipelined product is meant to have few, large warps. */
export function tritonAdvice(rule: string, advice: string, { model: { code } }: KernelSubject): string | undefined {
  const instructions = code?.sampled.program.instructions ?? [];
  const loops = [...(code?.flow.tailsByHead.keys() ?? [])].map((head) => [...(code?.flow.bodyOf(head) ?? [])]);
  const has = (loop: number[], pattern: RegExp): boolean =>
    loop.some((index) => pattern.test(instructions[index].mnemonic));
  const products = HIDES_LATENCY.includes(rule) ? loops.filter((loop) => has(loop, /MMA/)) : [];
  if (products.length === 0) return ADVICE[rule] ?? advice;
  return products.some((loop) => has(loop, /^(LDGSTS|UTMALDG)/)) ? undefined : NOT_PIPELINED;
}
