/** Inlined calls from `.debug_info`. Builds with -G describe them there, and not in the line table. */

import { getOrCreate } from '../base/collections.ts';
import { HotwarpError } from '../base/errors.ts';
import { Cursor, textAt } from './cursor.ts';
import { addressResolver, type CodeAddress, type Elf } from './elf.ts';

export interface InlinedCall {
  startPc: number;
  endPc: number;
  name: string;
  /** The offset of the line table unit whose files `callFile` numbers, from 1. */
  lineUnit: number;
  callFile: number;
  callLine: number;
}

interface Abbreviation {
  tag: number;
  attributes: [name: number, form: number][];
}

type Value = number | string | CodeAddress | undefined;
type Entry = Map<number, Value>;

const Tag = { compileUnit: 0x11, inlinedSubroutine: 0x1d, subprogram: 0x2e } as const;
const At = {
  name: 0x03,
  lineUnit: 0x10,
  lowPc: 0x11,
  highPc: 0x12,
  abstractOrigin: 0x31,
  specification: 0x47,
  callFile: 0x58,
  callLine: 0x59,
  linkageName: 0x6e,
  oldLinkageName: 0x2007,
} as const;

function readAbbreviations(cursor: Cursor): Map<number, Abbreviation> {
  const abbreviations = new Map<number, Abbreviation>();
  for (let code = cursor.uleb(); code !== 0; code = cursor.atEnd ? 0 : cursor.uleb()) {
    const abbreviation: Abbreviation = { tag: cursor.uleb(), attributes: [] };
    cursor.skip(1);
    for (let name = cursor.uleb(), form = cursor.uleb(); form !== 0; name = cursor.uleb(), form = cursor.uleb())
      abbreviation.attributes.push([name, form]);
    abbreviations.set(code, abbreviation);
  }
  return abbreviations;
}

/** A reader for each attribute form of DWARF 2 to 4, by its number. */
function formReaders(
  cursor: Cursor,
  unitOffset: number,
  version: number,
  resolve: ReturnType<typeof addressResolver>,
  strings: Uint8Array,
): Record<number, () => Value> {
  const relocated = (): number => resolve(cursor.offset, cursor.u32()).pc;
  const block = (length: number): undefined => void cursor.skip(length);
  return {
    1: () => resolve(cursor.offset, cursor.u64()),
    3: () => block(cursor.u16()),
    4: () => block(cursor.u32()),
    5: () => cursor.u16(),
    6: relocated,
    7: () => cursor.u64(),
    8: () => cursor.text(),
    9: () => block(cursor.uleb()),
    10: () => block(cursor.u8()),
    11: () => cursor.u8(),
    12: () => cursor.u8(),
    13: () => cursor.sleb(),
    14: () => textAt(strings, relocated()),
    15: () => cursor.uleb(),
    16: () => (version === 2 ? resolve(cursor.offset, cursor.u64()).pc : relocated()),
    17: () => unitOffset + cursor.u8(),
    18: () => unitOffset + cursor.u16(),
    19: () => unitOffset + cursor.u32(),
    20: () => unitOffset + cursor.u64(),
    21: () => unitOffset + cursor.uleb(),
    23: relocated,
    24: () => block(cursor.uleb()),
    25: () => 1,
  };
}

/** The entries of functions and of inlined calls, the latter outermost first. */
function readEntries(elf: Elf): { functions: Map<number, Entry>; calls: Entry[] } {
  const found = { functions: new Map<number, Entry>(), calls: [] as Entry[] };
  const [info, abbrev] = [elf.section('.debug_info'), elf.section('.debug_abbrev')];
  if (!info || !abbrev) return found;
  const resolve = addressResolver(elf, info);
  const strings = elf.section('.debug_str')?.bytes ?? new Uint8Array();

  for (const units = new Cursor(info.bytes, info.name); !units.atEnd; ) {
    const unitOffset = units.offset;
    const bodyOffset = units.skip(units.u32());
    const cursor = new Cursor(info.bytes.subarray(0, units.offset), info.name, bodyOffset);
    const readers = formReaders(cursor, unitOffset, cursor.u16(), resolve, strings);
    const abbreviations = readAbbreviations(
      new Cursor(abbrev.bytes, abbrev.name, resolve(cursor.offset, cursor.u32()).pc),
    );
    cursor.skip(1);
    let lineUnit: Value = 0;
    while (!cursor.atEnd) {
      const entryOffset = cursor.offset;
      const abbreviation = abbreviations.get(cursor.uleb());
      if (!abbreviation) continue;
      const entry: Entry = new Map();
      for (const [name, form] of abbreviation.attributes) {
        if (!readers[form]) throw new HotwarpError(`Its debug information has the unknown form ${form}`);
        entry.set(name, readers[form]());
      }
      if (abbreviation.tag === Tag.compileUnit) lineUnit = entry.get(At.lineUnit);
      else if (abbreviation.tag === Tag.subprogram) found.functions.set(entryOffset, entry);
      else if (abbreviation.tag === Tag.inlinedSubroutine) found.calls.push(entry.set(At.lineUnit, lineUnit));
    }
  }
  return found;
}

/** The inlined calls of each code section, by its index, outermost first. */
export function readInlinedCalls(elf: Elf): Map<number, InlinedCall[]> {
  const { functions, calls } = readEntries(elf);
  const nameOf = (entry?: Entry): Value =>
    entry?.get(At.linkageName) ?? entry?.get(At.oldLinkageName) ?? entry?.get(At.name);
  const bySection = new Map<number, InlinedCall[]>();
  for (const call of calls) {
    const [low, high] = [call.get(At.lowPc), call.get(At.highPc)];
    const origin = functions.get(Number(call.get(At.abstractOrigin)));
    const name = nameOf(origin) ?? nameOf(functions.get(Number(origin?.get(At.specification))));
    if (typeof low !== 'object' || high === undefined || name === undefined) continue;
    getOrCreate(bySection, low.section, () => []).push({
      startPc: low.pc,
      endPc: typeof high === 'object' ? high.pc : low.pc + Number(high),
      name: String(name),
      lineUnit: Number(call.get(At.lineUnit) ?? 0),
      callFile: Number(call.get(At.callFile) ?? 0),
      callLine: Number(call.get(At.callLine) ?? 0),
    });
  }
  return bySection;
}
