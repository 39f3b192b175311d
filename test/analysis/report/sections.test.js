// A report of one section computes only what that section reads, and shows what the whole report does.
import { expect, test, vi } from 'vitest';
import { SECTIONS } from '../../../dist/analysis/report/sections.js';
import { Database } from '../../../dist/profile/duckdb/database.js';
import { fixture } from '../../support/fixtures.js';
import { hotwarp, reportOf, withProfile } from '../../support/run.js';
import { MS, SpoolBuilder } from '../../support/spool-builder.js';

test.for(['deep-zoo', 'slow-idle-gpu'])('each section of %s is the same alone', (name) =>
  withProfile(fixture(name), async (profile) => {
    const whole = await profile.report();
    for (const [section, { tables, reads }] of Object.entries(SECTIONS)) {
      const alone = await profile.reportSections([section]);
      const csvOf = (report) => tables(report).map((table) => table.csv());
      expect(csvOf(alone), section).toEqual(csvOf(whole));
      expect(Object.keys(alone)).toEqual(['schema', ...reads, 'warnings', 'notices']);
      expect(whole.notices).toEqual(expect.arrayContaining(alone.notices));
    }
  }),
);

test('the API calls need no samples, memory or idle time', async () => {
  const rows = vi.spyOn(Database.prototype, 'rows');
  const { api } = await withProfile(fixture('zoo'), (profile) => profile.reportSections(['api']));
  const queries = rows.mock.calls.map(([sql]) => sql);
  rows.mockRestore();
  expect(api.find(({ name }) => name === 'cudaLaunchKernel').calls).toBe(160);
  expect(queries.filter((sql) => /FROM (samples|allocations)|WITH gaps/.test(sql))).toEqual([]);
});

test('a section still tells of lost work, and refuses a filter that matches nothing', async () => {
  const path = fixture('out-of-bounds');
  expect((await hotwarp(['report', path, '--section', 'copies'])).stdout).toContain('cudaErrorIllegalAddress');
  expect(await hotwarp(['report', path, '--section', 'api', '--kernels', 'absent'])).toMatchObject({ status: 2 });
  await expect(withProfile(path, (profile) => profile.reportSections(['toString']))).rejects.toThrow(
    'There is no section toString',
  );
});

test('streams are listed busiest first, and a filter leaves its kernels alone', async () => {
  const path = new SpoolBuilder()
    .kernel('short', 0, MS, { stream: 7 })
    .kernel('long', 0, 5 * MS, { stream: 8 })
    .copy(1024, MS, 3 * MS, { stream: 7 })
    .save();
  const busiest = { pid: 100, device: 0, stream: 8, kernelLaunches: 1, kernelTimeNs: 5 * MS, memoryOperations: 0 };
  expect((await reportOf(path)).streams).toEqual([
    busiest,
    { ...busiest, stream: 7, kernelTimeNs: MS, memoryOperations: 1, memoryTimeNs: 2 * MS },
  ]);
  expect((await reportOf(path, { kernels: 'long' })).streams).toEqual([busiest]);
});

test("the first screen clips a long kernel's name, and not what tells its variants apart", async () => {
  const spool = new SpoolBuilder();
  for (const [index, threads] of [128, 640, 128, 640].entries())
    spool.kernel(`a_very${'_long'.repeat(30)}_name`, 2 * index * MS, (2 * index + 1) * MS, { threads });
  const { stdout } = await hotwarp(['report', spool.save()]);
  expect(stdout.match(/… \[\d+ threads\]$/gm)).toEqual(expect.arrayContaining(['… [128 threads]', '… [640 threads]']));
});
