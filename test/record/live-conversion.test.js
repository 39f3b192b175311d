// A profile that is converted while its spools grow is the one that they give afterwards.

import { appendFileSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { LocalConverter } from '../../dist/record/conversion.js';
import { FAKE_ENV, FAKE_PROGRAM } from '../support/fake-cuda.js';
import { fixture } from '../support/fixtures.js';
import { recorded, reportOf, rowsOf, scratchFolder, withProfile } from '../support/run.js';
import { hasFakes } from '../support/tools.js';

test.for(['zoo', 'calls-rdc', 'deep-zoo', 'softmax'])('%s, read in pieces that cut its records', async (name) => {
  const [whole, folder] = [fixture(name), scratchFolder()];
  const [bytes, spool] = [readFileSync(whole), join(folder, 'spool/growing.spool')];
  mkdirSync(join(folder, 'spool'));
  const converter = await LocalConverter.open({ folder });
  for (let at = 0, pieceBytes = 5; at < bytes.length; at += pieceBytes, pieceBytes = Math.min(3 * pieceBytes, 20_011)) {
    appendFileSync(spool, bytes.subarray(at, at + pieceBytes));
    await converter.catchUp();
  }
  await converter.save(await converter.readRest([spool]));
  await converter.close();
  rmSync(spool);
  const kernelsOf = async (path) => (await withProfile(path, (profile) => profile.lines())).kernels;
  expect(await kernelsOf(folder)).toEqual(await kernelsOf(whole));
  expect((await reportOf(folder)).api).toEqual((await reportOf(whole)).api);
});

test.skipIf(!hasFakes)('a long run has tables on disk before it ends, and loses nothing', async () => {
  const awaitTables =
    'for _ in $(seq 600); do [ -e "$HOTWARP_SPOOL/../tables/kernels" ] && exit 0; sleep 0.1; done; exit 1';
  const script = `${FAKE_PROGRAM} init launch:k:200000; (${awaitTables}) && ${FAKE_PROGRAM} init launch:late:5`;
  const { status, path, report } = await recorded(['sh', '-c', script], { env: FAKE_ENV });
  expect([status, report.totals.kernelLaunches, report.completeness.missingLaunches]).toEqual([0, 200_005, 0]);
  expect(await rowsOf(path, 'SELECT count(DISTINCT process)::INT FROM kernels')).toEqual([[2]]);
});
