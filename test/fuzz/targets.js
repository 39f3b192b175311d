// What is fuzzed. Each target has sound files, a way to damage one, and a way to read the result.

import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { Elf } from '../../dist/binary/elf.js';
import { hostBuildOf } from '../../dist/binary/host-build.js';
import { importFiles } from '../../dist/import/importers.js';
import { convertSpools } from '../../dist/import/spool/convert.js';
import { inspect } from '../../dist/index.js';
import { RowBatch } from '../../dist/profile/row-batch.js';
import { ROOT } from '../support/examples.js';
import { withProfile } from '../support/run.js';
import { mutatedBytes, mutatedElf, mutatedJson, mutatedSpool, mutatedText } from './mutations.js';
import * as seeds from './seeds.js';

const ZOO = join(ROOT, 'examples/zoo-h100.hotwarp');
const CODE = join('code', readdirSync(join(ZOO, 'code'))[0]);

/** Keeps nothing, which lets a reader see a hundred times as many files. */
export function discardingSink() {
  const batches = {};
  const batch = (table) => {
    batches[table] ??= new RowBatch(table);
    return batches[table];
  };
  return { batch, drain: async () => {}, addModule() {}, addSource() {} };
}

const analyse = (path) =>
  withProfile(path, async (profile) => [await profile.report(), await profile.functions(), await profile.lines()]);

const oneOf =
  (...mutations) =>
  (bytes, random) =>
    random.pick(mutations)(bytes, random);
const inElf = (names) => (bytes, random) => mutatedElf(bytes, random, names);

/** A copy of the example profile, with one file replaced. */
function inProfile(name, encode) {
  return {
    save(path, bytes) {
      cpSync(ZOO, path, { recursive: true });
      writeFileSync(join(path, name), encode(bytes));
    },
    read: analyse,
  };
}

const spool = { seeds: seeds.spools, mutate: mutatedSpool };
const text = { seeds: seeds.tables, mutate: mutatedText };
const json = { seeds: seeds.traces, mutate: oneOf(mutatedJson, mutatedText) };

export const TARGETS = {
  spool: { ...spool, read: (path) => convertSpools([path], undefined, discardingSink()) },
  elf: {
    seeds: seeds.cubins,
    mutate: oneOf(mutatedBytes, inElf(/^\.(nv\.info|rel|symtab|text|note|(sh)?strtab)/)),
    read: inspect,
  },
  'host-elf': {
    seeds: seeds.hostPrograms,
    mutate: oneOf(mutatedBytes, inElf(/tab$/)),
    read: (path) => hostBuildOf(path, new Elf(readFileSync(path))),
  },
  dwarf: { seeds: seeds.cubins, mutate: inElf(/debug_(line|info|abbrev|str)/), read: inspect },
  'fat-binary': { seeds: seeds.fatBinaries, mutate: mutatedBytes, read: inspect },
  ptx: {
    seeds: seeds.ptxTexts,
    mutate: mutatedText,
    read: (path) => inspect(path).then(() => seeds.probedKernel(readFileSync(path))),
  },
  text: { ...text, read: (path) => importFiles([path], discardingSink()) },
  json: { ...json, read: (path) => importFiles([path], discardingSink()) },
  // What a reader lets through must not trip the store or the analyses either.
  'spool-report': { ...spool, read: analyse },
  'text-report': { ...text, read: analyse },
  'json-report': { ...json, read: analyse },
  manifest: {
    seeds: () => [readFileSync(join(ZOO, 'manifest.json'))],
    mutate: mutatedJson,
    ...inProfile('manifest.json', (bytes) => bytes),
  },
  code: { seeds: () => [gunzipSync(readFileSync(join(ZOO, CODE)))], mutate: mutatedJson, ...inProfile(CODE, gzipSync) },
};

export function saveCase(name, path, bytes) {
  rmSync(path, { recursive: true, force: true });
  (TARGETS[name].save ?? writeFileSync)(path, bytes);
}
