// A job's folder: many ranks read as one, and the summaries that are shipped as SQL.

import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { ROOT } from '../support/examples.js';
import { hotwarp, reportOf, rowsOf, scratchFolder, withProfile } from '../support/run.js';
import { MS, SpoolBuilder } from '../support/spool-builder.js';

/** More than are read one by one. */
const RANKS = 18;
const job = scratchFolder();
const shipped = async (name) =>
  JSON.parse((await hotwarp(['sql', job, '--file', join(ROOT, 'sql', name), '--json'])).stdout);

// Each host has two ranks, and each rank a GPU. A host's clock is as many ms ahead as its number.
beforeAll(async () => {
  for (let rank = 0; rank < RANKS; rank++) {
    const [node, device] = [rank >> 1, rank % 2];
    const spool = new SpoolBuilder({ host: `node-${node}`, pid: 100 + rank, gpus: 2, epochOffsetNs: `${node * MS}` });
    spool.fact({ kind: 'rank', rank, size: RANKS });
    spool.kernel('work', 0, (20 + rank) * MS, { device }).kernel('beside', MS, 12 * MS, { device, stream: 8 });
    spool.kernel('ncclDevKernel_AllReduce', (20 + rank) * MS, (50 - node) * MS, { device });
    await withProfile(spool.save(), (profile) => profile.export('profile', join(job, `rank-${rank}`)));
  }
});

test('every row of a large job keeps its process, its GPU and its time', async () => {
  const rows = await rowsOf(
    job,
    `SELECT rank, devices.host, ordinal, start_ns, duration_ns
    FROM kernels JOIN processes USING (process) JOIN devices USING (device) WHERE kernels.name = 'work' ORDER BY rank`,
  );
  expect(rows).toEqual(
    Array.from({ length: RANKS }, (_, rank) => [
      rank,
      `node-${rank >> 1}`,
      rank % 2,
      (rank >> 1) * MS,
      (20 + rank) * MS,
    ]),
  );
});

test("the shipped summaries give the report's figures", async () => {
  const [report, kernels, ranks] = await Promise.all([reportOf(job), shipped('kernels.sql'), shipped('ranks.sql')]);
  expect(kernels.map((row) => [row.name, row.launches, row.total_ns, row.min_ns, row.max_ns])).toEqual(
    report.kernels.map((kernel) => [kernel.name, kernel.launches, kernel.totalNs, kernel.minNs, kernel.maxNs]),
  );
  expect(ranks.map((row) => [row.rank, row.launches, row.compute_ns, row.communication_ns, row.waiting_ns])).toEqual(
    report.job.ranks.map((own) => [own.rank, own.kernelLaunches, own.computeNs, own.communicationNs, own.waitingNs]),
  );
  expect(ranks[0]).toMatchObject({ compute_ns: 12 * MS, communication_ns: 5 * MS, waiting_ns: 25 * MS });
});

test('a query saved on Windows gives the same rows', async () => {
  const file = join(scratchFolder(), 'query.sql');
  const text = readFileSync(join(ROOT, 'sql/kernels.sql'), 'utf8').replaceAll('\n', '\r\n');
  writeFileSync(file, Buffer.from(`\ufeff${text};\r\n`, 'utf16le'));
  const { stdout } = await hotwarp(['sql', job, '--file', file, '--json']);
  expect(JSON.parse(stdout).map(({ launches }) => launches)).toEqual([RANKS, RANKS, RANKS]);
});

test.for([
  [[], /either a query or --file/],
  [['SELECT 1', '--file', 'a.sql'], /either a query or --file/],
  [['--file', 'absent.sql'], /no file absent.sql/],
])('sql refuses %j', async ([args, text]) => {
  expect(await hotwarp(['sql', job, ...args])).toMatchObject({ status: 2, stderr: expect.stringMatching(text) });
});

test('processes without ranks are listed by id, whatever their files are called', async () => {
  const folder = scratchFolder();
  for (const [name, pid] of Object.entries({ a: 300, b: 100, c: 200 })) {
    const spool = new SpoolBuilder({ pid }).kernel('work', 0, 20 * MS);
    await withProfile(spool.save(), (profile) => profile.export('profile', join(folder, name)));
  }
  expect((await reportOf(folder)).job.ranks.map(({ pid }) => pid)).toEqual([100, 200, 300]);
});
