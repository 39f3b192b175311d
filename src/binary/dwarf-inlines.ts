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
const Attribute = {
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
    for (;;) {
      const name = cursor.uleb();
      const form = cursor.uleb();
      if (form === 0) break;
      abbreviation.attributes.push([name, form]);
    }
    abbreviations.set(code, abbreviation);
  }
  return abbreviations;
}

/** A reader for each attribute form (DW_FORM_*) of DWARF 2 to 4, by its number. */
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
    1: () => resolve(cursor.offset, cursor.u64()), // addr
    3: () => block(cursor.u16()), // block2
    4: () => block(cursor.u32()), // block4
    5: () => cursor.u16(), // data2
    6: relocated, // data4
    7: () => cursor.u64(), // data8
    8: () => cursor.text(), // string
    9: () => block(cursor.uleb()), // block
    10: () => block(cursor.u8()), // block1
    11: () => cursor.u8(), // data1
    12: () => cursor.u8(), // flag
    13: () => cursor.sleb(), // sdata
    14: () => textAt(strings, relocated()), // strp
    15: () => cursor.uleb(), // udata
    16: () => (version === 2 ? resolve(cursor.offset, cursor.u64()).pc : relocated()), // ref_addr
    17: () => unitOffset + cursor.u8(), // ref1
    18: () => unitOffset + cursor.u16(), // ref2
    19: () => unitOffset + cursor.u32(), // ref4
    20: () => unitOffset + cursor.u64(), // ref8
    21: () => unitOffset + cursor.uleb(), // ref_udata
    23: relocated, // sec_offset
    24: () => block(cursor.uleb()), // exprloc
    25: () => 1, // flag_present
  };
}

/** The entries of functions and of inlined calls, the latter outermost first. */
function readEntries(elf: Elf): { functions: Map<number, Entry>; calls: Entry[] } {
  const functions = new Map<number, Entry>();
  const calls: Entry[] = [];
  const info = elf.section('.debug_info');
  const abbrev = elf.section('.debug_abbrev');
  if (!info || !abbrev) return { functions, calls };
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
      if (abbreviation.tag === Tag.compileUnit) lineUnit = entry.get(Attribute.lineUnit);
      else if (abbreviation.tag === Tag.subprogram) functions.set(entryOffset, entry);
      else if (abbreviation.tag === Tag.inlinedSubroutine) calls.push(entry.set(Attribute.lineUnit, lineUnit));
    }
  }
  return { functions, calls };
}

/** The inlined calls of each code section, by its index, outermost first. */
export function readInlinedCalls(elf: Elf): Map<number, InlinedCall[]> {
  const { functions, calls } = readEntries(elf);
  const nameOf = (entry?: Entry): Value =>
    entry?.get(Attribute.linkageName) ?? entry?.get(Attribute.oldLinkageName) ?? entry?.get(Attribute.name);
  const bySection = new Map<number, InlinedCall[]>();
  for (const call of calls) {
    const low = call.get(Attribute.lowPc);
    const high = call.get(Attribute.highPc);
    const origin = functions.get(Number(call.get(Attribute.abstractOrigin)));
    const name = nameOf(origin) ?? nameOf(functions.get(Number(origin?.get(Attribute.specification))));
    if (typeof low !== 'object' || high === undefined || name === undefined) continue;
    getOrCreate(bySection, low.section, () => []).push({
      startPc: low.pc,
      endPc: typeof high === 'object' ? high.pc : low.pc + Number(high),
      name: String(name),
      lineUnit: Number(call.get(Attribute.lineUnit) ?? 0),
      callFile: Number(call.get(Attribute.callFile) ?? 0),
      callLine: Number(call.get(Attribute.callLine) ?? 0),
    });
  }
  return bySection;
}
