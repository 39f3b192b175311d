// Long runs and large jobs. Usage: scale.js [--against FOLDER] [events] [ranks] [collector] [fake-collector]
// FOLDER is another build of hotwarp, beside which conversion and the report of a job are timed.
// `events` needs 10 GB in the temporary folder. `collector` needs a GPU, and `fake-collector` a run of the tests.

import { readdirSync, rmSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { medianOf, sumOf } from '../dist/base/collections.js';
import { BUILD_FOLDER, buildExamples, HOTWARP } from '../test/support/examples.js';
import { scratchFolder } from '../test/support/run.js';
import { megabytesOf, timeCommand, timeWithMemory, verdict } from './measure.js';
import { syntheticJob } from './synthetic-job.js';
import { writeSyntheticSpool } from './synthetic-spool.js';

const MOST_MEGABYTES = 1500;
const LAUNCHES = 30_000_000;

const { values, positionals } = parseArgs({ options: { against: { type: 'string' } }, allowPositionals: true });
const OTHER = values.against && [process.execPath, resolve(values.against, 'bin/hotwarp.js')];
// A job's merged tables would otherwise be left in the user's cache.
process.env.HOTWARP_CACHE ??= scratchFolder();

const bytesIn = (folder) =>
  sumOf(readdirSync(folder, { recursive: true }), (name) => statSync(join(folder, name)).size);

async function report(path) {
  const { stdout, megabytes, seconds } = await timeWithMemory('report', [...HOTWARP, 'report', path, '--json']);
  verdict('megabytes', megabytes, MOST_MEGABYTES);
  return { ...JSON.parse(stdout.slice(0, stdout.lastIndexOf('}') + 1)), seconds };
}

/** The median seconds of a report on each profile, taken in turn. */
async function reportSeconds(paths) {
  const seconds = paths.map(() => []);
  for (let round = 0; round < 9; round++)
    for (const [index, path] of paths.entries())
      seconds[index].push((await timeCommand([...HOTWARP, 'report', path])).seconds);
  return seconds.map(medianOf);
}

/** Resolves to the profile's path and its number of events, with what converting it took. */
async function converted(events, isBesideOther) {
  const [spool, profile, others] = ['run.spool', 'run.hotwarp', 'other.hotwarp'].map((name) =>
    join(scratchFolder(), name),
  );
  const written = writeSyntheticSpool(spool, events);
  const ours = await timeWithMemory('convert', [...HOTWARP, 'import', spool, '-o', profile]);
  if (OTHER && isBesideOther) {
    const other = await timeWithMemory('other', [...OTHER, 'import', spool, '-o', others]);
    verdict('conversion, over the other build', ours.seconds / other.seconds, 1.333);
    rmSync(others, { recursive: true });
  }
  rmSync(spool);
  return { ...ours, profile, events: written };
}

async function view(path) {
  const { launchBrowser, openPage, startViewer, timelineDrawn } = await import('../test/support/browser.js');
  const startMs = performance.now();
  const [viewer, browser] = await Promise.all([startViewer([path]), launchBrowser()]);
  try {
    const page = await openPage(browser, `${viewer.url}#view=timeline`);
    page.setDefaultTimeout(0);
    await timelineDrawn(page);
    const seconds = (performance.now() - startMs) / 1000;
    console.log(`  view     ${seconds.toFixed(1)} s  ${megabytesOf(viewer.pid).toFixed(0)} MB`);
  } finally {
    await Promise.all([browser.close(), viewer.stop()]);
  }
}

/** Records with no conversion, and compares the program's own memory in the last quarter with that in the second. */
async function collectorMemory(command, env) {
  const [folder, readings] = [scratchFolder(), []];
  const { stdout: variables } = await timeCommand([...HOTWARP, 'env', '-o', folder], { env });
  const ended = timeCommand(['sh', '-c', `${variables}\nexec "$@"`, 'sh', ...command], { env });
  for (await setTimeout(250); ended.child.exitCode === null && !ended.child.signalCode; await setTimeout(250))
    readings.push(megabytesOf(ended.child.pid, 'RssAnon') || 0);
  const { status, stderr, seconds } = await ended;
  if (status !== 0) throw new Error(stderr);
  const peaks = [0, 1, 2, 3].map((quarter) =>
    Math.max(...readings.slice((quarter * readings.length) / 4, ((quarter + 1) * readings.length) / 4)),
  );
  console.log(`  ${seconds.toFixed(0)} s, ${(bytesIn(folder) / LAUNCHES).toFixed(0)} bytes of spool for each launch`);
  console.log(`  peak MB in each quarter: ${peaks.map((peak) => peak.toFixed(0)).join(', ')}`);
  verdict('the last over the second', peaks[3] / peaks[1], 1.1);
  rmSync(folder, { recursive: true });
}

const BENCHMARKS = {
  async events() {
    const secondsForEach = [];
    const smallest = await converted(200, false);
    for (const [millions, mostOverSmallest] of [
      [2, 2],
      [10, 3],
      [100, 3],
    ]) {
      console.log(` ${millions} million`);
      const { seconds, megabytes, profile, events } = await converted(millions * 1e6, true);
      secondsForEach.push(seconds / events);
      verdict('megabytes', megabytes, MOST_MEGABYTES);
      verdict('bytes for each event', bytesIn(profile) / events, 12);
      const { totals, api, ranges } = await report(profile);
      const reported = totals.kernelLaunches + totals.memcpyCount + sumOf(api, ({ calls }) => calls) + ranges[0].count;
      if (reported !== events) throw new Error(`The report has ${reported} of ${events} events.`);
      const [small, large] = await reportSeconds([smallest.profile, profile]);
      verdict(`report (${large.toFixed(2)} s), over one of ${smallest.events} events`, large / small, mostOverSmallest);
      await view(profile);
    }
    verdict('time for each event, 100 over 10 million', secondsForEach[2] / secondsForEach[1], 1.2);
  },
  async ranks() {
    const folder = await syntheticJob(256, 100_000);
    const { job, seconds } = await report(folder);
    if (job.ranks.length !== 256) throw new Error(`The report has ${job.ranks.length} ranks.`);
    await report(folder);
    if (!OTHER) return;
    const other = await timeWithMemory('other', [...OTHER, 'report', folder, '--json']);
    verdict('the first report, over the other build', seconds / other.seconds, 0.1);
  },
  async collector() {
    await buildExamples(['launches']);
    await collectorMemory([join(BUILD_FOLDER, 'launches'), String(LAUNCHES)]);
  },
  async 'fake-collector'() {
    const { FAKE_ENV, FAKE_PROGRAM } = await import('../test/support/fake-cuda.js');
    await collectorMemory([FAKE_PROGRAM, 'init', `launch:k:${LAUNCHES}`], FAKE_ENV);
  },
};

for (const name of positionals.length > 0 ? positionals : ['events', 'ranks']) {
  console.log(name);
  await BENCHMARKS[name]();
}
