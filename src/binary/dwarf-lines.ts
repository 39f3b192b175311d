/**
 * DWARF 2 to 4 line tables as ptxas writes them.
 *
 * A table is a program for a state machine whose registers include the PC, the file and the line. Some opcodes change
 * a register, and some emit a row, which holds until the next row's PC. A sequence is a run of rows in one code section.
 * NVIDIA adds two registers for inlining: the number of the earlier row that is the call site, and the inlined
 * function's name. Following `caller` from a row thus gives its whole inline stack.
 */

import { posix } from 'node:path';
import { getOrCreate } from '../base/collections.ts';
import { HotwarpError } from '../base/errors.ts';
import { Cursor } from './cursor.ts';
import { addressResolver, type Elf, type ElfSection } from './elf.ts';

export interface LineRow {
  pc: number;
  file?: CompiledFile;
  /** 0 where the code has no line, and at the end of a sequence. */
  line: number;
  /** The row of the call that was inlined here. */
  caller?: LineRow;
  /** Where the inlined function's name is in `.debug_str`. */
  nameOffset?: number;
}

export interface LineTable {
  /** Rows in the order of their PCs, by the index of the code section that they describe. */
  rowsBySection: Map<number, LineRow[]>;
  /** Each unit's files, by the unit's offset. */
  filesByUnit: Map<number, CompiledFile[]>;
}

interface UnitHeader {
  instructionBytes: number;
  lineBase: number;
  lineRange: number;
  opcodeBase: number;
  operandCounts: Uint8Array;
  files: CompiledFile[];
  nameBase: number;
}

const Standard = { copy: 1, advancePc: 2, advanceLine: 3, setFile: 4, constAddPc: 8, fixedAdvancePc: 9 } as const;
const Extended = { endSequence: 1, setAddress: 2, inlinedCall: 0x90, setFunctionName: 0x91 } as const;

function joinPath(folder: string | undefined, name: string): string {
  return posix.isAbsolute(name) ? posix.normalize(name) : posix.join(folder ?? '', name);
}

function readHeader(cursor: Cursor): UnitHeader {
  const version = cursor.u16();
  if (version < 2 || version > 4) throw new HotwarpError(`Its line table has DWARF version ${version}, not 2 to 4`);
  const programOffset = cursor.u32() + cursor.offset;
  const instructionBytes = cursor.u8();
  cursor.skip(version === 4 ? 2 : 1);
  const lineBase = cursor.i8();
  const lineRange = cursor.u8() || 1;
  const opcodeBase = cursor.u8();
  const operandCounts = cursor.take(opcodeBase - 1);
  const folders: string[] = [];
  for (let folder = cursor.text(); folder; folder = cursor.text()) folders.push(folder);
  const files: CompiledFile[] = [];
  for (let name = cursor.text(); name; name = cursor.text()) {
    const path = joinPath(folders[cursor.uleb() - 1], name);
    files.push({ path, modifiedS: cursor.uleb() || undefined, bytes: cursor.uleb() || undefined });
  }
  const nameBase = programOffset - cursor.offset >= 4 ? cursor.u32() : 0;
  cursor.skip(programOffset - cursor.offset);
  return { instructionBytes, lineBase, lineRange, opcodeBase, operandCounts, files, nameBase };
}

/** Runs a unit's program up to the end of its next sequence. */
function readSequence(
  cursor: Cursor,
  header: UnitHeader,
  resolve: ReturnType<typeof addressResolver>,
): { section: number; rows: LineRow[] } {
  const rows: LineRow[] = [];
  let section = 0;
  let pc = 0;
  let file = 1;
  let line = 1;
  let callerRow = 0;
  let nameOffset = 0;
  const emit = (): void => {
    const caller = callerRow > 0 ? rows[callerRow - 1] : undefined;
    rows.push({
      pc,
      file: header.files[file - 1],
      line,
      caller,
      nameOffset: caller ? header.nameBase + nameOffset : undefined,
    });
  };
  const pcAdvance = (opcode: number): number =>
    Math.floor((opcode - header.opcodeBase) / header.lineRange) * header.instructionBytes;

  while (!cursor.atEnd) {
    const opcode = cursor.u8();
    if (opcode >= header.opcodeBase) {
      pc += pcAdvance(opcode);
      line += header.lineBase + ((opcode - header.opcodeBase) % header.lineRange);
      emit();
    } else if (opcode === 0) {
      const end = cursor.uleb() + cursor.offset;
      const extended = cursor.u8();
      if (extended === Extended.setAddress) ({ section, pc } = resolve(cursor.offset, cursor.u64()));
      else if (extended === Extended.inlinedCall) {
        callerRow = cursor.uleb();
        nameOffset = cursor.uleb();
      } else if (extended === Extended.setFunctionName) nameOffset = cursor.uleb();
      cursor.skip(end - cursor.offset);
      if (extended === Extended.endSequence) break;
    } else if (opcode === Standard.copy) emit();
    else if (opcode === Standard.advancePc) pc += cursor.uleb() * header.instructionBytes;
    else if (opcode === Standard.advanceLine) line += cursor.sleb();
    else if (opcode === Standard.setFile) file = cursor.uleb();
    else if (opcode === Standard.constAddPc) pc += pcAdvance(255);
    else if (opcode === Standard.fixedAdvancePc) pc += cursor.u16();
    else for (let left = header.operandCounts[opcode - 1]; left > 0; left--) cursor.uleb();
  }
  return { section, rows: [...rows, { pc, line: 0 }] };
}

export function readLineTable(elf: Elf, debugLine: ElfSection | undefined): LineTable {
  const table: LineTable = { rowsBySection: new Map(), filesByUnit: new Map() };
  if (!debugLine) return table;
  const resolve = addressResolver(elf, debugLine);
  const sequences = new Map<number, LineRow[][]>();
  for (const units = new Cursor(debugLine.bytes, debugLine.name); !units.atEnd; ) {
    const unitOffset = units.offset;
    const bodyOffset = units.skip(units.u32());
    if (bodyOffset === units.offset) continue;
    const cursor = new Cursor(debugLine.bytes.subarray(0, units.offset), debugLine.name, bodyOffset);
    const header = readHeader(cursor);
    table.filesByUnit.set(unitOffset, header.files);
    while (!cursor.atEnd) {
      const { section, rows } = readSequence(cursor, header, resolve);
      getOrCreate(sequences, section, () => []).push(rows);
    }
  }
  for (const [section, sectionSequences] of sequences)
    table.rowsBySection.set(section, sectionSequences.sort((a, b) => a[0].pc - b[0].pc).flat());
  return table;
}

export interface CompiledFile {
  path: string;
  bytes?: number;
  modifiedS?: number;
}
