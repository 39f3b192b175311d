/**
 * Stalls on a busy unit fall on whichever warp wants it next. Schedulers favour old warps, so young ones starve at
 * their first instruction and collect most of them. The time belongs to the instructions that keep the unit busy.
 */

import { groupBy, sumOf } from '../../base/collections.ts';
import type { InstructionKind } from '../../gpu/sass/opcodes.ts';
import type { InstructionIndex, Program } from './program.ts';
import type { FeltTime } from './time-weights.ts';

/**
 * Stalls on a busy pipe fall on whichever warp wants it next. Schedulers favour old warps, so young ones starve at
 * their first instruction and collect most of them. The time belongs to the instructions that keep the pipe busy.
 */
const ARITHMETIC_STALLS: readonly string[] = ['math_pipe_throttle', 'dispatch_stall', 'not_selected'];
const QUEUE_STALLS: readonly string[] = ['mio_throttle', 'lg_throttle', 'tex_throttle'];
const DEDICATED_PIPES: readonly InstructionKind[] = ['fp64', 'special', 'matrix', 'async-matrix'];
/** Instructions of these kinds pass through the memory queues, but are too light to fill one. */
const BYSTANDERS: readonly InstructionKind[] = ['other', 'constant', 'barrier', 'branch', 'exit'];

/** Pools the stalls on each pipe, and shares them among its sampled instructions by how often they run. */
function shareArithmetic(
  program: Program,
  felt: FeltTime[],
  frequencies: number[],
  sampled: InstructionIndex[],
): FeltTime[] {
  const unitOf = (instruction: InstructionIndex): string =>
    DEDICATED_PIPES.find((unit) => unit === program.instructions[instruction].kind) ?? 'plain';
  const usersByUnit = groupBy(sampled, unitOf);
  return [...groupBy(felt, ({ instruction, stall }) => `${unitOf(instruction)} ${stall}`).values()].flatMap(
    (pooled) => {
      const [{ instruction: first, stall }] = pooled;
      const users = usersByUnit.get(unitOf(first));
      if (!users) return pooled;
      const cyclesPerUse =
        sumOf(pooled, ({ cycles }) => cycles) / sumOf(users, (instruction) => frequencies[instruction]);
      return users.map((instruction) => ({ instruction, stall, cycles: cyclesPerUse * frequencies[instruction] }));
    },
  );
}

/** Moves the stalls of bystanders to the instructions that fill the queue. */
function shareQueue(program: Program, felt: FeltTime[]): FeltTime[] {
  const heavy = felt.filter(({ instruction }) => !BYSTANDERS.includes(program.instructions[instruction].kind));
  const cyclesOf = (times: FeltTime[]): number => sumOf(times, ({ cycles }) => cycles);
  // Shuffles share these queues too, and where they wait most they are no bystanders.
  if (cyclesOf(heavy) < cyclesOf(felt) / 4) return felt;
  const scale = cyclesOf(felt) / cyclesOf(heavy);
  return heavy.map((time) => ({ ...time, cycles: time.cycles * scale }));
}

export function shareContention(program: Program, felt: FeltTime[], frequencies: number[]): FeltTime[] {
  const sampled = [...new Set(felt.map(({ instruction }) => instruction))];
  return [...groupBy(felt, ({ stall }) => stall)].flatMap(([stall, times]) => {
    if (ARITHMETIC_STALLS.includes(stall)) return shareArithmetic(program, times, frequencies, sampled);
    return QUEUE_STALLS.includes(stall) ? shareQueue(program, times) : times;
  });
}
