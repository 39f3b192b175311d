// What cannot be true in a file, or is missing from it, is counted and said.

import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { reportOf, rowsOf } from '../support/run.js';
import { MS, SpoolBuilder } from '../support/spool-builder.js';
import {
  call,
  codesOf,
  copy,
  GPU,
  kernel,
  launch,
  onHost,
  printed,
  range,
  savedDatabase,
  savedFile,
  savedTrace,
  times,
} from '../support/traces.js';

const PID = 9 * 2 ** 24;
const nsysKernel = (start, end, more) => ({
  start,
  end,
  deviceId: 0,
  streamId: 7,
  correlationId: 0,
  globalPid: PID,
  demangledName: 1,
  ...more,
});
const nsysCall = (start, end, correlationId, nameId) => ({
  start,
  end,
  globalTid: PID + 9,
  correlationId,
  nameId,
  returnValue: 0,
});
const stringsOf = (...values) => values.map((value, index) => ({ id: index + 1, value }));

describe('a duration', () => {
  const stream = (more) => times(40, (index) => kernel('add', index * 100, index === 5 ? 3e6 : 50, more?.(index)));

  test('that contains later work of its own stream is set aside, in the report and in SQL', async () => {
    const path = savedTrace(stream());
    const report = await reportOf(path);
    expect(report.totals).toMatchObject({ kernelLaunches: 40, kernelTimeNs: 39 * 50_000, spanNs: 3_950_000 });
    expect(report.warnings).toEqual([expect.stringMatching(/^1 kernel has an impossible duration.*3.00 s.*34 later/)]);
    expect(await rowsOf(path, 'SELECT sum(duration_ns)::INT FROM kernels')).toEqual([[39 * 50_000]]);
    expect((await reportOf(path, { devices: [0] })).totals.kernelTimeNs).toBe(39 * 50_000);
  });

  test('of a copy is checked too', async () => {
    const events = [
      copy('HtoD (Pinned -> Device)', 0, 1e6),
      ...times(10, (index) => kernel('add', 100 + index * 100, 50)),
    ];
    expect((await reportOf(savedTrace(events))).warnings[0]).toMatch('1 piece of GPU work has an impossible');
  });

  test.for([
    ['on another stream', (index) => ({ stream: index === 5 ? 8 : 7 })],
    ['in one graph launch', () => ({ correlation: 1 })],
  ])('that is long %s is kept', async ([, more]) => {
    expect((await reportOf(savedTrace(stream(more)))).notices).toEqual([]);
  });

  test('with no start is untimed, and does not begin at 0', async () => {
    const report = await reportOf(savedTrace([kernel('a', 1e9, 10), kernel('a', null, 10)]));
    expect(report.totals).toMatchObject({ kernelLaunches: 2, spanNs: 10_000 });
  });
});

describe('missing work', () => {
  const steps = (hasWork) =>
    times(32, (step) => [
      call('cudaGraphLaunch', step * 1000, 20, step + 1),
      ...(hasWork(step)
        ? times(10, (node) => kernel('a', step * 1000 + 30 + node * 90, 85, { correlation: step + 1 }))
        : []),
    ]);

  test('of graph launches is counted', async () => {
    const text = await printed('report', savedTrace(steps((step) => step < 2)));
    expect(text).toMatch('20 kernels · 2 of 32 graph launches recorded');
    expect(text).toMatch('30 of 32 graph launches have no work in the file');
  });

  test('between recorded work is not advised on as idle time', async () => {
    expect((await reportOf(savedTrace(steps((step) => step % 8 === 0)))).findings).toEqual([]);
  });

  test('is not claimed of a graph of copies', async () => {
    const events = [
      ...launch('a', 0, 5, 1),
      call('cudaGraphLaunch', 20, 5, 2),
      copy('DtoD (Device -> Device)', 30, 5, { correlation: 2 }),
    ];
    expect((await reportOf(savedTrace(events))).notices).toEqual([]);
  });

  test('is named where the host waits for a GPU that seems idle', async () => {
    const events = [
      ...launch('a', 0, 100, 1),
      call('cudaDeviceSynchronize', 100, 50_000, 2),
      ...launch('a', 50_100, 100, 3),
    ];
    expect(codesOf(await reportOf(savedTrace(events)))).toEqual(['unseen-work']);
  });
});

