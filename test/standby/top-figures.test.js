// top's figures, from rings that are made of real recordings and of imaginary ones.

import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { STRUCTS } from '../../collector/schema/records.js';
import { loadDemangler } from '../../dist/binary/demangle.js';
import { RingReader } from '../../dist/import/ring/ring-folder.js';
import { Inspector } from '../../dist/standby/top/inspector.js';
import { Watch } from '../../dist/standby/top/watch.js';
import { fixture } from '../support/fixtures.js';
import { reportOf, rowsOf, scratchFolder } from '../support/run.js';
import { BASE_NS, MS, pack, SpoolBuilder } from '../support/spool-builder.js';
import { recordsOf, SPOOL_HEADER_BYTES } from '../support/spool-records.js';

const SECOND = 1000 * MS;
const DEFINITION_TYPES = ['Text', 'Fact', 'Stack', 'Module', 'Operator', 'GraphNode', 'TracedNode'].map(
  (name) => STRUCTS[name].type,
);
const demangle = await loadDemangler();

/** Splits a spool that grows into a ring's files, and watches that ring. */
class Rehearsal {
  ring = join(scratchFolder(), 'host-1-1.ring');
  number = 0;
  written = 0;

  constructor(startNs = BASE_NS, tracedFromNs = 0) {
    this.tracedFromNs = tracedFromNs;

    this.watched = { id: 1, pid: 1, ring: this.ring, startNs, awakeSinceNs: startNs };
    mkdirSync(this.ring);
  }

  /** The spool's new events become a segment that starts at `startNs`. It carries the texts of ranges named "step…". */
  segment(spool, startNs) {
    const records = recordsOf(spool);
    const padded = (some) => some.flatMap(({ bytes }) => [bytes, Buffer.alloc(-bytes.length & 7)]);
    const isCarried = ({ type, bytes }) => type === STRUCTS.Text.type && bytes.toString('utf8', 12).startsWith('step');
    const isDefinition = ({ type }) => DEFINITION_TYPES.includes(type);
    const carried = Buffer.concat(padded(records.filter(isCarried)));
    const definitions = [
      spool.subarray(0, SPOOL_HEADER_BYTES),
      ...padded(records.filter((record) => isDefinition(record) && !isCarried(record))),
    ];
    writeFileSync(join(this.ring, 'definitions'), Buffer.concat(definitions));
    const number = ++this.number;
    const head = pack('Segment', {
      startNs: this.watched.startNs + BigInt(startNs),
      number,
      carriedBytes: carried.length,
    });
    const events = padded(records.slice(this.written).filter((record) => !isDefinition(record)));
    this.written = records.length;
    writeFileSync(
      join(this.ring, `segment-${String(number).padStart(8, '0')}`),
      Buffer.concat([pack('Header', { size: 8 + head.length, type: STRUCTS.Segment.type }), head, carried, ...events]),
    );
    if (!this.watch) {
      this.watch = new Watch(this.watched, demangle, this.tracedFromNs);
      this.inspector = new Inspector(this.watched, demangle);
      onTestFinished(() => {
        this.watch.close();
        this.inspector.close();
      });
    }
    const [{ segment }] = new RingReader(this.ring).pieces(number);
    this.watch.add(segment);
  }

  figures() {
    this.watch.refresh();
    return this.watch.figures();
  }

  async inspected() {
    this.watch.refresh();
    this.watch.onInspected({ inspection: await this.inspector.inspect(this.watch.order(true)) });
    return this.watch.figures();
  }
}

