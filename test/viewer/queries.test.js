// What the viewer asks of a profile, answered by the store and by an exported page alike.

import { describe, expect, test } from 'vitest';
import { sliceAt, TILE_BUCKETS } from '../../dist/analysis/timeline/types.js';
import { sumOf } from '../../dist/base/collections.js';
import { answersFrom } from '../../dist/viewer/protocol/embedded-answers.js';
import { embedProfile } from '../../dist/viewer/queries/embedding.js';
import { fixture } from '../support/fixtures.js';
import { withProfile } from '../support/run.js';
import { MS, SpoolBuilder, US } from '../support/spool-builder.js';

const SOURCES = {
  'the store': (queries) => queries,
  'an exported page': async (queries) => answersFrom(JSON.parse(JSON.stringify(await embedProfile(queries, true)))),
};
const rowsIn = (slices) => slices.lane.map((_, at) => sliceAt(slices, at));

/** A long kernel on one stream, and on another 5,000 of 1 µs, each 10 µs after its call and the one before. */
function busySpool() {
  const spool = new SpoolBuilder().kernel('long', 0, 60 * MS, { stream: 8 });
  for (let index = 0; index < 5000; index++) {
    const [atNs, correlation] = [index * 10 * US, index + 1];
    spool.call('cudaLaunchKernel', atNs, atNs + 2 * US, { correlation });
    spool.kernel(index % 2 ? 'odd' : 'even', atNs + 10 * US, atNs + 11 * US, { correlation });
  }
  return spool;
}

describe.for(Object.keys(SOURCES))('%s', (source) => {
  const asking = (path, use) =>
    withProfile(path, async (profile) => use(await SOURCES[source](await profile.viewQueries())));

  test('tiles of every level hold each event once, in a bounded number of slices', () =>
    asking(busySpool().save(), async (queries) => {
      const { lanes, startNs, endNs } = await queries.timeline();
      expect(lanes.map(({ family, slot, events }) => [family, slot, events])).toEqual([
        ['stream', 7, 5000],
        ['stream', 8, 1],
        ['call', 0, 5000],
      ]);
      for (const level of [20, 17, 14]) {
        const tileNs = TILE_BUCKETS * 2 ** level;
        const own = [];
        for (let index = 0; index * tileNs < endNs - startNs; index++) {
          const slices = rowsIn(await queries.tile({ level, index, block: 0 }));
          expect(slices.filter(({ lane }) => lane === 0).length).toBeLessThanOrEqual(TILE_BUCKETS + 1);
          own.push(...slices.filter((slice) => slice.lane === 0 && slice.startNs >= startNs + index * tileNs));
        }
        expect([sumOf(own, ({ count }) => count), sumOf(own, ({ busyNs }) => busyNs)]).toEqual([5000, 5000 * US]);
      }
      const close = rowsIn(await queries.tile({ level: 6, index: 1000, block: 0 }));
      expect(close.map(({ name, count }) => `${name} ${count}`).sort()).toEqual([
        'cudaLaunchKernel 1',
        'cudaLaunchKernel 1',
        'cudaLaunchKernel 1',
        'cudaLaunchKernel 1',
        'even 1',
        'even 1',
        'long 1',
        'odd 1',
        'odd 1',
      ]);
    }));

  test('search steps both ways and wraps, and an event leads to its call', () =>
    asking(busySpool().save(), async (queries) => {
      const first = await queries.search({ text: 'ODD' });
      expect(first).toMatchObject({ total: 2500, position: 1, match: { name: 'odd' } });
      expect(await queries.search({ text: 'odd', from: first.match })).toMatchObject({
        position: 2,
        match: { startNs: first.match.startNs + 20 * US },
      });
      expect(await queries.search({ text: 'odd', from: first.match, backwards: true })).toMatchObject({
        position: 2500,
      });
      expect(await queries.search({ text: "'; --" })).toEqual({ total: 0 });
      const { linked } = await queries.event(first.match);
      expect(linked).toMatchObject([{ name: 'cudaLaunchKernel', startNs: first.match.startNs - 10 * US }]);
      expect((await queries.event(linked[0])).linked).toMatchObject([{ name: 'odd' }]);
    }));

  test('a range counts only what is within it, and overlapping work is busy once', () =>
    asking(busySpool().save(), async (queries) => {
      const { startNs } = await queries.timeline();
      const { events, busy } = await queries.totals({ startNs: startNs + 5 * US, endNs: startNs + 1005 * US });
      expect(Object.fromEntries(events.map(({ name, count, timeNs }) => [name, [count, timeNs]]))).toEqual({
        long: [1, MS],
        cudaLaunchKernel: [100, 200 * US],
        even: [50, 50 * US],
        odd: [50, 50 * US],
      });
      expect(busy).toEqual([{ device: 0, busyNs: MS }]);
    }));

  test('the flame graph runs from the host to the line, and adds up', () =>
    asking(fixture('zoo'), async (queries) => {
      const [roots, { totals }] = await Promise.all([queries.flame(), queries.report()]);
      expect(sumOf(roots, ({ timeNs }) => timeNs) / totals.kernelTimeNs).toBeCloseTo(1, 3);
      const paths = (node) =>
        node.children.length > 0 ? node.children.flatMap(paths).map((path) => [node, ...path]) : [[node]];
      const path = roots.flatMap(paths).find((nodes) => nodes.at(-1).name === 'zoo.cu:47');
      expect(path[0].kind).toBe('host');
      expect(path.slice(-3).map(({ kind, name }) => `${kind} ${name}`)).toEqual([
        'kernel two_steps',
        'function costly_step',
        'line zoo.cu:47',
      ]);
    }));
});