test('graphs that were traced as wholes are busy time, and survive an export', async () => {
  const path = savedDatabase({
    StringIds: stringsOf('sample', 'cudaGraphLaunch_v10000'),
    CUPTI_ACTIVITY_KIND_KERNEL: times(5, (step) => nsysKernel(step * 10 * MS + 9.5 * MS, (step + 1) * 10 * MS)),
    CUPTI_ACTIVITY_KIND_RUNTIME: times(5, (step) => nsysCall(step * 10 * MS, step * 10 * MS + 100, step + 1, 2)),
    CUPTI_ACTIVITY_KIND_GRAPH_TRACE: times(5, (step) =>
      nsysKernel(step * 10 * MS + 200, step * 10 * MS + 9.5 * MS, { correlationId: step + 1 }),
    ),
  });
  for (const own of [path, savedFile(await printed('export', path, '--format', 'chrome'))]) {
    const report = await reportOf(own);
    expect(report.devices[0].busyShare).toBeGreaterThan(0.99);
    expect(report.graphRuns.count).toBe(5);
    expect([codesOf(report), report.findings]).toEqual([['graphs-untraced'], []]);
  }
});

describe('correlation ids', () => {
  const rankEvents = (pid, device, fromUs) =>
    times(10, (step) => [
      range('step', fromUs + step * 1000, 900, { pid, tid: pid }),
      call('cudaLaunchKernel', fromUs + step * 1000 + 10, 5, step + 1, { pid, tid: pid }),
      kernel('a', fromUs + step * 1000 + 30, 400, { device, correlation: step + 1 }),
    ]);

  test('of merged ranks stay with their own processes', async () => {
    const report = await reportOf(
      savedTrace(
        [...rankEvents('[TP00] 500', 0, 0), ...rankEvents('[TP01] 501', 1, 300)].map((event) =>
          event.cat === 'kernel' ? { ...event, pid: `[TP0${event.pid}] ${event.pid}` } : event,
        ),
      ),
    );
    expect(report.ranges).toMatchObject([{ name: 'step', count: 20, kernelLaunches: 20, kernelTimeNs: 8 * MS }]);
    expect([report.notices, report.job.busiest]).toEqual([[], undefined]);
  });

  test('that repeat within a process tie nothing together', async () => {
    const report = await reportOf(savedTrace([...rankEvents(500, 0, 0), ...rankEvents(500, 0, 20_000)]));
    expect(report.warnings).toEqual([expect.stringMatching(/^20 launch calls share their correlation ids/)]);
    expect([report.totals.kernelLaunches, report.ranges[0].kernelLaunches]).toEqual([20, 0]);
  });
});

test('events after the closing brace are counted', async () => {
  const [first, rest] = [{ traceEvents: [kernel('a', 0, 5)] }, times(3, (index) => kernel('b', index, 1))];
  const { warnings } = await reportOf(savedFile(`${JSON.stringify(first)}${JSON.stringify(rest).slice(1)}}`));
  expect(warnings).toEqual([expect.stringMatching(/after that were not read. They hold about 3 events/)]);
});

test('B and E events are ranges, and one without its partner is counted', async () => {
  const edge = (ph, ts) => ({ ph, cat: 'user_annotation', name: 'step', pid: 500, tid: 500, ts });
  const report = await reportOf(savedTrace([edge('B', 0), ...launch('a', 5, 20, 1), edge('E', 100), edge('B', 200)]));
  expect(report.ranges).toMatchObject([{ name: 'step', totalNs: 100_000, kernelLaunches: 1 }]);
  expect(report.warnings.join()).toMatch('only a start or only an end (1)');
});

test('an event of a phase named like a method of every object is left out, and counted', async () => {
  const { warnings } = await reportOf(savedTrace([kernel('a', 0, 5), { ph: 'constructor', name: 'b', ts: 1 }]));
  expect(warnings.join()).toMatch('events of other kinds (1)');
});

test("the range profiler's kernels have their counters, and no times", async () => {
  const counted = (name, ts) => ({
    ...onHost('cuda_profiler_range', name, ts, 10, { args: { 'dram__bytes.sum': 64 } }),
    pid: 0,
  });
  const { totals, kernels } = await reportOf(savedTrace([counted('a', 0), counted('a', 10), counted('b', 20)]));
  expect([totals.kernelLaunches, totals.kernelTimeNs]).toEqual([3, undefined]);
  expect(JSON.stringify(kernels[0].metrics)).toMatch('dram__bytes.sum');
});

