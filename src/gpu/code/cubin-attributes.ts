/** What ptxas notes about a function in `.nv.info`. */

import { getOrCreate } from '../../base/collections.ts';
import { Cursor } from '../../binary/cursor.ts';
import type { Elf } from '../../binary/elf.ts';
import type { CodeSection } from './module.ts';

const SIZED_FORMAT = 4;
const Attribute = {
  frameSize: 0x11,
  leastStack: 0x12,
  registerLimit: 0x1b,
  registers: 0x2f,
  jumpTables: 0x34,
  annotations: 0x55,
} as const;
const SPILL_ANNOTATION = 1;
const NO_REGISTER_LIMIT = 255;
const UNKNOWN_STACK = 0xffffffff;

export type Resources = Pick<CodeSection, 'registers' | 'stackBytes'>;

function* attributesIn(elf: Elf, name: string): Generator<[attribute: number, value: number, payload: Cursor]> {
  for (const cursor = new Cursor(elf.section(name)?.bytes ?? new Uint8Array(), '.nv.info'); !cursor.atEnd; ) {
    const [format, attribute, value] = [cursor.u8(), cursor.u8(), cursor.u16()];
    yield [attribute, value, new Cursor(cursor.take(format === SIZED_FORMAT ? value : 0), '.nv.info')];
  }
}

/** By symbol. */
export function resourcesIn(elf: Elf): Map<string, Resources> {
  const found = new Map<string, Resources>();
  for (const [attribute, , payload] of attributesIn(elf, '.nv.info')) {
    if (attribute !== Attribute.registers && attribute !== Attribute.frameSize && attribute !== Attribute.leastStack)
      continue;
    const [own, value] = [getOrCreate(found, elf.symbols[payload.u32()]?.name, () => ({})), payload.u32()];
    if (attribute === Attribute.registers) own.registers = value;
    else if (value !== UNKNOWN_STACK) own.stackBytes = Math.max(own.stackBytes ?? 0, value);
  }
  return found;
}

export function attributesOf(elf: Elf, symbol: string): Pick<CodeSection, 'jumpTables' | 'registerLimit' | 'spills'> {
  const found: ReturnType<typeof attributesOf> = { jumpTables: [] };
  for (const [attribute, value, payload] of attributesIn(elf, `.nv.info.${symbol}`)) {
    if (attribute === Attribute.registerLimit && value < NO_REGISTER_LIMIT) found.registerLimit = value;
    while (attribute === Attribute.annotations && !payload.atEnd && payload.u32() === SPILL_ANNOTATION) {
      payload.skip(4);
      found.spills = (found.spills ?? 0) + 1;
    }
    while (attribute === Attribute.jumpTables && !payload.atEnd) {
      const table = { pc: payload.u32(), targets: [] as number[] };
      payload.skip(4);
      for (let left = payload.u32(); left > 0; left--) table.targets.push(payload.u32());
      found.jumpTables.push(table);
    }
  }
  return found;
}
