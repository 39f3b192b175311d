// Derived tables save time and must change no figure, wherever they are kept and whatever has happened to them.
import {
  chmodSync,
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import { gunzipSync, gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { writeSyntheticSpool } from '../../bench/synthetic-spool.js';
import { Database } from '../../dist/profile/duckdb/database.js';
import { HOTWARP, ROOT } from '../support/examples.js';
import { fixture } from '../support/fixtures.js';
import { hotwarp, reportOf, run, scratchFolder, withProfile } from '../support/run.js';
import { MS, SpoolBuilder, US } from '../support/spool-builder.js';

/** Root writes into any folder until it gives up this capability. */
const HEEDING_PERMISSIONS =
  process.getuid() === 0 ? ['setpriv', '--bounding-set=-dac_override', '--inh-caps=-dac_override'] : [];
let cache;

beforeEach(() => {
  cache = scratchFolder();
  vi.stubEnv('HOTWARP_CACHE', cache);
});
afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
});

async function imported(input, path = join(scratchFolder(), 'p.hotwarp')) {
  await withProfile(input, (profile) => profile.export('profile', path));
  return path;
}

/** Resolves to the result, and the SQL that it took. */
async function watchingQueries(action) {
  const spies = ['rows', 'batches'].map((method) => vi.spyOn(Database.prototype, method));
  const result = await action();
  const queries = spies.flatMap((spy) => spy.mock.calls.map(([sql]) => sql));
  vi.restoreAllMocks();
  return { result, queries };
}

async function storedReportOf(path) {
  const { result, queries } = await watchingQueries(() => reportOf(path));
  expect(queries).toEqual([]);
  return result;
}

/** Sums of doubles depend on their order. */
const rounded = (report) =>
  JSON.parse(JSON.stringify(report, (_, value) => (typeof value === 'number' ? Number(value.toPrecision(10)) : value)));

const derivedFile = (profile, prefix) =>
  join(
    profile,
    'derived',
    readdirSync(join(profile, 'derived')).find((name) => name.startsWith(prefix)),
  );

const contentsOf = (folder) =>
  readdirSync(folder, { recursive: true })
    .sort()
    .map((name) => [name, statSync(join(folder, name)).isFile() && readFileSync(join(folder, name), 'hex')]);

test.for([
  'zoo',
  'deep-zoo',
  'out-of-bounds',
  'slow-needless-waits',
  'slow-unified-memory-thrashing',
  'probed-zoo-opencl',
])('an imported %s is reported without a query, as its spool is with them', async (name) => {
  const spool = fixture(name);
  expect(rounded(await storedReportOf(await imported(spool)))).toEqual(rounded(await reportOf(spool)));
  expect(readdirSync(cache)).toEqual([]);
});

test('a copy of a profile keeps its derived tables', async () => {
  const copy = join(scratchFolder(), 'copy.hotwarp');
  cpSync(await imported(fixture('slow-idle-gpu')), copy, { recursive: true });
  expect((await storedReportOf(copy)).findings[0].rule).toBe('idle-gpu');
});

test('a selection neither reads nor spoils the tables of the whole', async () => {
  const spool = fixture('zoo');
  const path = await imported(spool);
  const whole = await reportOf(path);
  for (const selection of [{ kernels: 'strided' }, { fromNs: whole.phases[1].startNs + 10 * MS }])
    expect(rounded(await reportOf(path, selection))).toEqual(rounded(await reportOf(spool, selection)));
  expect(await storedReportOf(path)).toEqual(whole);
});

test('a profile from before derived tables stays as it is, and has them in the cache', async () => {
  const path = join(scratchFolder(), 'zoo.hotwarp');
  cpSync(join(ROOT, 'test/fixtures/format-1/zoo.hotwarp'), path, { recursive: true });
  const before = contentsOf(path);
  const report = await reportOf(path);
  expect(await storedReportOf(path)).toEqual(report);
  expect(contentsOf(path)).toEqual(before);
  expect(readdirSync(join(cache, 'derived'))).toHaveLength(1);
});

test('a read-only profile that has lost its derived tables gets them in the cache', async () => {
  const path = await imported(fixture('slow-idle-gpu'));
  const { stdout: expected } = await hotwarp(['report', path, '--json']);
  rmSync(derivedFile(path, 'values'));
  const before = contentsOf(path);
  chmodSync(join(path, 'derived'), 0o555);
  const command = [...HEEDING_PERMISSIONS, ...HOTWARP, 'report', path, '--json'];
  expect(await run(command)).toMatchObject({ status: 0, stdout: expected });
  chmodSync(join(path, 'derived'), 0o755);
  expect(contentsOf(path)).toEqual(before);
  expect(readdirSync(join(cache, 'derived'))).toHaveLength(1);
});

