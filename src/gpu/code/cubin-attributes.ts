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
    const format = cursor.u8();
    const attribute = cursor.u8();
    const value = cursor.u16();
    yield [attribute, value, new Cursor(cursor.take(format === SIZED_FORMAT ? value : 0), '.nv.info')];
  }
}

/** Each function's registers and stack, by its symbol. */
export function resourcesIn(elf: Elf): Map<string, Resources> {
  const resources = new Map<string, Resources>();
  for (const [attribute, , payload] of attributesIn(elf, '.nv.info')) {
    if (attribute !== Attribute.registers && attribute !== Attribute.frameSize && attribute !== Attribute.leastStack)
      continue;
    const entry = getOrCreate(resources, elf.symbols[payload.u32()]?.name, () => ({}));
    const value = payload.u32();
    if (attribute === Attribute.registers) entry.registers = value;
    else if (value !== UNKNOWN_STACK) entry.stackBytes = Math.max(entry.stackBytes ?? 0, value);
  }
  return resources;
}

export function attributesOf(elf: Elf, symbol: string): Pick<CodeSection, 'jumpTables' | 'registerLimit' | 'spills'> {
  const attributes: ReturnType<typeof attributesOf> = { jumpTables: [] };
  for (const [attribute, value, payload] of attributesIn(elf, `.nv.info.${symbol}`)) {
    if (attribute === Attribute.registerLimit && value < NO_REGISTER_LIMIT) attributes.registerLimit = value;
    while (attribute === Attribute.annotations && !payload.atEnd && payload.u32() === SPILL_ANNOTATION) {
      payload.skip(4);
      attributes.spills = (attributes.spills ?? 0) + 1;
    }
    while (attribute === Attribute.jumpTables && !payload.atEnd) {
      const table = { pc: payload.u32(), targets: [] as number[] };
      payload.skip(4);
      for (let left = payload.u32(); left > 0; left--) table.targets.push(payload.u32());
      attributes.jumpTables.push(table);
    }
  }
  return attributes;
}
