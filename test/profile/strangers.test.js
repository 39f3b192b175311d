// Files from someone else: what they cannot make us read, write or print.

import { cpSync, existsSync, mkdirSync, readFileSync, renameSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Elf } from '../../dist/binary/elf.js';
import { HostSymbols } from '../../dist/binary/host-symbols.js';
import { main } from '../../dist/cli/main.js';
import { Database } from '../../dist/profile/duckdb/database.js';
import { layout } from '../../dist/profile/layout.js';
import { SourceRoots } from '../../dist/profile/source-files.js';
import { sqlText } from '../../dist/profile/sql.js';
import { ProfileStore } from '../../dist/profile/store.js';
import { claimOutput } from '../../dist/record/output-folder.js';
import { ROOT } from '../support/examples.js';
import { fixture } from '../support/fixtures.js';
import { hotwarp, scratchFolder, withProfile } from '../support/run.js';
import { MS, SpoolBuilder } from '../support/spool-builder.js';
import { Type } from '../support/spool-records.js';
import { FAKES, hasFakes } from '../support/tools.js';

function copyOfZoo() {
  const path = join(scratchFolder(), 'zoo.hotwarp');
  cpSync(join(ROOT, 'examples/zoo-h100.hotwarp'), path, { recursive: true });
  return path;
}

function saved(name, content, folder = scratchFolder()) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

/** Runs a command in this process, since starting one would be most of the cost. */
async function printedBy(...args) {
  let text = '';
  const keep = (part) => {
    text += part;
    return true;
  };
  const spies = [process.stdout, process.stderr].map((stream) => vi.spyOn(stream, 'write').mockImplementation(keep));
  await main(args).finally(() => spies.map((spy) => spy.mockRestore()));
  const status = process.exitCode ?? 0;
  process.exitCode = undefined;
  return { text, status };
}

describe('a source file that a spool names', () => {
  function linesKept(file, host, options) {
    const code = {
      symbol: 'k',
      isKernel: true,
      calls: [],
      jumpTables: [],
      assembly: ['ret;'],
      probes: [{ stretch: 0 }],
    };
    const plan = {
      architecture: 90,
      files: [file],
      functions: [{ ...code, frames: [{ file: 0, line: 1 }], frameOf: [0] }],
    };
    const spool = new SpoolBuilder({ host })
      .record(Type.probed, Buffer.alloc(16), Buffer.from(JSON.stringify(plan)))
      .save();
    return withProfile(spool, (profile) => profile.source(file.path).lines, options);
  }
  const folder = scratchFolder();
  const path = saved('mine.py', 'private', folder);

  test('is read if the spool is of this host', async () => {
    expect(await linesKept({ path }, hostname())).toEqual(['private']);
  });

  test('from elsewhere, only if the spool knows its size and time, or the user names its folder', async () => {
    const known = { path, bytes: 7, modifiedS: Math.floor(statSync(path).mtimeMs / 1000) };
    expect(await linesKept({ path }, 'elsewhere')).toEqual([]);
    expect(await linesKept({ ...known, modifiedS: known.modifiedS + 1 }, 'elsewhere')).toEqual([]);
    expect(await linesKept(known, 'elsewhere')).toEqual(['private']);
    expect(await linesKept({ path }, 'elsewhere', { sourceRoots: [folder] })).toEqual(['private']);
  });

  test('is never something else behind a link', async () => {
    symlinkSync(saved('key', 'private'), join(folder, 'link.cu'));
    expect(await linesKept({ path: join(folder, 'link.cu') }, hostname())).toEqual([]);
  });
});

test.skipIf(!hasFakes)('a spool from elsewhere gets the symbols of a program only by its whole build id', async () => {
  const path = join(FAKES, 'program');
  const elf = new Elf(readFileSync(path));
  const id = Buffer.from(elf.section('.note.gnu.build-id').bytes.subarray(16)).toString('hex');
  const address = elf.symbols.find(({ name }) => name === 'main').value;
  const symbolFor = async (buildId, isLocal) =>
    (await HostSymbols.read({ path, buildId, isLocal })?.locate([address], false))?.[0][0].symbol;
  const found = await Promise.all([
    symbolFor(id, false),
    symbolFor('', true),
    symbolFor('', false),
    symbolFor(id[0], false),
  ]);
  expect(found).toEqual(['main', 'main', undefined, undefined]);
});

