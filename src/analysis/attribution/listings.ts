import { groupBy, maxBy, sumOf, Tally } from '../../base/collections.ts';
import { shortName } from '../kernels/names.ts';
import type { Diagnosis } from './attribute.ts';
import type { Blame } from './blame.ts';
import type { ProgramCounts } from './instruction-counts.ts';
import type { Program } from './program.ts';
import type { HotInstruction, InstructionCost, Listing } from './types.ts';

export const HOT_INSTRUCTIONS = 10;

export function hotInstructions(
  program: Program,
  blames: Blame[],
  diagnoses: Diagnosis[],
  totalCycles: number,
): HotInstruction[] {
  const caused = new Tally<number>();
  for (const { cause, cycles } of blames) caused.add(cause, cycles);
  return caused
    .largestFirst()
    .slice(0, HOT_INSTRUCTIONS)
    .map(([at, cycles]) => ({
      pc: program.pcOf(at),
      mnemonic: program.instructions[at].mnemonic,
      function: shortName(program.routines[program.routineOf[at]].name),
      share: cycles / totalCycles,
      stall: maxBy(blames, (blame) => (blame.cause === at ? blame.cycles : -Infinity))?.stall,
      cause: maxBy(diagnoses, (diagnosis) => (diagnosis.at === at ? diagnosis.cycles : -Infinity))?.cause,
    }));
}

/** Every instruction of a program with its time, a listing for each section that has any. */
export function buildListings(
  program: Program,
  blames: Blame[],
  counts: ProgramCounts | undefined,
  totalCycles: number,
  placeOf: (at: number) => InstructionCost['place'],
  derivedAt: (at: number) => InstructionCost['derived'],
): Listing[] {
  const caused = groupBy(blames, ({ cause }) => cause);
  const feltCycles = new Tally<number>();
  for (const { at, cycles } of blames) feltCycles.add(at, cycles);
  const shareOf = (cycles: number): number => cycles / (totalCycles || 1);

  const costOf = (at: number): InstructionCost => {
    const routine = program.routines[program.routineOf[at]];
    const { code, first } = routine.section;
    const [stalls, feltAt] = [new Tally<string>(), new Tally<number>()];
    for (const blame of caused.get(at) ?? []) {
      stalls.add(blame.stall, blame.cycles);
      feltAt.add(blame.at, blame.cycles);
    }
    const felt = feltAt.largest() ?? at;
    const ptxLine = code.ptxLineOf[at - first];
    return {
      pc: program.pcOf(at),
      mnemonic: program.instructions[at].mnemonic,
      text: code.assembly?.[at - first] || undefined,
      routine: routine.first === at ? shortName(routine.name) : undefined,
      place: placeOf(at),
      ptx: ptxLine ? { line: ptxLine, text: code.ptxText[ptxLine] } : undefined,
      share: shareOf(stalls.total()),
      feltShare: shareOf(feltCycles.get(at) ?? 0),
      stall: stalls.largest(),
      feltAtPc: felt !== at && program.sectionOf(felt) === routine.section ? program.pcOf(felt) : undefined,
      counts: counts?.[at],
      derived: derivedAt(at),
    };
  };

  return program.sections
    .map(({ code, first }): Listing => {
      const instructions = code.frameOf.map((_, index) => costOf(first + index));
      const share = sumOf(instructions, (instruction) => instruction.share);
      const { symbol, routines, isPtx } = code;
      return { module: program.module.id, symbol, name: routines[0].name, share, instructions, isPtx };
    })
    .filter(({ share }, index) => index === 0 || share > 0);
}
