import { expect, test } from 'vitest';
import { RECORDINGS } from '../support/expectations.js';
import { fixture, WITH_SOURCES } from '../support/fixtures.js';
import { agreesWithDeep, missedMarks, raggedLoopHasOneThread } from '../support/probe-expectations.js';
import { hotwarp, reportOf, withProfile } from '../support/run.js';

test.for(Object.keys(RECORDINGS))('the H100 recording of %s gives the known answers', async (name) => {
  const checkAll = async (profile) => {
    for (const check of RECORDINGS[name].checks) await check(profile);
  };
  await withProfile(fixture(name), checkAll, WITH_SOURCES);
});

test('after a fault, a kernel that ended before it keeps its time and gets no remark on speed', async () => {
  const path = fixture('out-of-bounds-timed');
  await withProfile(path, RECORDINGS['out-of-bounds'].checks[0], WITH_SOURCES);
  const { stdout } = await hotwarp(['report', path]);
  expect(stdout).toMatch(/928 ns .* clear\n/);
  expect(stdout).not.toContain('far from every limit');
});

const probed = (name) => withProfile(fixture(`probed-${name}`), (profile) => profile.report(), WITH_SOURCES);

test.for(['zoo', 'menagerie', 'zoo-opencl'])('%s, instrumented on an H100, has its marks', async (name) => {
  expect(missedMarks(await probed(name))).toEqual([]);
});

test('zoo.cu, instrumented on an H100, has the counts of --deep', async () => {
  const report = await probed('zoo');
  raggedLoopHasOneThread(report);
  agreesWithDeep(report, await reportOf(fixture('deep-zoo')));
});
