// What is said of kernels whose launches differ, are small, are cut by a range, or hide their traffic.
import { describe, expect, test } from 'vitest';
import { rooflineOf } from '../../../dist/analysis/kernels/hardware-counters.js';
import { variantsOf } from '../../../dist/analysis/kernels/variants.js';
import { Counter, PEAK_PER_CYCLE, TENSOR_COUNTERS } from '../../../dist/gpu/counters.js';
import { compileCubin, disassemblyOf } from '../../support/cubins.js';
import { fixture } from '../../support/fixtures.js';
import { H100, spoolOf } from '../../support/launches.js';
import { hotwarp, reportOf, unwrapped } from '../../support/run.js';
import { MS, US } from '../../support/spool-builder.js';
import { nvcc, nvdisasm } from '../../support/tools.js';

test('the launch that takes the time is judged, and not the largest grid', async () => {
  const spool = spoolOf([
    ['mm', 1000 * MS, { blocks: 1, threads: 32 }],
    ['mm', MS, { blocks: 65_536, threads: 32 }],
  ]);
  expect((await reportOf(spool.save())).findings[0].summary).toMatch(/^mm has 1 block for 132 SMs/);
});

test("an autotuner's compilations have a row each, and only the one that it kept gets advice", async () => {
  const tried = (count, durationNs, shape) => Array(count).fill(['matmul', durationNs, shape]);
  const path = spoolOf([
    ...tried(20, 7 * MS, { blocks: 16, registers: 255 }),
    ...tried(20, 900 * US, { blocks: 64, registers: 128 }),
    ...tried(500, 200 * US, { blocks: 4224, registers: 64 }),
  ]).save();
  const { kernels, findings } = await reportOf(path);
  expect(kernels.map(({ launches, registers }) => [launches, registers])).toEqual([[540, 64]]);
  expect(kernels[0].variants.map(({ registers, isSuperseded }) => [registers, isSuperseded])).toEqual([
    [255, true],
    [64, undefined],
    [128, true],
  ]);
  expect(findings).toEqual([]);
  expect((await hotwarp(['report', path])).stdout.match(/matmul \[\d+ blocks, \d+ registers/g)).toHaveLength(3);
});

test('a variant is never modelled by a launch of another', () => {
  const shape = { name: 'k', grid: [512, 1, 1], block: [256, 1, 1], registers: 32, sharedBytes: 0 };
  const groupOf = (meanNs) => ({ ...shape, launches: 6, timed: 6, disturbed: 0, totalNs: 6 * meanNs });
  const early = { ...shape, process: 0, correlation: 1, durationNs: 6 * US, arguments: [], hasCounters: true };
  const variants = variantsOf({ name: 'k' }, [groupOf(6 * US), groupOf(60 * US)], [early]);
  expect(variants.map(({ durationNs, launch, countersOf }) => [durationNs, launch, countersOf])).toEqual([
    [60 * US, undefined, undefined],
    [6 * US, early, early],
  ]);
});

test('the lines of a device function are added up over the kernels that call it', async () => {
  const { stdout } = await hotwarp(['report', fixture('calls')]);
  expect(unwrapped(stdout)).toContain('calls.cu:53 costs most: 28% of kernel time, over 2 kernels');
});

test('kernels that compute in the functions that they call get no advice on their one store', async () => {
  const { kernels, findings } = await reportOf(fixture('calls-again'));
  expect([kernels.map(({ bound }) => bound), findings]).toEqual([Array(4).fill('compute'), []]);
});

test('a walk along a list is not promised a gain from more blocks, and says how far it is from a limit', async () => {
  const [{ model }] = (await reportOf(fixture('zoo'), { kernels: 'pointer_chase' })).kernels;
  expect(model.opportunities).toEqual([]);
  expect(model.headroom).toMatch(/far from every limit.* with 1 block for 132 SMs/);
});

test('the roof of the tensor cores is their dense peak', () => {
  const counters = new Map([
    [Counter.durationNs, 1e6],
    [Counter.cyclesPerSecond, 1e9],
    [Counter.dramReadBytes, 1e6],
    [Counter.dramWrittenBytes, 0],
    [TENSOR_COUNTERS[0], 1e11],
    [TENSOR_COUNTERS[0] + PEAK_PER_CYCLE, 132 * 8192],
  ]);
  const roofline = rooflineOf(counters, { operations: { fp16: 0, fp32: 1, fp64: 0 } }, H100);
  expect(roofline.peakOperationsPerSecond).toBe(132 * 4096 * 1e9);
});

describe.skipIf(!nvcc || !nvdisasm)('with samples', () => {
  /** Nine in ten samples wait for memory, just after the first instruction with this mnemonic. */
  function sampled(spool, source, mnemonic) {
    const { path, bytes } = compileCubin(source, '-lineinfo');
    const instructions = disassemblyOf(path).get('k');
    const { pc } = instructions.find((instruction) => instruction.mnemonic === mnemonic);
    return spool.module(bytes).samples([
      ['k', pc, 'long_scoreboard', 9000],
      ['k', pc, 'selected', 1000],
    ]);
  }
  const SUM = `extern "C" __global__ void k(float* out, const float* in) {
    float sum = 0;
    _Pragma("unroll 1") for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < 1 << 24; i += gridDim.x * blockDim.x) sum += in[i];
    out[threadIdx.x] = sum;
  }`;

  test('a grid with more blocks than SMs is short of warps, and not of blocks', async () => {
    const spool = sampled(spoolOf([['k', 400 * US, { blocks: 240, threads: 64 }]]), SUM, 'FADD');
    const { summary } = (await reportOf(spool.save())).findings.find(({ rule }) => rule === 'small-grid');
    expect(summary).toContain('240 blocks give each SM only 4 of the 64 warps');
  });

  test('a grid that leaves a few SMs idle is short of warps on the others too', async () => {
    const spool = sampled(spoolOf([['k', 800 * US, { blocks: 120, threads: 64 }]]), SUM, 'FADD');
    const { summary, evidence } = (await reportOf(spool.save())).findings.find(({ rule }) => rule === 'small-grid');
    expect(summary).toContain('120 blocks for 132 SMs, and a busy SM has only 2 of the 64 warps');
    expect(evidence.residentWarps).toBe(2);
  });

  test('busy SMs that have enough warps are not said to have too few', async () => {
    const spool = sampled(spoolOf([['k', 60 * US, { blocks: 108, threads: 1024 }]]), SUM, 'FADD');
    const { summary } = (await reportOf(spool.save())).findings.find(({ rule }) => rule === 'small-grid');
    expect(summary).toContain('108 blocks for 132 SMs, so 24 of them stay idle');
  });

  test('a kernel that waits for bulk copies is bound by memory, though its code shows no traffic', async () => {
    const source = `extern "C" __global__ void k(const float* in) {
      __shared__ alignas(128) float tile[1024];
      __shared__ unsigned long long arrived;
      const unsigned to = __cvta_generic_to_shared(tile), barrier = __cvta_generic_to_shared(&arrived);
      asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 4096, [%2];"
                   :: "r"(to), "l"(in), "r"(barrier));
    }`;
    const [{ verdict }] = (await reportOf(sampled(spoolOf([['k', MS]]), source, 'UBLKCP').save())).kernels;
    expect(verdict).toMatchObject({ bound: 'memory', evidence: expect.stringContaining('waiting for memory') });
  });

  test('a range that has only some launches of a kernel says that the samples are of all', async () => {
    const spool = spoolOf([
      ['k', MS],
      ['k', MS],
    ]);
    spool
      .range('push', 0, { name: 'both' })
      .range('push', MS, { name: 'second' })
      .range('pop', 3 * MS)
      .range('pop', 3 * MS);
    const path = sampled(spool, SUM, 'FADD').save();
    const isWarned = async (range) =>
      (await reportOf(path, { range })).notices.some(({ code }) => code === 'samples-not-narrowed');
    expect([await isWarned('second'), await isWarned('both')]).toEqual([true, false]);
  });
});
