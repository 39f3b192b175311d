/**
 * Puts probes into one function. They gather at the end of each basic block, which leaves its own code in one piece.
 */

import { getOrCreate } from '../../base/collections.ts';
import { SECTOR_BYTES } from '../../gpu/hardware.ts';
import { type Access, accessOf, isBarrier, targetsOf } from '../../gpu/ptx/operations.ts';
import type { Statement } from '../../gpu/ptx/syntax.ts';
import {
  AccessCounter,
  BasicBlockCounter,
  GuardCounter,
  type InstructionProbes,
} from '../../import/spool/probe-plan.ts';
import type { BasicBlock, Instruction, InstructionIndex } from './control-flow.ts';
import { accessProbe, basicBlockProbe, guardProbe, START_CLOCK, spacesOf, WORD_BYTES } from './probes.ts';

/** Takes so many counters, and returns the first. */
export type Allocate = (count: number) => number;

export class FunctionProbes {
  /** The probes of each instruction. */
  readonly probes: InstructionProbes[] = [];
  readonly before = new Map<Statement, string[]>();
  readonly after = new Map<Statement, string[]>();
  private readonly declared: Set<string>;
  private copies = 0;

  constructor(
    private readonly instructions: Instruction[],
    body: Statement[],
    private readonly allocate: Allocate,
  ) {
    // Hand-written PTX has registers without a percent sign, which look like variables.
    const names = body.flatMap(({ text }) =>
      text.startsWith('.reg') ? (text.match(/(?<=[\s,])[A-Za-z_$][\w$]*/g) ?? []) : [],
    );
    this.declared = new Set(names);
  }

  private isRegister(name: string): boolean {
    if (name.startsWith('%') || this.declared.has(name)) return true;
    // `.reg r1<9>` declares r10 to r18, and a count has at most ten digits.
    const digits = /\d*$/.exec(name.slice(-10))?.[0] ?? '';
    return [...digits].some((_, index) => this.declared.has(name.slice(0, -index - 1)));
  }

  /** The registers that keep guards and addresses until their probes run. */
  get registers(): string[] {
    return this.copies > 0 ? [`.reg .pred %hw_guard<${this.copies}>;`, `.reg .b64 %hw_address<${this.copies}>;`] : [];
  }

  add({ first, tail, end }: BasicBlock): void {
    const stretch = this.allocate(BasicBlockCounter.count);
    const code = basicBlockProbe(stretch, this.instructions.slice(first, end).some(isBarrier));
    const versions = new Map<string, number>();
    const guards = new Map<string, [copy: string, counter: number]>();
    const accesses = new Map<string, Partial<InstructionProbes>>();
    const versioned = (register: string): string => `${register}:${versions.get(register.replace('!', ''))}`;
    this.insert(first, [START_CLOCK]);
    for (let index = first; index < end; index++) {
      const instruction = this.instructions[index];
      if (instruction.changesScope) for (const known of [guards, accesses]) known.clear();
      const { guard: predicate } = instruction;
      const [guardCopy, guard] = predicate
        ? getOrCreate(guards, versioned(predicate), () => this.probeGuard(predicate, Math.min(index, tail), code))
        : [];
      this.probes[index] = { stretch, guard };
      const access = accessOf(instruction);
      if (access) {
        // Moving all addresses by a whole sector, or in shared and local memory by a word, changes no count.
        const granule = access.space && access.space !== 'global' ? WORD_BYTES : SECTOR_BYTES;
        const pattern = { ...access, base: versioned(access.base), offset: access.offset & (granule - 1), guard };
        const counters = getOrCreate(accesses, JSON.stringify(pattern), () =>
          this.probeAccess(access, guardCopy, index, code),
        );
        Object.assign(this.probes[index], counters);
      }
      for (const register of targetsOf(instruction)) versions.set(register, index);
    }
    if (tail < end) this.insert(tail, code);
    else this.after.set(this.instructions[end - 1].statement, code);
  }

  private probeGuard(predicate: string, index: InstructionIndex, code: string[]): [copy: string, counter: number] {
    const copy = `%hw_guard${this.copies}`;
    this.copies++;
    const counter = this.allocate(GuardCounter.count);
    this.insert(index, [`${predicate.startsWith('!') ? 'not' : 'mov'}.pred ${copy}, ${predicate.replace('!', '')};`]);
    code.push(...guardProbe(counter, copy));
    return [copy, counter];
  }

  private probeAccess(
    access: Access,
    guard: string | undefined,
    index: InstructionIndex,
    code: string[],
  ): Partial<InstructionProbes> {
    const copy = `%hw_address${this.copies}`;
    this.copies++;
    const isRegister = this.isRegister(access.base);
    // A variable is at the same place for all threads, and which place does not matter.
    const known: Access = isRegister ? access : { ...access, space: access.space ?? 'global' };
    const read = known.space === 'shared' || known.space === 'local' ? 'cvt.u64.u32' : 'mov.b64';
    this.insert(index, [isRegister ? `${read} ${copy}, ${access.base};` : `mov.b64 ${copy}, 0;`]);
    code.push(`add.s64 ${copy}, ${copy}, ${access.offset};`);
    const counters: Partial<InstructionProbes> = {};
    for (const space of spacesOf(known)) {
      counters[space] = this.allocate(AccessCounter.count);
      code.push(...accessProbe(counters[space], known, space, copy, guard));
    }
    return counters;
  }

  private insert(index: InstructionIndex, code: string[]): void {
    getOrCreate(this.before, this.instructions[index].statement, () => []).push(...code);
  }
}