describe('a profile', () => {
  function zooWithManifest(change) {
    const path = copyOfZoo();
    const manifest = JSON.parse(readFileSync(layout.manifest(path)));
    change(manifest);
    writeFileSync(layout.manifest(path), JSON.stringify(manifest));
    return path;
  }

  test.for(['tables/calls/part-00000.parquet', 'tables/calls', 'tables', 'sources', 'code', 'manifest.json'])(
    'whose %s is a link is refused',
    async (name) => {
      const [path, outside] = [copyOfZoo(), join(scratchFolder(), 'outside')];
      renameSync(join(path, name), outside);
      symlinkSync(outside, join(path, name));
      await expect(withProfile(path, () => {})).rejects.toThrow(/not a plain file/);
    },
  );

  test('opens through a link to its folder', async () => {
    const link = join(scratchFolder(), 'latest');
    symlinkSync(copyOfZoo(), link);
    expect((await withProfile(link, (profile) => profile.sql('SELECT count(*) FROM kernels'))).rows).toEqual([[160]]);
  });

  test.for([
    ['deviceFilter[0]', (manifest) => Object.assign(manifest, { deviceFilter: ['0) OR (1'] })],
    ['devices[0].smCount', (manifest) => Object.assign(manifest.devices[0], { smCount: '(SELECT 1)' })],
    ['processes[0].shiftNs', (manifest) => Object.assign(manifest.processes[0], { shiftNs: 1e300 })],
    ['tables.calls.parts', (manifest) => Object.assign(manifest.tables.calls, { parts: '1' })],
    ['tables.kernels.columns', (manifest) => manifest.tables.kernels.columns.shift()],
    ['later', (manifest) => Object.assign(manifest, { later: JSON.parse('['.repeat(100) + ']'.repeat(100)) })],
  ])('with an unsound %s is refused by that name', async ([place, change]) => {
    const path = zooWithManifest(change);
    await expect(withProfile(path, () => {})).rejects.toThrow(`${place} is missing or not valid`);
  });

  test('whose manifest overstates its rows is not cut into periods for them', async () => {
    const path = zooWithManifest(({ tables }) => Object.assign(tables.fills, { rows: 2 ** 32 }));
    const store = await ProfileStore.open([path], new SourceRoots());
    onTestFinished(() => store.close());
    expect(await store.periods()).toHaveLength(1);
  });

  test.for([
    ['kernels', 'process'],
    ['copies', 'process'],
    ['samples', 'stall'],
  ])('whose %s lack their %s still reports', async ([table, column]) => {
    const path = copyOfZoo();
    const part = layout.part(path, table, 0);
    const database = await Database.open();
    onTestFinished(() => database.close());
    await database.run(`
      CREATE TABLE own AS FROM ${sqlText(part)}; UPDATE own SET ${column} = NULL; COPY own TO ${sqlText(part)}`);
    const { stdout, status } = await hotwarp(['report', path]);
    expect([status, stdout]).toEqual([0, expect.stringContaining('pointer_chase')]);
  });

  test('that is huge says so before the wait', async () => {
    const path = zooWithManifest(({ tables }) => Object.assign(tables.calls, { rows: 1e8 }));
    const said = [];
    for (const own of [copyOfZoo(), path]) await withProfile(own, () => {}, { onProgress: (text) => said.push(text) });
    expect(said).toEqual([expect.stringMatching(/100,0\d\d,\d{3} rows.*minutes/)]);
  });

  test('whose code is inlined into itself is refused', async () => {
    const path = copyOfZoo();
    const file = layout.code(path, JSON.parse(readFileSync(layout.manifest(path))).modules[0]);
    const module = JSON.parse(gunzipSync(readFileSync(file)));
    module.sections[0].frames[0].caller = 0;
    writeFileSync(file, gzipSync(JSON.stringify(module)));
    await expect(withProfile(path, (profile) => profile.lines())).rejects.toThrow('sections[0].frames[0]');
  });
});