test('with no usable cache, a report still comes', async () => {
  const blocked = join(scratchFolder(), 'a file');
  writeFileSync(blocked, '');
  const env = { HOTWARP_CACHE: join(blocked, 'cache'), TMPDIR: join(blocked, 'tmp') };
  const { status, stdout } = await hotwarp(['report', join(ROOT, 'test/fixtures/format-1/zoo.hotwarp')], { env });
  expect([status, stdout]).toEqual([0, expect.stringContaining('strided_read')]);
});

describe('derived tables are rebuilt', () => {
  const flipping = (share) => (path) => {
    const bytes = readFileSync(path);
    bytes[Math.floor(bytes.length * share)] ^= 0x10;
    writeFileSync(path, bytes);
  };
  const DAMAGE = {
    removed: (path) => rmSync(path),
    emptied: (path) => writeFileSync(path, ''),
    'cut off': (path) => writeFileSync(path, readFileSync(path).subarray(0, 900)),
    'flipped early': flipping(0.01),
    'flipped in the middle': flipping(0.5),
    'flipped late': flipping(0.9),
  };

  test.for(Object.keys(DAMAGE))('when %s', async (how) => {
    const path = await imported(fixture('slow-needless-waits'));
    const expected = rounded(await reportOf(path));
    for (const prefix of ['kernel_sums', 'values']) DAMAGE[how](derivedFile(path, prefix));
    expect(rounded(await reportOf(path))).toEqual(expected);
    expect(rounded(await storedReportOf(path))).toEqual(expected);
  });

  test('when the events have changed', async () => {
    const [first, second] = await Promise.all(
      [2, 3].map((ms) => imported(new SpoolBuilder().kernel('k', MS, (1 + ms) * MS).save())),
    );
    const stale = readdirSync(join(first, 'derived'));
    cpSync(join(second, 'tables'), join(first, 'tables'), { recursive: true });
    expect((await reportOf(first)).totals.kernelTimeNs).toBe(3 * MS);
    expect(readdirSync(join(first, 'derived')).filter((name) => stale.includes(name))).toEqual([]);
  });
});

describe("a stranger's derived tables", () => {
  test('are not written through a link', async () => {
    const path = await imported(fixture('slow-idle-gpu'));
    const elsewhere = scratchFolder();
    rmSync(join(path, 'derived'), { recursive: true });
    symlinkSync(elsewhere, join(path, 'derived'));
    expect((await reportOf(path)).findings[0].rule).toBe('idle-gpu');
    expect(readdirSync(elsewhere)).toEqual([]);
  });

  test('never become SQL', async () => {
    const path = await imported(fixture('slow-idle-gpu'));
    const file = derivedFile(path, 'values');
    const values = deserialize(readFileSync(file));
    const poisoned = (value) => {
      if (typeof value === 'number') return 'POISON';
      if (Array.isArray(value)) return value.map(poisoned);
      if (value?.constructor !== Object) return value;
      return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, poisoned(inner)]));
    };
    const anomalies = [
      { impossible: [{ table: 'kernels', process: 0, startNs: 0, durationNs: 0 }], ambiguousLaunches: 0 },
    ];
    values.set('anomalies', gzipSync(serialize(anomalies)));
    const allQueries = [];
    // Each table stands alone in its turn, so that all which rest on it are computed from it.
    for (const [name, packed] of values) {
      writeFileSync(file, serialize(new Map([[name, gzipSync(serialize(poisoned(deserialize(gunzipSync(packed)))))]])));
      const spies = ['rows', 'batches', 'run'].map((method) => vi.spyOn(Database.prototype, method));
      await reportOf(path).catch(() => undefined);
      allQueries.push(...spies.flatMap((spy) => spy.mock.calls.map(([sql]) => sql)));
      vi.restoreAllMocks();
    }
    expect(allQueries.length).toBeGreaterThan(values.size);
    expect(allQueries.filter((sql) => sql.includes('POISON'))).toEqual([]);
  });
});