test('sizes with a unit in each cell are read', async () => {
  const rows = [
    'Start (ns),Duration (ns),CorrId,Bytes (MB),SrcMemKd,DstMemKd,Device,Strm,Name',
    '10,500,1,2.5 MB,Pinned,Device,Test (0),7,[CUDA memcpy Host-to-Device]',
  ];
  expect((await reportOf(savedFile(rows.join('\n')))).copies).toMatchObject([{ bytes: 2_500_000 }]);
});

test('a gzipped spool opens', async () => {
  const path = savedFile(gzipSync(new SpoolBuilder().kernel('a', 0, MS).bytes()), 'run.spool.gz');
  expect((await reportOf(path)).totals.kernelTimeNs).toBe(MS);
});

describe("a GPU's", () => {
  test('number is its own, in traces and in databases, and --devices leaves it alone', async () => {
    const trace = savedTrace([kernel('on3', 0, 100, { device: 3 }), kernel('on1', 0, 30, { device: 1 })]);
    const database = savedDatabase({
      StringIds: stringsOf('on3', 'on1'),
      CUPTI_ACTIVITY_KIND_KERNEL: [
        nsysKernel(1000, 101_000, { deviceId: 3 }),
        nsysKernel(1000, 31_000, { deviceId: 1, demangledName: 2 }),
      ],
    });
    for (const path of [trace, database, savedFile(await printed('export', trace, '--format', 'chrome'))]) {
      const whole = await printed('report', path);
      for (const text of ['GPU 3 busy 100%', 'GPU 1 busy 30%']) expect(whole).toMatch(text);
      const one = await printed('report', path, '--devices', '1');
      expect(one).toMatch(/GPU 1 busy 100%.* on1/);
      expect(one).not.toMatch(/GPU 3|on3/);
    }
  });

  test('blank name gives way to its number', async () => {
    const path = savedTrace([kernel('a', 0, 10)], { deviceProperties: [{ ...GPU, name: '' }] });
    expect(await printed('report', path)).toMatch('· GPU 0 busy 100%');
  });

  test.for([
    [7, 4],
    [8, 3],
  ])('occupancy at compute capability %i counts the reserved shared memory', async ([computeMajor, blocksPerSm]) => {
    const shape = {
      gridX: 999,
      gridY: 1,
      gridZ: 1,
      blockX: 64,
      blockY: 1,
      blockZ: 1,
      registersPerThread: 16,
      staticSharedMemory: 16_384,
    };
    const limits = { maxWarpsPerSm: 64, maxBlocksPerSm: 32, maxRegistersPerSm: 65_536, maxShmemPerSm: 65_536 };
    const path = savedDatabase({
      StringIds: stringsOf('a'),
      TARGET_INFO_GPU: [{ id: 0, cuDevice: 0, name: 'Test', smCount: 80, computeMajor, computeMinor: 0, ...limits }],
      CUPTI_ACTIVITY_KIND_KERNEL: [nsysKernel(0, MS, shape)],
    });
    expect((await reportOf(path)).kernels[0].occupancy.blocksPerSm).toBe(blocksPerSm);
  });

  test("advice is in HIP's words if it is AMD's", async () => {
    const step = (index) => [
      call('hipMalloc', index * 1000, 800, 3 * index + 1),
      call('hipLaunchKernel', index * 1000 + 800, 5, 3 * index + 2),
      kernel('a', index * 1000 + 810, 100, { correlation: 3 * index + 2 }),
    ];
    const { findings } = await reportOf(savedTrace(times(50, step), { deviceProperties: [{ ...GPU, warpSize: 64 }] }));
    expect(findings.map(({ advice }) => advice).join()).toMatch('hipMallocAsync');
    expect(JSON.stringify(findings)).not.toMatch(/cuda/i);
  });
});

test("a system call in Nsight Systems' file is a gap's cause", async () => {
  const path = savedDatabase({
    StringIds: stringsOf('a', 'cudaLaunchKernel_v7000', 'read'),
    CUPTI_ACTIVITY_KIND_KERNEL: [
      nsysKernel(100, MS, { correlationId: 1 }),
      nsysKernel(21 * MS, 22 * MS, { correlationId: 2 }),
    ],
    CUPTI_ACTIVITY_KIND_RUNTIME: [nsysCall(0, 50, 1, 2), nsysCall(20.9 * MS, 21 * MS, 2, 2)],
    OSRT_API: [nsysCall(2 * MS, 20 * MS, 0, 3)],
  });
  expect((await reportOf(path)).gaps).toMatchObject([{ cause: { kind: 'blocked', detail: 'read' } }]);
});
