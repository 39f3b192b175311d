import { sumOf } from '../../../base/collections.ts';
import { SECTOR_BYTES } from '../../../gpu/hardware.ts';
import type { InstructionIndex } from '../../attribution/program.ts';
import { arrayWords } from '../../kernels/access-wording.ts';
import type { Traffic } from '../../kernels/model/traffic.ts';
import { executedIn, heaviest, isOverhead, isRepeated, type KernelRule, withCode } from './kernel-rule.ts';

/** A block must load each value this often before a thread can keep it for a second use. */
const LEAST_REUSE = 4;
/** With more arithmetic than this for each word, a thread has no registers left for a larger tile. */
const MOST_OPERATIONS_PER_WORD = 3.5;
/** Two by two results take four multiply-adds for four loads, where one takes one for two. */
const REMAINING_SHARE = 0.5;

/**
 * How many times a block's threads load each byte. Where the addresses are shifted, only the sharing within a request
 * is known.
 */
function reuseOf({ derived, space, bytes }: Traffic): number {
  const sums = derived?.sums;
  if (!sums?.requests) return 0;
  const unitBytes = space === 'shared' ? Math.max(4, bytes) : SECTOR_BYTES;
  return derived?.isShifted
    ? (sums.lanes * bytes) / sums.distinctBytes
    : (sums.lanes * bytes) / (sums.firstTouches * unitBytes);
}

export const lowReuse: KernelRule = {
  id: 'low-reuse',
  cause: 'low-reuse',
  needs: 'addresses',
  propose: withCode((code, subject) => {
    const { executed } = code.execution;
    const loads = code.traffic.filter(
      (access) =>
        access.action === 'load' &&
        access.space !== 'local' &&
        isRepeated(code, access.instruction) &&
        reuseOf(access) >= LEAST_REUSE,
    );
    const worst = heaviest(loads, subject);
    const repeated = executedIn(code).filter((instruction) => isRepeated(code, instruction));
    const isArithmetic = (instruction: InstructionIndex): boolean =>
      /^([FDH]FMA|IDP)/.test(code.sampled.program.instructions[instruction].mnemonic);
    const operations = sumOf(repeated, (instruction) => (isArithmetic(instruction) ? executed[instruction] : 0));
    const words = sumOf(loads, ({ requests, bytes }) => requests * Math.max(1, bytes / 4));
    const operationsPerWord = operations / words;
    if (!worst || operationsPerWord < 0.25 || operationsPerWord > MOST_OPERATIONS_PER_WORD) return undefined;
    const staging = code.traffic.filter(
      ({ instruction, space, action }) => isRepeated(code, instruction) && space !== 'local' && action !== 'atomic',
    );
    const wavefrontsOf = (accesses: Traffic[]): number => sumOf(accesses, ({ cycles }) => cycles.l1 ?? 0);
    if (wavefrontsOf(loads) * 2 < wavefrontsOf(staging)) return undefined;
    const halved = [
      ...staging.map(({ instruction }) => instruction),
      ...repeated.filter(
        (instruction) =>
          isOverhead(code, instruction) || code.sampled.program.instructions[instruction].kind === 'barrier',
      ),
    ];
    return {
      change: {
        factors: new Map(
          halved.map((instruction) => [
            instruction,
            {
              issue: REMAINING_SHARE,
              integer: REMAINING_SHARE,
              multiply: REMAINING_SHARE,
              loadStore: REMAINING_SHARE,
              address: REMAINING_SHARE,
              l1: REMAINING_SHARE,
              l2: REMAINING_SHARE,
              latency: REMAINING_SHARE,
            },
          ]),
        ),
      },
      instruction: worst.instruction,
      summary: `${subject.name} does ${operationsPerWord.toFixed(1)} multiply-adds for each word that it loads from ${worst.space === 'shared' ? 'shared memory' : 'L1'}, and a block's threads load the same values of ${arrayWords(subject.patternOf(worst))} over and over.`,
      advice: `Tile the loop: let each thread compute several results, such as 4 × 4, from values that it keeps in registers${worst.space === 'shared' ? '' : ', and stage the tiles in shared memory'}.`,
      evidence: { operationsPerWord, wordsPerThread: Math.round(words / executed[0]) },
    };
  }),
};