describe('on a real recording', () => {
  async function bothOf(name) {
    const path = fixture(name);
    const spool = readFileSync(path);
    const report = await reportOf(path);
    const rehearsal = new Rehearsal(recordsOf(spool)[0].bytes.readBigUInt64LE(8));
    // Nothing settles before the second segment, so one reading has it all.
    rehearsal.segment(spool.subarray(0, recordsOf(spool)[0].end + 7), 0);
    const [[endNs]] = await rowsOf(path, 'SELECT max(start_ns + duration_ns)  FROM calls');
    rehearsal.segment(spool, endNs + SECOND);
    return { report, live: await rehearsal.inspected() };
  }

  test.each(['zoo', 'calls', 'launches-graph'])(
    '%s has the busy time, step, kernels and lines of report',
    async (name) => {
      const { report, live } = await bothOf(name);
      expect(live.busyShare * live.windowNs).toBeCloseTo(report.devices[0].busyNs, 0);
      expect((live.launchesPerSecond * live.windowNs) / SECOND).toBeCloseTo(report.totals.kernelLaunches, 3);
      expect(live.stepNs).toBe(report.steps.medianNs);
      expect(live.distinctKernels).toBe(report.kernels.length);
      const figuresOf = ({ shortName, launches, totalNs, share }, line) => ({
        shortName,
        launches,
        totalNs,
        share,
        line: [line?.file, line?.line, line?.share],
      });
      expect(live.kernels.map((kernel) => figuresOf(kernel, kernel.line))).toEqual(
        report.kernels.slice(0, 10).map((kernel) => figuresOf(kernel, kernel.lines?.[0])),
      );
    },
  );
});

