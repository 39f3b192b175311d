/**
 * A kernel's code and all that it calls, as one list of instructions with its control-flow graph.
 *
 *   sections      | the kernel's section                  | a shared function's section |   PCs start at 0 in each
 *   routines      | 0: kernel        | 1: private copy    | 2                           |
 *   instructions  | 0 1 2 …                                                     … n - 1 |
 *
 * The graph is interprocedural: a call leads to its callee's first instruction, and a return leads to the instruction
 * after each call of its routine.
 */

import { type CodeModule, type CodeSection, INSTRUCTION_BYTES, type Pc } from '../../gpu/code/module.ts';
import { decodeSection, type Instruction } from '../../gpu/sass/decode.ts';
import { instructionsOf } from '../../gpu/sass/listing.ts';

/** An index into `Program.instructions`, and into every array that has an entry for each instruction. */
export type InstructionIndex = number;

/** An index into `Program.routines`. Routine 0 is the kernel. */
export type RoutineIndex = number;

export interface PlacedSection {
  code: CodeSection;
  first: InstructionIndex;
}

export interface PlacedRoutine {
  name: string;
  section: PlacedSection;
  first: InstructionIndex;
  end: InstructionIndex;
}

export interface CallSite {
  instruction: InstructionIndex;
  callee: RoutineIndex;
}

/** The sections that a kernel can reach, itself first. Indirect calls may reach any of `indirectTargets`. */
export function reachableSections(module: CodeModule, kernel: CodeSection, indirectTargets: string[]): CodeSection[] {
  const reached = new Set([kernel]);
  for (const section of reached) {
    const callsIndirectly = (): boolean =>
      decodeSection(section.machineCode, module.architecture).some((decoded, index) =>
        isIndirectCall(section, decoded, index * INSTRUCTION_BYTES),
      );
    const symbols = section.calls.map(({ symbol }) => symbol);
    if (indirectTargets.length > 0 && callsIndirectly()) symbols.push(...indirectTargets);
    for (const callee of module.sections) if (symbols.includes(callee.symbol)) reached.add(callee);
  }
  return [...reached];
}

function isIndirectCall(section: CodeSection, { kind, targetPc }: Instruction, pc: Pc): boolean {
  return kind === 'call' && targetPc === undefined && !section.calls.some((call) => call.pc === pc);
}

export class Program {
  readonly instructions: Instruction[] = [];
  readonly sections: PlacedSection[] = [];
  readonly routines: PlacedRoutine[] = [];
  readonly routineOf: RoutineIndex[] = [];
  readonly calls: CallSite[] = [];
  readonly successors: InstructionIndex[][];
  readonly predecessors: InstructionIndex[][];

  constructor(
    readonly module: CodeModule,
    sections: CodeSection[],
  ) {
    for (const code of sections) this.place(code);
    this.findCalls();
    this.successors = this.instructions.map((_, instruction) => this.successorsWithinRoutine(instruction));
    this.linkCalls();
    this.predecessors = this.instructions.map(() => []);
    for (const [instruction, successors] of this.successors.entries())
      for (const next of successors) this.predecessors[next].push(instruction);
  }

  /** Whether the code is known only as text, which shows no scoreboards and cannot be emulated. */
  get isTextOnly(): boolean {
    return this.sections[0].code.assembly !== undefined;
  }

  sectionOf(instruction: InstructionIndex): PlacedSection {
    return this.routines[this.routineOf[instruction]].section;
  }

  pcOf(instruction: InstructionIndex): Pc {
    return (instruction - this.sectionOf(instruction).first) * INSTRUCTION_BYTES;
  }

  indexAt({ code, first }: PlacedSection, pc: Pc | undefined): InstructionIndex | undefined {
    const isInside = pc !== undefined && pc >= 0 && pc < code.machineCode.length;
    return isInside ? first + Math.floor(pc / INSTRUCTION_BYTES) : undefined;
  }

  private place(code: CodeSection): void {
    const section = { code, first: this.instructions.length };
    this.sections.push(section);
    for (const decoded of instructionsOf(code, this.module.architecture)) this.instructions.push(decoded);
    for (const [index, { name }] of code.routines.entries()) {
      const first = this.routineOf.length;
      const end = this.indexAt(section, code.routines[index + 1]?.pc) ?? this.instructions.length;
      for (let instruction = first; instruction < end; instruction++) this.routineOf.push(this.routines.length);
      this.routines.push({ name, section, first, end });
    }
  }

  /** Where a call leads, if that is known. The compiler also uses calls as long jumps within a routine. */
  private targetOfCall(instruction: InstructionIndex): InstructionIndex | undefined {
    const section = this.sectionOf(instruction);
    const symbol = section.code.calls.find(({ pc }) => pc === this.pcOf(instruction))?.symbol;
    if (symbol !== undefined) return this.sections.find(({ code }) => code.symbol === symbol)?.first;
    return this.indexAt(section, this.instructions[instruction].targetPc);
  }

  private findCalls(): void {
    const indirect: InstructionIndex[] = [];
    for (const [instruction, decoded] of this.instructions.entries()) {
      if (decoded.kind !== 'call') continue;
      const target = this.targetOfCall(instruction);
      const callee = target === undefined ? undefined : this.routineOf[target];
      if (callee !== undefined && this.routines[callee].first === target) this.calls.push({ instruction, callee });
      else if (callee !== undefined) decoded.kind = 'branch';
      else if (isIndirectCall(this.sectionOf(instruction).code, decoded, this.pcOf(instruction)))
        indirect.push(instruction);
    }
    // What nothing calls by name must be called through a pointer.
    const called = new Set(this.calls.map(({ callee }) => callee));
    for (let callee = 1; callee < this.routines.length; callee++)
      if (!called.has(callee)) for (const instruction of indirect) this.calls.push({ instruction, callee });
  }

  private successorsWithinRoutine(instruction: InstructionIndex): InstructionIndex[] {
    const { kind, conditional, targetPc } = this.instructions[instruction];
    const section = this.sectionOf(instruction);
    const next = instruction + 1 < this.routines[this.routineOf[instruction]].end ? [instruction + 1] : [];
    if (kind !== 'branch' && kind !== 'jump-table' && kind !== 'exit' && kind !== 'return') return next;
    const table =
      kind === 'jump-table' ? section.code.jumpTables.find(({ pc }) => pc === this.pcOf(instruction)) : undefined;
    const targets = (table?.targets ?? [targetPc]).flatMap((pc) => this.indexAt(section, pc) ?? []);
    return conditional || (kind === 'jump-table' && !table) ? [...targets, ...next] : targets;
  }

  private linkCalls(): void {
    const returns = this.routines.map((): number[] => []);
    for (const [instruction, { kind }] of this.instructions.entries())
      if (kind === 'return') returns[this.routineOf[instruction]].push(instruction);
    const resumesAt = new Map(this.calls.map(({ instruction }) => [instruction, this.successors[instruction]]));
    for (const [instruction, resumes] of resumesAt)
      this.successors[instruction] = this.instructions[instruction].conditional ? [...resumes] : [];
    for (const { instruction, callee } of this.calls) {
      this.successors[instruction].push(this.routines[callee].first);
      for (const leaving of returns[callee]) this.successors[leaving].push(...(resumesAt.get(instruction) ?? []));
    }
  }
}