describe('writing', () => {
  test('a legacy spool chooses neither a path nor a file to replace', async () => {
    const outside = saved('kept.log', 'mine');
    const folder = scratchFolder();
    const spoolFor = (log) =>
      new SpoolBuilder()
        .fact({ kind: 'legacy', csv: '', log, configPath: '', config: '', configError: '' })
        .kernel('k', 0, MS)
        .save(folder);
    const beside = saved('beside.log', 'mine', folder);
    for (const log of [outside, 'beside.log', 'run.sh'])
      expect(await printedBy('legacy-log', spoolFor(log))).toEqual({
        status: 2,
        text: expect.stringContaining('Name one with -o'),
      });
    expect([outside, beside].map((path) => readFileSync(path, 'utf8'))).toEqual(['mine', 'mine']);
    await printedBy('legacy-log', spoolFor('new_%d.log'));
    await printedBy('legacy-log', spoolFor('run.sh'), '-o', beside);
    for (const path of [join(folder, 'new_0.log'), beside])
      expect(readFileSync(path, 'utf8')).toContain('method=[ k ]');
  });

  test('no command replaces a profile without --force', async () => {
    const [path, spool] = [copyOfZoo(), new SpoolBuilder().kernel('k', 0, MS).save()];
    const before = readFileSync(layout.manifest(path), 'utf8');
    for (const command of [
      ['import', spool],
      ['export', spool, '--format', 'profile'],
      ['export', spool, '--format', 'csv'],
    ])
      expect((await printedBy(...command, '-o', path)).status, command.join(' ')).toBe(2);
    expect(readFileSync(layout.manifest(path), 'utf8')).toBe(before);
    expect((await printedBy('import', spool, '-o', path, '--force')).status).toBe(0);
    expect(existsSync(join(path, 'code'))).toBe(false);
  });

  test.for(['code/main.c', 'sources/notes.txt', 'tables/prices.csv', 'manifest.json'])(
    "--force spares a user's folder that holds only %s",
    (name) => {
      const folder = scratchFolder();
      mkdirSync(join(folder, name, '..'), { recursive: true });
      writeFileSync(join(folder, name), '{}');
      expect(() => claimOutput(folder, [], true)).toThrow('is not a profile');
      expect(existsSync(join(folder, name))).toBe(true);
    },
  );
});

describe('names with escape sequences and formulas', async () => {
  const marked = (text) => `=${text}\x1b[2J\x9b\u202e\x07`;
  // Replacements of the same length keep the spool's records and its cubin whole.
  function poisoned(name, kernelNs) {
    const spool = readFileSync(fixture(name)).toString('latin1');
    const renamed = spool
      .replaceAll('pointer_chase', '=p\x1b[2J\x07_chase')
      .replaceAll('zoo.cu', '\x1bc\x07.cu')
      .replaceAll('cudaMalloc', '=\xc2\x9b2J\x1b[2Jx');
    const builder = new SpoolBuilder({ host: marked('host'), arguments: `${marked('app')}\0`, gpus: 0 })
      .fact({ kind: 'device', id: 0, api: 'cuda', name: marked('gpu'), uuid: 'x' })
      .fact({ kind: 'thread', thread: 1, name: marked('thread') })
      .fact({ kind: 'rank', rank: 1, size: 2 })
      .fact({ kind: 'problem', what: marked('problem') });
    builder.range('push', 0, { name: marked('range') }).call(marked('call'), 1, 2, { correlation: 1 });
    builder.kernel(marked(name), 3, kernelNs, { correlation: 1 }).range('pop', 2 * kernelNs);
    return [saved('zoo.spool', Buffer.from(renamed, 'latin1')), builder.save()];
  }
  async function imported(spool) {
    const path = join(scratchFolder(), 'p.hotwarp');
    await withProfile(spool, (profile) => profile.export('profile', path));
    return path;
  }
  const [[code, run], [otherCode, otherRun]] = [poisoned('zoo', MS), poisoned('zoo-again', 9 * MS)];
  const job = scratchFolder();
  const paths = {
    CODE: await imported(code),
    RUN: await imported(run),
    CODE2: await imported(otherCode),
    RUN2: otherRun,
    JOB: job,
  };
  for (const name of ['CODE', 'RUN']) cpSync(paths[name], join(job, name), { recursive: true });

  test.for([
    'report JOB',
    'report RUN --markdown',
    'report RUN --section ranges --csv',
    'report JOB --section ranks',
    'lines CODE --kernels _chase',
    'lines CODE --csv',
    'functions CODE',
    'sass CODE --kernels _chase',
    'advise CODE',
    'advise CODE --format gcc',
    'diff CODE CODE2',
    'diff RUN RUN2 --markdown',
    'check RUN RUN2',
    'whatif RUN',
    'sql RUN FROM\tprocesses --csv',
    'nvprof -i RUN',
    'nvprof -i RUN --csv --print-gpu-trace --print-api-trace',
    'export RUN --format csv',
    'export RUN --format chrome',
    'export RUN --format folded',
  ])('stay text in: %s', async (command) => {
    const args = command.split(' ').map((word) => paths[word] ?? word);
    const file = args[0] === 'export' ? join(scratchFolder(), 'out') : undefined;
    const { text: printed, status } = await printedBy(...args, ...(file ? ['-o', file] : []));
    const text = file ? readFileSync(file, 'utf8') : printed;
    expect(status, printed).toBeLessThan(2);
    expect(text).toMatch(/\[2J|x1bc/);
    expect(text.replace(/[\n\t]/g, '').match(/.{0,40}[\p{Cc}\u202e]/u)?.[0]).toBeUndefined();
    if (command.includes('csv')) expect(text).not.toMatch(/(^|,)"?=\w/m);
  });
});
