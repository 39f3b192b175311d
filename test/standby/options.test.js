import { readdirSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { legacyEnvironment, record } from '../../dist/index.js';
import { HOTWARP } from '../support/examples.js';
import { hotwarp } from '../support/run.js';
import { standbyPlace } from '../support/standby.js';
import { hasFakes } from '../support/tools.js';

describe.skipIf(!hasFakes)("standby's options", () => {
  test.each([
    [{ standby: true, deep: true }, '--deep cannot be used with --standby'],
    [{ keepLastNs: 1e9, instrument: true }, '--instrument cannot be used with --keep-last'],
    [{ standby: true, metrics: ['ipc'] }, '--metrics cannot be used with --standby'],
    [{ standby: true, delayNs: 1e9 }, '--delay cannot be used with --standby, where attach chooses'],
    [{ keepLastNs: 1e9, durationNs: 1e9 }, '--duration cannot be used with --keep-last'],
    [{ standby: true, range: 'step' }, '--range cannot be used'],
    [{ standby: true, awaitProfilerStart: true }, '--await-profiler-start cannot be used'],
    [{ standby: true, hostFromInside: true }, '--host-from-inside cannot be used'],
    [{ standby: true, output: 'p' }, 'saves no profile. Give -o to hotwarp attach'],
    [{ standby: true, ringBytes: 1e8 }, '--ring-size is about the ring'],
    [{ slowStepSaves: 0 }, '--slow-step-saves is about the ring'],
    [{ keepLastNs: 0 }, '--keep-last must be more than 0'],
    [{ keepLastNs: 1e9, ringBytes: 0 }, '--ring-size must be more than 0'],
  ])('%j is refused', async (options, message) => {
    await expect(record(['true'], options)).rejects.toThrow(message);
  });

  test('there is no standby for the old logs', async () => {
    await expect(legacyEnvironment({ standby: true })).rejects.toThrow(/has no standby/);
  });

  test('env makes a folder only for a ring', async () => {
    const place = standbyPlace();
    const variablesOf = async (...flags) => JSON.parse((await hotwarp(['env', '--json', ...flags], place)).stdout);
    expect(await variablesOf('--standby')).toMatchObject({ HOTWARP_STANDBY: '1', HOTWARP_SPOOL: '' });
    expect((await hotwarp(['env', '--standby', '-o', 'runs'], place)).stderr).toMatch(/saves no profile/);
    expect(readdirSync(place.cwd)).toEqual([]);
    expect(await variablesOf('--keep-last', '2s', '--ring-size', '64', '-o', 'runs')).toMatchObject({
      HOTWARP_STANDBY: '1',
      HOTWARP_KEEP_LAST_NS: '2000000000',
      HOTWARP_RING_BYTES: String(64 * 2 ** 20),
      HOTWARP_SLOW_STEP_SAVES: '3',
      HOTWARP_SLOW_STEP_PREFIX: expect.stringMatching(/^\/.*\/runs\/slow-step-$/),
    });
  });

  test.each([
    [['--keep-last', '1s', '--ring-size', '64'], [], ['SPOOL']],
    [[], ['--standby'], ['STANDBY']],
  ])('under %j, an inner hotwarp %j has only its own', async (outer, inner, names) => {
    const { stdout } = await hotwarp(['-q', ...outer, ...HOTWARP, '-q', ...inner, 'printenv'], standbyPlace());
    expect(stdout.match(/(?<=^HOTWARP_)(SPOOL|STANDBY|KEEP_\w+|RING_\w+|SLOW_\w+)(?==)/gm)).toEqual(names);
  });
});
