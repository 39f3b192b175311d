/** A kernel's code and all that it calls, as one list of instructions with its flow of control. */

import { type CodeModule, type CodeSection, INSTRUCTION_BYTES } from '../../gpu/code/module.ts';
import { decodeSection, type Instruction } from '../../gpu/sass/decode.ts';
import { instructionsOf } from '../../gpu/sass/listing.ts';

export interface PlacedSection {
  code: CodeSection;
  first: number;
}

export interface PlacedRoutine {
  name: string;
  section: PlacedSection;
  first: number;
  end: number;
}

export interface CallSite {
  at: number;
  callee: number;
}

/** The sections that a kernel can reach, itself first. Indirect calls may reach any of `indirectTargets`. */
export function reachableSections(module: CodeModule, kernel: CodeSection, indirectTargets: string[]): CodeSection[] {
  const reached = new Set([kernel]);
  for (const section of reached) {
    const callsIndirectly = (): boolean =>
      decodeSection(section.machineCode, module.architecture).some((instruction, index) =>
        isIndirectCall(section, instruction, index * INSTRUCTION_BYTES),
      );
    const symbols = section.calls.map(({ symbol }) => symbol);
    if (indirectTargets.length > 0 && callsIndirectly()) symbols.push(...indirectTargets);
    for (const callee of module.sections) if (symbols.includes(callee.symbol)) reached.add(callee);
  }
  return [...reached];
}

function isIndirectCall(section: CodeSection, { kind, targetPc }: Instruction, pc: number): boolean {
  return kind === 'call' && targetPc === undefined && !section.calls.some((call) => call.pc === pc);
}

/** Instructions are known by their index. Routine 0 is the kernel. */
export class Program {
  readonly instructions: Instruction[] = [];
  readonly sections: PlacedSection[] = [];
  readonly routines: PlacedRoutine[] = [];
  readonly routineOf: number[] = [];
  readonly calls: CallSite[] = [];
  readonly successors: number[][];
  readonly predecessors: number[][];

  constructor(
    readonly module: CodeModule,
    sections: CodeSection[],
  ) {
    for (const code of sections) this.place(code);
    this.findCalls();
    this.successors = this.instructions.map((_, at) => this.successorsWithinRoutine(at));
    this.linkCalls();
    this.predecessors = this.instructions.map(() => []);
    for (const [at, successors] of this.successors.entries())
      for (const next of successors) this.predecessors[next].push(at);
  }

  /** Whether only the instructions' text is known. */
  get isListed(): boolean {
    return this.sections[0].code.assembly !== undefined;
  }

  sectionOf(at: number): PlacedSection {
    return this.routines[this.routineOf[at]].section;
  }

  pcOf(at: number): number {
    return (at - this.sectionOf(at).first) * INSTRUCTION_BYTES;
  }

  indexAt({ code, first }: PlacedSection, pc: number | undefined): number | undefined {
    const isInside = pc !== undefined && pc >= 0 && pc < code.machineCode.length;
    return isInside ? first + Math.floor(pc / INSTRUCTION_BYTES) : undefined;
  }

  private place(code: CodeSection): void {
    const section = { code, first: this.instructions.length };
    this.sections.push(section);
    for (const instruction of instructionsOf(code, this.module.architecture)) this.instructions.push(instruction);
    for (const [index, { name }] of code.routines.entries()) {
      const first = this.routineOf.length;
      const end = this.indexAt(section, code.routines[index + 1]?.pc) ?? this.instructions.length;
      for (let at = first; at < end; at++) this.routineOf.push(this.routines.length);
      this.routines.push({ name, section, first, end });
    }
  }

  /** Where a call leads, if that is known. The compiler also uses calls as long jumps within a routine. */
  private targetOfCall(at: number): number | undefined {
    const section = this.sectionOf(at);
    const symbol = section.code.calls.find(({ pc }) => pc === this.pcOf(at))?.symbol;
    if (symbol !== undefined) return this.sections.find(({ code }) => code.symbol === symbol)?.first;
    return this.indexAt(section, this.instructions[at].targetPc);
  }

  private findCalls(): void {
    const indirect: number[] = [];
    for (const [at, instruction] of this.instructions.entries()) {
      if (instruction.kind !== 'call') continue;
      const target = this.targetOfCall(at);
      const callee = target === undefined ? undefined : this.routineOf[target];
      if (callee !== undefined && this.routines[callee].first === target) this.calls.push({ at, callee });
      else if (callee !== undefined) instruction.kind = 'branch';
      else if (isIndirectCall(this.sectionOf(at).code, instruction, this.pcOf(at))) indirect.push(at);
    }
    // What nothing calls by name must be called through a pointer.
    const called = new Set(this.calls.map(({ callee }) => callee));
    for (let callee = 1; callee < this.routines.length; callee++)
      if (!called.has(callee)) for (const at of indirect) this.calls.push({ at, callee });
  }

  private successorsWithinRoutine(at: number): number[] {
    const { kind, conditional, targetPc } = this.instructions[at];
    const section = this.sectionOf(at);
    const next = at + 1 < this.routines[this.routineOf[at]].end ? [at + 1] : [];
    if (kind !== 'branch' && kind !== 'jump-table' && kind !== 'exit' && kind !== 'return') return next;
    const table = kind === 'jump-table' ? section.code.jumpTables.find(({ pc }) => pc === this.pcOf(at)) : undefined;
    const targets = (table?.targets ?? [targetPc]).flatMap((pc) => this.indexAt(section, pc) ?? []);
    return conditional || (kind === 'jump-table' && !table) ? [...targets, ...next] : targets;
  }

  private linkCalls(): void {
    const returns = this.routines.map((): number[] => []);
    for (const [at, { kind }] of this.instructions.entries())
      if (kind === 'return') returns[this.routineOf[at]].push(at);
    const resumesAt = new Map(this.calls.map(({ at }) => [at, this.successors[at]]));
    for (const [at, resumes] of resumesAt) this.successors[at] = this.instructions[at].conditional ? [...resumes] : [];
    for (const { at, callee } of this.calls) {
      this.successors[at].push(this.routines[callee].first);
      for (const leaving of returns[callee]) this.successors[leaving].push(...(resumesAt.get(at) ?? []));
    }
  }
}
