/** A kernel's time by instruction: the hottest few, and whole SASS listings. */

import { groupBy, maxBy, sumOf, Tally } from '../../base/collections.ts';
import { shortName } from '../kernels/names.ts';
import type { Diagnosis } from './attribute.ts';
import type { Blame } from './blame.ts';
import type { ProgramSassMetrics } from './instruction-metrics.ts';
import type { InstructionIndex, Program } from './program.ts';
import type { HotInstruction, InstructionCost, Listing } from './types.ts';

export const HOT_INSTRUCTIONS = 10;

export function hotInstructions(
  program: Program,
  blames: Blame[],
  diagnoses: Diagnosis[],
  totalCycles: number,
): HotInstruction[] {
  const caused = new Tally<InstructionIndex>();
  for (const { culprit, cycles } of blames) caused.add(culprit, cycles);
  return caused
    .largestFirst()
    .slice(0, HOT_INSTRUCTIONS)
    .map(([instruction, cycles]) => ({
      pc: program.pcOf(instruction),
      mnemonic: program.instructions[instruction].mnemonic,
      function: shortName(program.routines[program.routineOf[instruction]].name),
      share: cycles / totalCycles,
      stall: maxBy(blames, (blame) => (blame.culprit === instruction ? blame.cycles : -Infinity))?.stall,
      cause: maxBy(diagnoses, (diagnosis) => (diagnosis.instruction === instruction ? diagnosis.cycles : -Infinity))
        ?.cause,
    }));
}

/** Every instruction of a program with its time, a listing for each section that has any. */
export function buildListings(
  program: Program,
  blames: Blame[],
  sassMetrics: ProgramSassMetrics | undefined,
  totalCycles: number,
  placeOf: (instruction: InstructionIndex) => InstructionCost['place'],
  derivedAt: (instruction: InstructionIndex) => InstructionCost['derived'],
): Listing[] {
  const caused = groupBy(blames, ({ culprit }) => culprit);
  const feltCycles = new Tally<InstructionIndex>();
  for (const { instruction, cycles } of blames) feltCycles.add(instruction, cycles);
  const shareOf = (cycles: number): number => cycles / (totalCycles || 1);

  const costOf = (instruction: InstructionIndex): InstructionCost => {
    const routine = program.routines[program.routineOf[instruction]];
    const { code, first } = routine.section;
    const stalls = new Tally<string>();
    const feltAt = new Tally<number>();
    for (const blame of caused.get(instruction) ?? []) {
      stalls.add(blame.stall, blame.cycles);
      feltAt.add(blame.instruction, blame.cycles);
    }
    const felt = feltAt.largest() ?? instruction;
    const ptxLine = code.ptxLineOf[instruction - first];
    return {
      pc: program.pcOf(instruction),
      mnemonic: program.instructions[instruction].mnemonic,
      text: code.assembly?.[instruction - first] || undefined,
      routine: routine.first === instruction ? shortName(routine.name) : undefined,
      place: placeOf(instruction),
      ptx: ptxLine ? { line: ptxLine, text: code.ptxText[ptxLine] } : undefined,
      share: shareOf(stalls.total()),
      feltShare: shareOf(feltCycles.get(instruction) ?? 0),
      stall: stalls.largest(),
      feltAtPc: felt !== instruction && program.sectionOf(felt) === routine.section ? program.pcOf(felt) : undefined,
      counts: sassMetrics?.[instruction],
      derived: derivedAt(instruction),
    };
  };

  return program.sections
    .map(({ code, first }): Listing => {
      const instructions = code.frameOf.map((_, index) => costOf(first + index));
      const share = sumOf(instructions, (cost) => cost.share);
      const { symbol, routines, isPtx } = code;
      return { module: program.module.id, symbol, name: routines[0].name, share, instructions, isPtx };
    })
    .filter(({ share }, index) => index === 0 || share > 0);
}
