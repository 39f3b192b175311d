// What must hold for any timeline. The seed is fixed, and fast-check shrinks a failure to its smallest case.

import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { sumOf } from '../../../dist/base/collections.js';
import { formatShare } from '../../../dist/base/format.js';
import { headline } from '../../../dist/cli/screens/first-screen.js';
import { reportOf, scratchFolder, withProfile } from '../../support/run.js';
import { call, copy, kernel, range, savedTrace } from '../../support/traces.js';

const holds = (numRuns, ...property) => fc.assert(fc.asyncProperty(...property), { seed: 1, numRuns });

const timelines = fc
  .array(
    fc.record({
      name: fc.constantFrom('a', 'b<c>(int)', 'ncclKernel', 'copy'),
      device: fc.constantFrom(0, 2, 5),
      stream: fc.integer({ min: 1, max: 3 }),
      pauseUs: fc.oneof(fc.integer({ min: 0, max: 30 }), fc.integer({ min: 0, max: 5000 })),
      durationUs: fc.integer({ min: 1, max: 4000 }),
      inRange: fc.constantFrom('forward', 'backward'),
    }),
    { minLength: 2, maxLength: 40, size: 'max' },
  )
  .map(scheduled)
  .filter((work) => work.some(({ name }) => name !== 'copy'));

/** The host queues the work in order, and each stream runs its own in order. */
function scheduled(work) {
  const freeUs = new Map();
  let calledUs = 0;
  return work.map((own) => {
    calledUs += 10 + own.pauseUs;
    const lane = `${own.device}:${own.stream}`;
    const startUs = Math.max(calledUs + 8, freeUs.get(lane) ?? 0);
    freeUs.set(lane, startUs + own.durationUs);
    return { ...own, calledUs, startUs };
  });
}

function traceOf(
  work,
  { depth = 1, idOf = (index) => index + 1, deviceOf = (device) => device, shiftUs = 0, isReversed } = {},
) {
  const events = work.flatMap(({ name, device, stream, calledUs, startUs, durationUs, inRange }, index) => {
    const args = { device: deviceOf(device), stream, correlation: idOf(index) };
    return [
      ...Array.from({ length: depth }, (_, level) => range(inRange, shiftUs + calledUs + level, 9 - 2 * level)),
      call(name === 'copy' ? 'cudaMemcpyAsync' : 'cudaLaunchKernel', shiftUs + calledUs + 3, 2, args.correlation),
      name === 'copy'
        ? copy('HtoD (Pinned -> Device)', shiftUs + startUs, durationUs, { ...args, bytes: 64 })
        : kernel(name, shiftUs + startUs, durationUs, args),
    ];
  });
  return savedTrace(isReversed ? events.reverse() : events);
}

/** By marking every microsecond, which shares nothing with how the product finds it. */
function busyNsOf(work, device) {
  const busy = new Set();
  for (const own of work)
    for (let us = 0; own.device === device && us < own.durationUs; us++) busy.add(own.startUs + us);
  return busy.size * 1000;
}

function figuresOf({ totals, devices, kernels, ranges, copies, notices }, numberOf = (ordinal) => ordinal) {
  return {
    totals: { ...totals, meanLaunchLatencyNs: Math.round(totals.meanLaunchLatencyNs) },
    busy: Object.fromEntries(devices.map(({ ordinal, busyNs }) => [numberOf(ordinal), busyNs])),
    kernels: Object.fromEntries(kernels.map(({ name, launches, totalNs }) => [name, [launches, totalNs]])),
    ranges: Object.fromEntries(
      ranges.map(({ name, count, totalNs, kernelTimeNs }) => [name, [count, totalNs, kernelTimeNs]]),
    ),
    copies: copies.map(({ count, bytes, totalNs }) => [count, bytes, totalNs]),
    notices,
  };
}

