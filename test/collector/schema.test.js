// What the collector and TypeScript share is declared once, in collector/schema and collector/targets.json.

import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { generatedFiles } from '../../collector/schema/generate.js';
import { layOut } from '../../collector/schema/layout.js';
import { MAGIC, NONE, STRUCTS, VERSION } from '../../collector/schema/records.js';
import { dispatchTo, SpoolFile } from '../../dist/import/spool/spool-file.js';
import { ROOT } from '../support/examples.js';
import { scratchFolder } from '../support/run.js';
import { pack, SpoolBuilder } from '../support/spool-builder.js';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const collectorFiles = readdirSync(join(ROOT, 'collector'), { recursive: true });

/** In the form of spool-v1.txt. */
function linesOf({ name, type, releasedSize, tail, fields, enums }) {
  const heading = [...(type ? [`type ${type}`] : []), `${releasedSize} bytes`, ...(tail ? ['a tail'] : [])];
  return [
    `${name}: ${heading.join(', ')}`,
    ...fields.map((field) => `${name}.${field.name}: ${field.storage} at ${field.offsets.join(', ')}`),
    ...Object.entries(enums).flatMap(([enumName, values]) =>
      Object.entries(values).map(([member, value]) => `${name}.${enumName}.${member} = ${value}`),
    ),
  ];
}

function brokenReleasedLines(structs) {
  const lines = new Set(Object.values(layOut(structs)).flatMap(linesOf));
  const released = read('test/collector/spool-v1.txt').match(/^\w.*/gm);
  return released.filter((line) => !lines.has(line));
}

function changed(name, change) {
  return { ...STRUCTS, [name]: { ...STRUCTS[name], ...change } };
}

test.each(Object.keys(generatedFiles()))('%s is up to date', (path) => {
  expect(read(path), 'Run: npm run generate').toBe(generatedFiles()[path]);
});

test('the released layout of spool version 1 is unchanged', () => {
  expect([MAGIC, VERSION, NONE]).toEqual(['HWSPOOL\n', 1, 2 ** 32 - 1]);
  expect(brokenReleasedLines(STRUCTS)).toEqual([]);
});

test('a record may gain appended fields, and may change in no other way', () => {
  const dependency = (change) => brokenReleasedLines(changed('Dependency', change));
  expect(dependency({ appended: { queue: 'u32' } })).toEqual([]);
  expect(dependency({ fields: { awaited: 'u32', correlation: 'u32' } })).toHaveLength(2);
  expect(dependency({ fields: { ...STRUCTS.Dependency.fields, queue: 'u32' } })).toEqual([
    'Dependency: type 19, 8 bytes',
  ]);
});

test.each([
  ['Stack', { appended: { more: 'u32' } }, 'Stack cannot gain fields'],
  ['Work', { appended: { more: 'u64' } }, 'Work cannot gain fields'],
  ['Memset', { appended: { small: 'u32', large: 'u64' } }, 'Memset.large is misaligned'],
  ['Memset', { appended: { small: 'u32' } }, 'Memset ends in padding'],
  ['Memset', { appended: { more: 'long' } }, 'unknown type long'],
  ['Memset', { type: 5 }, 'both of type 5'],
])('the schema refuses %s with %j', (name, change, message) => {
  expect(() => layOut(changed(name, change))).toThrow(message);
});

test('a reader that knows of an appended field reads older, shorter records, and newer, longer ones', () => {
  const { Dependency } = layOut(changed('Dependency', { appended: { queue: 'u32' } }));
  const released = pack('Dependency', { correlation: 1, awaited: 2 });
  const path = join(scratchFolder(), 'versions.spool');
  const spool = new SpoolBuilder()
    .record(Dependency.type, released)
    .record(Dependency.type, released.subarray(0, 4))
    .record(Dependency.type, released, Buffer.of(3, 0, 0, 0))
    .record(999, released)
    .record(Dependency.type, released, Buffer.of(4, 0, 0, 0), Buffer.alloc(20, 0xff));
  writeFileSync(path, spool.bytes());

  const rows = [];
  const readRow = (body) => rows.push(Dependency.fields.map(({ offsets }) => body.u32(offsets[0])));
  const file = new SpoolFile(path);
  Array.from(file.scan(dispatchTo({ [Dependency.type]: readRow }, { [Dependency.type]: Dependency })));
  file.close();
  expect(rows).toEqual([
    [1, 2, 0],
    [1, 2, 3],
    [1, 2, 4],
  ]);
});

test('the collector names settings and features only through the schema', () => {
  const written = collectorFiles.filter((path) => /(?<!\.generated)\.(h|cpp)$/.test(path));
  expect(written.filter((path) => /"HOTWARP_[A-Z]|\bisOn\("/.test(read(`collector/${path}`)))).toEqual([]);
});

test('each folder of sources is in one unit, and each unit in a target', () => {
  const { units, targets } = JSON.parse(read('collector/targets.json'));
  const folders = new Set(collectorFiles.filter((path) => path.endsWith('.cpp')).map(dirname));
  const unitFolders = Object.values(units).flatMap((unit) => unit.folders);
  expect(unitFolders.sort()).toEqual([...folders].sort());
  expect(new Set(Object.values(targets).flatMap((target) => target.units))).toEqual(new Set(Object.keys(units)));
});