describe('the ranks of a job', () => {
  const launch = fc.record({
    name: fc.constantFrom('gemm', 'relu', 'ncclDevKernel_AllReduce', 'copy'),
    pauseUs: fc.oneof(fc.integer({ min: 3, max: 60 }), fc.integer({ min: 1000, max: 9000 })),
    lengthUs: fc.integer({ min: 1, max: 500 }),
    stream: fc.integer({ min: 7, max: 9 }),
    isRecorded: fc.integer({ min: 0, max: 30 }).map(Boolean),
  });
  const rank = fc.record({
    lateUs: fc.integer({ min: 0, max: 5000 }),
    launches: fc.array(launch, { minLength: 8, maxLength: 30 }),
  });

  /** Each time has a remainder of its own, since which of two equal things is first is not defined. */
  function spoolOf({ lateUs, launches }, index, size, host) {
    const spool = new SpoolBuilder({ host, pid: 100 + index, epochOffsetNs: String(lateUs * US + index) });
    spool.fact({ kind: 'rank', rank: index, size }).stack(1, [['train.py', 'step', 10 + index]]);
    const freeNs = {};
    let nowNs = MS;
    for (const [number, { name, pauseUs, lengthUs, stream, isRecorded }] of launches.entries()) {
      const where = { correlation: number + 1, stream };
      const remainderNs = 7 * number ** 2 + 311 * index;
      spool.range('push', nowNs, { name: `part ${number % 3}` });
      nowNs += pauseUs * US + remainderNs;
      spool.call(name === 'copy' ? 'cudaMemcpyAsync' : 'cudaLaunchKernel', nowNs - 2 * US, nowNs, {
        ...where,
        stack: 1,
      });
      const startNs = Math.max(nowNs + US, freeNs[stream] ?? 0);
      freeNs[stream] = startNs + lengthUs * US + remainderNs;
      if (name === 'copy') spool.copy(1 << 20, startNs, freeNs[stream], where);
      else if (isRecorded) spool.kernel(name, startNs, freeNs[stream], where);
      spool.range('pop', nowNs);
    }
    return spool.save();
  }

  test.for([
    ['have their tables merged', (index) => `node-${index}`],
    ['that share a GPU have their timeline swept again', () => 'node'],
  ])('%s, with the result that their events give', async ([, hostOf]) => {
    await fc.assert(
      fc.asyncProperty(fc.array(rank, { minLength: 2, maxLength: 3 }), async (ranks) => {
        const job = scratchFolder();
        for (const [index, one] of ranks.entries())
          await imported(spoolOf(one, index, ranks.length, hostOf(index)), join(job, `rank-${index}`));
        const { result: merged, queries } = await watchingQueries(() => reportOf(job));
        expect(queries.some((sql) => sql.includes('WITH launched'))).toBe(false);
        expect(queries.some((sql) => sql.includes('ORDER BY startNs') && sql.includes('graph_runs'))).toBe(
          hostOf(0) === hostOf(1),
        );
        expect(await storedReportOf(job)).toEqual(merged);
        rmSync(join(cache, 'derived'), { recursive: true });
        rmSync(join(job, 'rank-0/derived'), { recursive: true });
        expect(rounded(merged)).toEqual(rounded(await reportOf(job)));
      }),
      { seed: 17, numRuns: 4, endOnFailure: true },
    );
  });
});

test("a large profile's timeline opens from its stored overview", async () => {
  const spool = join(scratchFolder(), 'run.spool');
  writeSyntheticSpool(spool, 420_000);
  const path = await imported(spool);
  const overviewOf = (input) =>
    withProfile(input, async (profile) => {
      const queries = await profile.viewQueries();
      const index = await queries.timeline();
      const level = Math.ceil(Math.log2((index.endNs - index.startNs) / 512));
      const { count, busyNs } = await queries.tile({ level, index: 0, block: 0 });
      return { index, count, busyNs };
    });
  const { result, queries } = await watchingQueries(() => overviewOf(path));
  expect(queries.filter((sql) => sql.includes('CREATE TABLE overview'))).toEqual([
    expect.stringContaining('read_parquet'),
  ]);
  expect(result.index.lanes).toHaveLength(6);
  expect(result).toEqual(await overviewOf(spool));
});

test('the cache keeps only the newest profiles', async () => {
  for (let number = 0; number < 300; number++) mkdirSync(join(cache, 'derived', `old-${number}`), { recursive: true });
  const path = join(ROOT, 'test/fixtures/format-1/zoo.hotwarp');
  await reportOf(path);
  await storedReportOf(path);
  expect(readdirSync(join(cache, 'derived'))).toHaveLength(256);
  expect(existsSync(join(path, 'derived'))).toBe(false);
});