test('a GPU is busy for at most the whole, and parts add up to their wholes', () =>
  holds(12, timelines, (work) =>
    withProfile(traceOf(work), async (profile) => {
      const { totals, devices, kernels, ranges, gaps, notices } = await profile.report();
      const kernelTimeNs = sumOf(work, ({ name, durationUs }) => (name === 'copy' ? 0 : durationUs * 1000));
      expect([totals.kernelTimeNs, notices]).toEqual([kernelTimeNs, []]);
      for (const [index, { ordinal, busyNs, idleNs, busyShare }] of devices.entries()) {
        expect(busyNs).toBe(busyNsOf(work, ordinal));
        expect(busyShare).toBeLessThanOrEqual(1);
        expect(busyNs + idleNs).toBe(totals.windowNs);
        expect(sumOf(gaps, (gap) => (gap.device === index ? gap.durationNs : 0))).toBeLessThanOrEqual(idleNs);
      }
      expect(sumOf(kernels, ({ share }) => share)).toBeCloseTo(1, 9);
      expect(sumOf(ranges, (own) => own.kernelTimeNs)).toBe(kernelTimeNs);
      const halfNs = Math.ceil(totals.spanNs / 2);
      for (const selections of [
        devices.map(({ ordinal }) => ({ devices: [ordinal] })),
        [{ toNs: halfNs }, { fromNs: halfNs }],
      ]) {
        const parts = await Promise.all(selections.map((selection) => profile.report(selection)));
        expect(sumOf(parts, (part) => part.totals.kernelTimeNs)).toBe(kernelTimeNs);
        for (const part of parts)
          for (const { busyShare = 0 } of part.devices) expect(busyShare).toBeLessThanOrEqual(1);
      }
    }),
  ));

test('nesting, renumbering, reordering and shifting change no total', () =>
  holds(12, timelines, async (work) => {
    const changed = traceOf(work, {
      depth: 3,
      idOf: (index) => 9000 - 7 * index,
      deviceOf: (device) => 7 - device,
      shiftUs: 1.7e15,
      isReversed: true,
    });
    expect(figuresOf(await reportOf(changed), (ordinal) => 7 - ordinal)).toEqual(
      figuresOf(await reportOf(traceOf(work))),
    );
  }));

test('the terminal, the JSON, SQL and the viewer agree', () =>
  holds(10, timelines, (work) =>
    withProfile(traceOf(work), async (profile) => {
      const report = await profile.report();
      const { totals, devices } = report;
      for (const { ordinal, busyShare } of devices)
        expect(headline(report)).toMatch(`GPU ${ordinal} busy ${formatShare(busyShare)}`);
      const { rows } = await profile.sql('SELECT count(*)::INT, sum(duration_ns)::DOUBLE FROM kernels');
      expect(rows).toEqual([[totals.kernelLaunches, totals.kernelTimeNs]]);
      const viewer = await profile.viewQueries();
      const { startNs, endNs } = await viewer.timeline();
      const { busy, events } = await viewer.totals({ startNs, endNs: endNs + 1 });
      expect(busy).toEqual(devices.map(({ busyNs }, device) => ({ device, busyNs })));
      expect(sumOf(events, ({ kind, timeNs }) => (kind === 'kernel' ? timeNs : 0))).toBe(totals.kernelTimeNs);
      expect((await viewer.report()).totals).toEqual(totals);
    }),
  ));

test('an export imports to the same figures', () =>
  holds(8, timelines, (work) =>
    withProfile(traceOf(work), async (profile) => {
      const { ranges, totals, ...ofGpus } = figuresOf(await profile.report());
      for (const format of ['chrome', 'profile', 'csv']) {
        const path = join(scratchFolder(), format);
        await profile.export(format, path);
        // A CSV has the GPUs' work alone.
        expect(figuresOf(await reportOf(path)), format).toMatchObject(
          format === 'csv' ? ofGpus : { ranges, totals, ...ofGpus },
        );
      }
    }),
  ));