const askingTheStore = (path, use) => withProfile(path, async (profile) => use(await profile.viewQueries()));

test('a gap of any length has its cause, and a busy moment is no gap', () => {
  const spool = new SpoolBuilder().kernel('a', 0, 10 * US).call('cudaMalloc', 12 * US, 38 * US);
  spool
    .call('cudaLaunchKernel', 38 * US, 39 * US, { correlation: 2 })
    .kernel('b', 40 * US, 50 * US, { correlation: 2 });
  return askingTheStore(spool.save(), async (queries) => {
    const { startNs } = await queries.timeline();
    expect(await queries.gapAt({ device: 0, timeNs: startNs + 20 * US })).toMatchObject({
      durationNs: 30 * US,
      cause: { detail: 'cudaMalloc' },
    });
    expect(await queries.gapAt({ device: 0, timeNs: startNs + 5 * US })).toBeUndefined();
  });
});

test('the critical path lies on the lanes of its events', () => {
  const spool = new SpoolBuilder()
    .call('cudaLaunchKernel', 0, 5 * US, { correlation: 1 })
    .kernel('long', 8 * US, 9 * MS, { correlation: 1, stream: 8 });
  spool.call('cudaLaunchKernel', 5 * US, 10 * US, { correlation: 2 }).kernel('short', 13 * US, MS, { correlation: 2 });
  return askingTheStore(spool.save(), async (queries) => {
    const [{ lanes }, { segments, totals }] = await Promise.all([queries.timeline(), queries.criticalPath()]);
    expect([...new Set(segments.map(({ lane }) => `${lanes[lane].family} ${lanes[lane].slot}`))]).toEqual([
      'call 0',
      'stream 8',
    ]);
    expect(totals[0].shortName).toBe('long');
  });
});

test('the time in which --deep measures is no gap', () =>
  askingTheStore(fixture('deep-zoo'), async (queries) => {
    expect(Math.max(...(await queries.gaps()).map(({ durationNs }) => durationNs))).toBeLessThan(200 * MS);
  }));

test('ranges that come with no depth are nested by their times', () => {
  const spool = new SpoolBuilder()
    .range('start', 0, { name: 'outer', id: 1 })
    .range('start', 10, { name: 'inner', id: 2 })
    .range('end', 20, { id: 2 });
  spool.range('start', 20, { name: 'next', id: 3 }).range('end', 30, { id: 3 }).range('end', 40, { id: 1 });
  return askingTheStore(spool.save(), async (queries) => {
    const slices = rowsIn(await queries.tile({ level: 0, index: 0, block: 0 }));
    expect(slices.map(({ lane, name }) => [lane, name])).toEqual([
      [0, 'outer'],
      [1, 'inner'],
      [1, 'next'],
    ]);
  });
});

test('memory over time reaches the peak that the report gives, and a histogram holds every launch', () =>
  askingTheStore(fixture('zoo'), async (queries) => {
    const [series, spreads, { memory }] = await Promise.all([queries.series(), queries.spreads(), queries.report()]);
    expect(Math.max(...series.find(({ name }) => name === 'Device memory').values)).toBe(memory.use[0].peakBytes);
    expect(spreads.map(([, { launches }]) => sumOf(launches, (count) => count))).toEqual(Array(8).fill(20));
  }));
