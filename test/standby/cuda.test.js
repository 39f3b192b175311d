// `attach` and the flight recorder on the fake driver and CUPTI.

import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { attach } from '../../dist/index.js';
import { findStandby } from '../../dist/standby/processes.js';
import { FAKE_PROGRAM } from '../support/fake-cuda.js';
import { reportOf, rowsOf } from '../support/run.js';
import { standbyPlace, startHotwarp, until } from '../support/standby.js';
import { hasFakes } from '../support/tools.js';

async function startServer(flags, steps) {
  const place = standbyPlace({ isCuda: true });
  const server = startHotwarp([...flags, FAKE_PROGRAM, ...steps.split(' ')], place);
  await server.printed(/serving/);
  return { place, server };
}

/** A window that lasts until its second segment, since a loaded machine may launch nothing in a fixed time. */
async function recordWindow({ place, server }) {
  const closing = new AbortController();
  const segments = () =>
    readdirSync(place.env.HOTWARP_STANDBY_FOLDER, { recursive: true }).filter((name) => /segment-/.test(name));
  const onAwake = () => {
    const atFirst = segments();
    until(() => segments().some((name) => !atFirst.includes(name))).finally(() => closing.abort());
  };
  return (await attach(server.pid, { output: join(place.cwd, 'p'), force: true, signal: closing.signal, onAwake }))
    .path;
}

describe.skipIf(!hasFakes)('CUDA on standby', () => {
  test('each window on several launching threads has a kernel for every launch, samples, and its ranges', async () => {
    const running = await startServer(['--standby'], 'init push:serving serve:k:3:1000 pop say:done');
    for (let window = 0; window < 4; window++) {
      const path = await recordWindow(running);
      const [[threads, unmatched, holes]] = await rowsOf(
        path,
        `SELECT count(DISTINCT c.thread), count(*) FILTER (k.duration_ns IS NULL), max(c.correlation) - min(c.correlation) + 1 - count(*)
         FROM calls c LEFT JOIN kernels k USING (correlation) WHERE c.name LIKE '%Launch%'`,
      );
      expect({ threads, unmatched }).toEqual({ threads: 3, unmatched: 0 });
      // A launch that is under way at either edge may be missing.
      expect(holes).toBeLessThan(2 * threads);
      expect(await rowsOf(path, 'SELECT name FROM ranges')).toEqual([['serving']]);
      expect(await rowsOf(path, 'SELECT DISTINCT symbol FROM samples')).toEqual([['k']]);
    }
    expect(await running.server.finish()).toMatchObject({ status: 0, stdout: 'serving\ndone\n' });
  });

  test('a forked child is on standby by itself, and shares a profile with its parent', async () => {
    const running = await startServer(['--standby'], 'push:parent fork init serve:child:1:1000');
    const { place, server } = running;
    expect(await findStandby([server.pid], place.env)).toHaveLength(2);
    const path = await recordWindow(running);
    expect(await rowsOf(path, 'SELECT DISTINCT name FROM kernels')).toEqual([['child']]);
    expect(await rowsOf(path, 'SELECT count(*) FROM processes')).toEqual([[2]]);
    expect((await server.finish()).status).toBe(0);
    expect(readdirSync(place.env.HOTWARP_STANDBY_FOLDER)).toEqual([]);
  });

  test('a ring is saved after a crash, with the last launches', async () => {
    const flags = ['--keep-last', '1h', '--slow-step-saves', '0', '-qo', 'p'];
    const { place, server } = await startServer(flags, 'init launch:first:2 serve:k:2:1000 launch:last:3 crash');
    expect((await server.finish()).signal).toBe('SIGSEGV');
    const path = join(place.cwd, 'p');
    expect(await rowsOf(path, "SELECT name, count(*) FROM kernels WHERE name <> 'k' GROUP BY 1 ORDER BY 1")).toEqual([
      ['first', 2],
      ['last', 3],
    ]);
    expect((await reportOf(path)).completeness).toMatchObject({ ended: 'signal', signal: 'SIGSEGV' });
  });
});
