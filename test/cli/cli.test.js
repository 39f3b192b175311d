import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { screenFor } from '../../dist/cli/print.js';
import { firstScreen } from '../../dist/cli/screens/first-screen.js';
import { HOTWARP, ROOT } from '../support/examples.js';
import { FAKE_ENV } from '../support/fake-cuda.js';
import { hotwarp, rowsOf, scratchFolder, withProfile } from '../support/run.js';
import { MS, SpoolBuilder } from '../support/spool-builder.js';
import { hasFakes } from '../support/tools.js';

const ZOO = join(ROOT, 'examples/zoo-h100.hotwarp');

function copyOfZoo(name = 'zoo.hotwarp') {
  const path = join(scratchFolder(), name);
  cpSync(ZOO, path, { recursive: true });
  return path;
}

describe('screens', () => {
  test('the first fits 100 columns and 40 rows, and leads to the cause', async () => {
    const { stdout } = await hotwarp(['report', ZOO]);
    const rows = stdout.trimEnd().split('\n');
    expect(Math.max(...rows.map(({ length }) => length))).toBeLessThanOrEqual(100);
    expect(rows.length).toBeLessThanOrEqual(40);
    expect(stdout).toMatch(/160 of 160 launches recorded/);
    expect(stdout).toMatch(/zoo\.cu:18 .*in\[\(i \* 33u\) % N\];\s+uncoalesced access, felt at line 19/);
    expect(stdout).not.toContain('\x1b');
  });

  test.for([
    [
      ['lines', '--kernels', 'one_counter'],
      /72 +atomicAdd.*\n +└ contended atomics, inside atomicAdd\(\), felt at line 73/,
    ],
    [['functions', '--kernels', 'two_steps'], /├─ costly_step +inlined at zoo\.cu:54\n.*└─ cheap_step/],
    [
      ['report', '--section', 'kernels'],
      /Median +Std dev +Grid +Block +Regs +Shared.*\n(.*\n)*.* 32×32 .* column_sums/,
    ],
    [['report', '--section', 'API'], /160 .* cudaLaunchKernel/],
    [['report', '--section', 'copies', '--csv'], /^total_ns,count,.*\n\d+,1,\d+,134217728,[\d.]+,HtoD,pageable\n/],
    [['report', '--markdown'], /## Kernels\n\n\| Time \|.*\n\| ---: (.*\n)+## Costly lines/],
    [['lines', '--csv'], /^kernel,share,.*\npointer_chase,/],
  ])('%j', async ([args, expected]) => {
    expect((await hotwarp([...args, ZOO])).stdout).toMatch(expected);
  });

  test("a long file name gives way to the line's number", async () => {
    const report = await withProfile(ZOO, (profile) => profile.report());
    Object.assign(report.kernels[0].lines[0], { file: `/cache/${'0123456789'.repeat(6)}.cu`, line: 321 });
    expect(firstScreen(report, screenFor({}))).toMatch(/\d…:321 /);
  });

  test('JSON has the documented keys, and leaves out what was not measured', async () => {
    const report = JSON.parse(
      (await hotwarp(['report', '--json', new SpoolBuilder().kernel('k', 0, MS).save()])).stdout,
    );
    expect(report).toMatchObject({
      schema: 1,
      source: { format: 'hotwarp' },
      totals: { kernelLaunches: 1, kernelTimeNs: MS, distinctKernels: 1, memcpyCount: 0, spanNs: MS },
      completeness: { ended: 'exited', dropped: 0, untimed: 0 },
      devices: [{ name: 'Test GPU', busyNs: MS }],
      kernels: [{ name: 'k', shortName: 'k', launches: 1, totalNs: MS, meanNs: MS }],
      findings: [],
      warnings: [],
    });
    expect(Object.keys(report.kernels[0])).not.toContain('samples');
  });

  test("a program's text stays text in terminals, spreadsheets, Markdown and SQL", async () => {
    const name = '=cmd|\' /C calc\'!A0 \x1b[31m\x9b<b>"x"\n';
    const spool = new SpoolBuilder().kernel(name, 0, MS).range('push', 0, { name }).range('pop', MS).save();
    const outputs = await Promise.all(
      [[], ['--csv'], ['--markdown'], ['--json']].map((flags) => hotwarp(['report', spool, ...flags])),
    );
    for (const { stdout } of outputs) expect(stdout.replaceAll('\n', '')).not.toMatch(/\p{Cc}/u);
    expect(outputs[1].stdout).toContain(`,"'=cmd|`);
    expect(outputs[2].stdout).toMatch(/=cmd\\\|.*&lt;b&gt;/);
    expect(JSON.parse(outputs[3].stdout).kernels[0].name).toBe(name);
    const { rows } = await withProfile(spool, (profile) =>
      profile.sql('SELECT name FROM kernels', { kernels: "' /C" }),
    );
    expect(rows).toEqual([[name]]);
  });
});

describe('sql', () => {
  test('prints rows, from a folder with any name', async () => {
    const path = copyOfZoo("it's [a] *=b");
    const { stdout } = await hotwarp([
      'sql',
      path,
      'SELECT count(*) AS n FROM kernels;',
      '--json',
      '--kernels',
      'two_steps',
    ]);
    expect(JSON.parse(stdout)).toEqual([{ n: 20 }]);
  });

  test('can neither write nor read outside the profile', async () => {
    const path = copyOfZoo();
    const [part, outside] = [join(path, 'tables/kernels/part-00000.parquet'), join(path, '../outside.csv')];
    writeFileSync(outside, 'a\n1\n');
    for (const query of [
      `COPY (SELECT 1) TO '${part}'`,
      'SELECT 1; SELECT 2',
      `SELECT * FROM '${outside}'`,
      'DROP VIEW kernels',
      '',
    ])
      await expect(rowsOf(path, query)).rejects.toThrow(/one SELECT|disabled by configuration/);
    expect(await rowsOf(path, 'SELECT count(*) FROM kernels')).toEqual([[160]]);
  });
});

describe('our errors exit with 2 and name the cause', () => {
  const damaged = (change) => {
    const path = copyOfZoo();
    change(path);
    return path;
  };
  const rewrite = (path, from, to) => writeFileSync(path, readFileSync(path, 'utf8').replace(from, to));
  const newerSpool = new SpoolBuilder().save();
  writeFileSync(newerSpool, readFileSync(newerSpool).fill(9, 8, 9));

  test.for([
    [['report', 'nowhere'], /nowhere does not exist/],
    [['report', join(ROOT, 'LICENSE')], /LICENSE\. It is not a profile/],
    [['report', newerSpool], /spool version 9.*Update hotwarp/],
    [
      ['report', damaged((path) => rewrite(join(path, 'manifest.json'), '"version": 1', '"version": 9'))],
      /format version 9/,
    ],
    [['report', damaged((path) => writeFileSync(join(path, 'manifest.json'), '{'))], /Cannot read .*manifest\.json/],
    [['report', damaged((path) => rmSync(join(path, 'tables/calls'), { recursive: true }))], /calls.* is missing/],
    [
      ['report', damaged((path) => writeFileSync(join(path, 'tables/calls/part-00000.parquet'), 'x'))],
      /table.* is damaged/,
    ],
    [['lines', ZOO, '--kernels', 'absent'], /matches "absent"\. Kernels seen: pointer_chase, /],
    [['lines', ZOO, '--kernels', '/(/'], /not a valid pattern/],
    [['lines', ZOO, '--source-root', 'nowhere'], /nowhere is not a folder/],
    [['report', ZOO, '--json', '--csv'], /cannot be used with/],
    [['sql', ZOO, 'SELECT nothing FROM kernels'], /nothing.*not found/],
    [['./no-such-program'], /no such program/],
    [[join(ROOT, 'examples/train.py')], /Try: hotwarp python/],
  ])('%j', async ([args, expected]) => {
    const { status, stderr, stdout } = await hotwarp(args);
    expect([status, stdout]).toEqual([2, '']);
    expect(stderr).toMatch(expected);
    expect(stderr).not.toMatch(/\n +at /);
  });
});

describe.skipIf(!hasFakes)('where a profile goes', () => {
  test('numbered by default, replaced only with --force, and never over anything else', async () => {
    const options = { cwd: scratchFolder(), env: FAKE_ENV };
    for (const _ of [1, 2]) await hotwarp(['-q', 'true'], options);
    expect(readdirSync(options.cwd)).toEqual(['true-1.hotwarp', 'true-2.hotwarp']);
    expect(existsSync(join(options.cwd, 'true-1.hotwarp/spool'))).toBe(false);
    expect((await hotwarp(['-o', 'true-1.hotwarp', 'true'], options)).stderr).toMatch(/already exists.*--force/);
    expect((await hotwarp(['-qfo', 'true-1.hotwarp', 'true'], options)).status).toBe(0);
    mkdirSync(join(options.cwd, 'work/thesis'), { recursive: true });
    expect((await hotwarp(['-fo', 'work', 'true'], options)).stderr).toMatch(/is not a profile/);
    expect(existsSync(join(options.cwd, 'work/thesis'))).toBe(true);
  });

  test('not even --force replaces one that is still being recorded', async () => {
    const options = { cwd: scratchFolder(), env: FAKE_ENV };
    const waiting = 'until [ -e same/spool/run.json ]; do sleep 0.05; done; "$@"; echo status $?';
    const { stdout, stderr, status } = await hotwarp(
      ['--keep-spool', '-qo', 'same', 'sh', '-c', waiting, 'sh', ...HOTWARP, '-fo', 'same', 'true'],
      options,
    );
    expect([stdout, status]).toEqual(['status 2\n', 0]);
    expect(stderr).toMatch(/is still recording same/);
    expect((await hotwarp(['-qfo', 'same', 'true'], options)).status).toBe(0);
  });
});