describe('as records come', () => {
  /** A program that launches in order. `launch` writes a launch's call, and gives what writes its kernel. */
  function program({ wakingNs } = {}) {
    const spool = new SpoolBuilder();
    const rehearsal = new Rehearsal(BASE_NS, wakingNs);
    let correlation = 0;
    const launch = (name, calledNs, startNs, endNs, where) => {
      const own = ++correlation;
      spool.call('cudaLaunchKernel', calledNs, calledNs + 1000, { correlation: own });
      return () => spool.kernel(name, startNs, endNs, { correlation: own, ...where });
    };
    /** Steps of two kernels, which keep the GPU half busy. */
    const steps = (fromNs, toNs, stepNs) => {
      for (let ns = fromNs; ns < toNs; ns += stepNs) {
        launch('forward', ns, ns, ns + 0.3 * stepNs)();
        launch('update', ns + 2000, ns + 0.3 * stepNs, ns + 0.5 * stepNs)();
      }
    };
    return { spool, rehearsal, launch, steps, cut: (startNs) => rehearsal.segment(spool.bytes(), startNs) };
  }

  test('a process that has shown no work is not said to be idle, and one that has stopped is', () => {
    const { rehearsal, steps, cut } = program();
    cut(0);
    expect(rehearsal.figures()).toEqual({ warnings: [] });
    cut(SECOND);
    expect(rehearsal.figures()).toMatchObject({ busyShare: undefined, launchesPerSecond: 0, kernels: [] });
    steps(SECOND, 2 * SECOND, 10 * MS);
    cut(2.5 * SECOND);
    expect(rehearsal.figures()).toMatchObject({ windowNs: 1.5 * SECOND, distinctKernels: 2 });
    // Untraced work from before the wake may have filled the gap.
    expect(rehearsal.figures()).not.toHaveProperty('busyShare');
    cut(4 * SECOND);
    expect(rehearsal.figures()).toMatchObject({ busyShare: 0, launchesPerSecond: 0 });
  });

  test('the time that a slow wake takes does not count as time without launches', () => {
    const { rehearsal, steps, cut } = program({ wakingNs: 10 * SECOND });
    for (const startNs of [0, 5 * SECOND, 10 * SECOND]) cut(startNs);
    expect(rehearsal.figures()).toEqual({ warnings: [] });
    steps(10 * SECOND, 12 * SECOND, 10 * MS);
    cut(11.5 * SECOND);
    const { busyShare, launchesPerSecond } = rehearsal.figures();
    expect(busyShare).toBeCloseTo(0.5, 1);
    expect(launchesPerSecond).toBeCloseTo(200, -1);
  });

  test('a long kernel is unfinished work, and then busy time', () => {
    const { rehearsal, launch, steps, cut } = program();
    steps(0, SECOND, 10 * MS);
    const finish = launch('long', SECOND, SECOND, 9 * SECOND);
    cut(0);
    cut(2 * SECOND);
    expect(rehearsal.figures().busyShare).toBeCloseTo(0.5, 1);
    cut(8 * SECOND);
    expect(rehearsal.figures()).toEqual({ unfinishedNs: 6505 * MS, warnings: [] });
    finish();
    cut(9.5 * SECOND);
    const { busyShare, kernels } = rehearsal.figures();
    expect(busyShare).toBeCloseTo(1, 2);
    expect(kernels).toMatchObject([{ name: 'long', launches: 1, share: 1 }]);
  });

  test('work that comes late and out of order, on streams that overlap, is counted once', () => {
    const { rehearsal, launch, cut } = program();
    cut(0);
    const late = launch('first', 0, 0, 600 * MS, { stream: 1 });
    launch('second', 1000, 400 * MS, 800 * MS, { stream: 2 })();
    cut(400 * MS);
    late();
    launch('third', 900 * MS, 1200 * MS, 1400 * MS)();
    cut(1500 * MS);
    const readings = [rehearsal.figures()];
    cut(2500 * MS);
    readings.push(rehearsal.figures());
    expect(readings.map(({ busyShare, windowNs }) => busyShare * windowNs)).toEqual([800 * MS, 200 * MS]);
    expect(readings.map(({ kernels }) => kernels.map(({ name }) => name))).toEqual([['first', 'second'], ['third']]);
  });

  test('the step time follows a program that slows down, and goes when it stops', async () => {
    const { rehearsal, steps, cut } = program();
    steps(0, 10 * SECOND, 50 * MS);
    cut(0);
    expect((await rehearsal.inspected()).stepNs).toBe(50 * MS);
    steps(10 * SECOND, 14 * SECOND, 200 * MS);
    cut(10 * SECOND);
    expect((await rehearsal.inspected()).stepNs).toBe(200 * MS);
    cut(20 * SECOND);
    expect((await rehearsal.inspected()).stepNs).toBeUndefined();
  });

  test('ranges that are steps give the step time, without the one whose work has not all come', async () => {
    const { spool, rehearsal, launch, cut } = program();
    for (let step = 0; step < 2; step++) {
      spool.range('push', 4 * step * SECOND, { name: `step ${step}` });
      for (let second = 4 * step; second < 4 * step + 4; second++) {
        const finish = launch(`kernel${second}`, 4 * step * SECOND + second, second * SECOND, (second + 1) * SECOND);
        if (second < 6) finish();
      }
      spool.range('pop', 4 * step * SECOND + MS);
    }
    cut(0);
    cut(7 * SECOND);
    expect((await rehearsal.inspected()).stepNs).toBe(4 * SECOND);
  });

  test('where tracing has failed, or records were lost, it says so and gives no rates', () => {
    const failed = program();
    failed.spool.fact({ kind: 'problem', what: 'tracing', call: 'cuptiSubscribe', code: 999 });
    failed.cut(0);
    failed.cut(SECOND);
    expect(failed.rehearsal.figures()).toEqual({ warnings: [expect.stringContaining('cuptiSubscribe')] });

    const { spool, rehearsal, steps, cut } = program();
    cut(0);
    steps(0, SECOND, 10 * MS);
    cut(SECOND);
    spool.fact({ kind: 'dropped', count: 7 });
    cut(2 * SECOND);
    const figures = rehearsal.figures();
    expect(figures.warnings).toEqual(['7 records lost so far.']);
    expect(figures).not.toHaveProperty('launchesPerSecond');
  });

  test('a warning that tracing or sampling waits goes once it has begun', async () => {
    const { spool, rehearsal, steps, cut } = program();
    spool.fact({ kind: 'problem', what: 'gpu-busy' }).fact({ kind: 'problem', what: 'sampling-waits' });
    cut(0);
    cut(SECOND);
    expect(rehearsal.figures()).toEqual({
      warnings: [expect.stringMatching('Tracing had not'), expect.stringMatching('sampler')],
    });
    steps(SECOND, 2 * SECOND, 10 * MS);
    spool.samples([['forward', 0, 'selected', 5]]);
    cut(2 * SECOND);
    const first = await rehearsal.inspected();
    expect(first.warnings).toEqual([]);
    // Untraced work may have lasted into it.
    expect(first).not.toHaveProperty('busyShare');
    steps(2 * SECOND, 3 * SECOND, 10 * MS);
    cut(3 * SECOND);
    expect(rehearsal.figures().busyShare).toBeGreaterThan(0);
  });

  test('it needs no more than the last minute of segments', () => {
    const { rehearsal, cut } = program();
    for (let second = 0; second < 100; second++) cut(second * SECOND);
    expect(rehearsal.watch.firstNeededSegment).toBe(40);
  });
});
