// The collector's detector of slow steps, on made-up timelines and on real recordings.

import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { beforeAll, expect, test } from 'vitest';
import { ROOT } from '../support/examples.js';
import { Random } from '../support/random.js';
import { run, scratchFolder } from '../support/run.js';
import { recordsOf, Type } from '../support/spool-records.js';

const program = join(scratchFolder(), 'slow_steps');
beforeAll(async () => {
  const sources = ['../test/programs/slow_steps.cpp', 'core/spool/slow_steps.cpp'];
  const built = await run(['g++', '-std=c++17', '-I.', ...sources, '-o', program], { cwd: join(ROOT, 'collector') });
  expect(built.stderr).toBe('');
});

/** The gaps of the slow steps among [name, startNs] pairs, in milliseconds. */
async function slowGapsIn(launches) {
  const { stdout, status } = await run([program], { input: launches.map((pair) => pair.join(' ')).join('\n') });
  expect(status).toBe(0);
  return stdout.split('\n').flatMap((line) => (line ? Math.round(line.split(' ')[2] / 1e6) : []));
}

const FORWARD = [1, 2, 3];
const BACKWARD = [4, 5, 6];
const [OPTIMIZER, OTHER] = [7, 8];

class Timeline {
  launches = [];
  ms = 1000;

  launch(name, ms) {
    this.launches.push([name, Math.round(this.ms * 1e6)]);
    return this.wait(ms);
  }

  wait(ms) {
    this.ms += ms;
    return this;
  }

  repeat(count, body) {
    for (let index = 0; index < count; ++index) body(this, index);
    return this;
  }

  /** Steps of training, in which most kernels come once for each of 20 layers. */
  steps(count, ms) {
    const pass = (names, kernelMs) => this.repeat(60, (_, index) => this.launch(names[index % 3], kernelMs));
    return this.repeat(count, () => {
      pass(FORWARD, (0.3 * ms) / 60);
      pass(BACKWARD, (0.6 * ms) / 60).launch(OPTIMIZER, 0.1 * ms);
    });
  }
}

const trained = (ms = 20, count = 200) => new Timeline().steps(count, ms);

test.each([
  ['a sleep', (timeline) => timeline.wait(200)],
  ['a long kernel', (timeline) => timeline.launch(OTHER, 200)],
  ['extra work', (timeline) => timeline.repeat(1000, () => timeline.launch(OTHER, 0.2))],
  ['more of the usual work', (timeline) => timeline.repeat(1000, () => timeline.launch(FORWARD[0], 0.2))],
])('%s is one slow step, of the length of that step', async (_, plant) => {
  expect(await slowGapsIn(plant(trained()).steps(100, 20).launches)).toEqual([220]);
});

test('each of several is found, also where steps take seconds', async () => {
  const timeline = trained(3000, 30).wait(20_000).steps(10, 3000).wait(60_000).steps(2, 3000);
  expect((await slowGapsIn(timeline.launches)).map((ms) => Math.floor(ms / 10_000))).toEqual([2, 6]);
});

test('a slow warm-up is none, and is forgotten within seconds', async () => {
  const timeline = new Timeline().steps(1, 30_000).steps(2, 4000).steps(500, 20).wait(200).steps(5, 20);
  expect(await slowGapsIn(timeline.launches)).toEqual([220]);
});

test.each([
  ['steps of seconds, whose phases alternate', () => trained(8000, 40)],
  ['a hiccup within a long step', () => trained(1000, 30).wait(300).steps(5, 1000)],
  ['a delay of a few milliseconds', () => trained(2, 1000).wait(30).steps(5, 2)],
  [
    'the kernels of a rare phase',
    () =>
      new Timeline().repeat(4, (timeline) =>
        timeline.steps(500, 20).repeat(100, () => timeline.launch(OTHER, 1).steps(1, 20)),
      ),
  ],
  [
    'a server whose requests come at random',
    () => {
      const random = new Random(1);
      return new Timeline().repeat(300, (timeline) =>
        timeline.steps(1, 20).wait(-500 * Math.log(1 - random.fraction())),
      );
    },
  ],
])('no alarm for %s', async (_, make) => {
  expect(await slowGapsIn(make().launches)).toEqual([]);
});

test('records that come late, or without times, leave no gap', async () => {
  const { launches } = trained(20, 300);
  const [before, missing, after] = [launches.slice(0, 24_200), launches.slice(24_200, 25_410), launches.slice(25_410)];
  expect(await slowGapsIn([...before, ...after])).toEqual([220]);
  expect(await slowGapsIn([...before, ...after.slice(0, 500), ...missing, ...after.slice(500)])).toEqual([]);
  expect(await slowGapsIn([...before, ...missing.map(([name]) => [name, 0]), ...after])).toEqual([]);
});

test('no alarm in any recording from a real GPU', async () => {
  const folder = join(ROOT, 'test/fixtures/h100');
  const alarms = {};
  for (const name of readdirSync(folder).filter((each) => each.endsWith('.spool.gz'))) {
    const kernels = recordsOf(gunzipSync(readFileSync(join(folder, name)))).filter(({ type }) => type === Type.kernel);
    const gaps = await slowGapsIn(kernels.map(({ bytes }) => [bytes.readUInt32LE(72), bytes.readBigUInt64LE(8)]));
    if (gaps.length > 0) alarms[name] = gaps;
  }
  expect(alarms).toEqual({});
});
