// A finding's words are true of the source: its array, its line, its counts, and advice that the code does not yet follow.
import { describe, expect, test } from 'vitest';
import { pointersIn } from '../../../dist/analysis/kernels/addresses/pointers.js';
import { limiterOf } from '../../../dist/analysis/kernels/limiter.js';
import { variantsOf } from '../../../dist/analysis/kernels/variants.js';
import { gpuOf } from '../../../dist/gpu/performance.js';
import { compileCubin, disassemblyOf } from '../../support/cubins.js';
import { H100, spoolOf } from '../../support/launches.js';
import { hotwarp, reportOf, unwrapped } from '../../support/run.js';
import { MS, US } from '../../support/spool-builder.js';
import { nvcc, nvdisasm } from '../../support/tools.js';

const [OUT, IN] = [0x7f00_0000_0000n, 0x7f10_0000_0000n];

test('two sizes side by side are not a pointer, as parameters or in a struct', () => {
  const wordsOf = (parameters, values) =>
    values.map((value, index) => ({ parameter: parameters[index], offset: 4 * index, value }));
  expect([...pointersIn(wordsOf([0, 0, 1, 2], [0, 0x7f00, 1024, 0x7000]))]).toEqual([0]);
  expect([...pointersIn(wordsOf([0, 0, 0, 0], [1024, 1024, 0, 0x7f00]))]).toEqual([8]);
});

test("the variants' times add up to the kernel's, with its disturbed launches", () => {
  const shape = { name: 'k', grid: [512, 1, 1], block: [256, 1, 1], registers: 32, sharedBytes: 0 };
  const timed = (launches, meanNs) => ({
    ...shape,
    launches,
    timed: launches,
    disturbed: 0,
    totalNs: launches * meanNs,
  });
  const groups = [timed(2, 90 * US), timed(8, 10 * US), { ...shape, launches: 2, timed: 0, disturbed: 2 }];
  const variants = variantsOf({ name: 'k', totalNs: 12 * 26 * US }, groups, []);
  expect(variants.map(({ summary }) => summary.totalNs)).toEqual([232 * US, 80 * US]);
});

test('a unit that only the counters see keeps a kernel from being called far from its limits', () => {
  const shape = { blocks: 1056, blockThreads: 256, blocksPerSm: 8 };
  const workload = { gpu: gpuOf(H100), shape, demands: new Map([[0, { issue: 132e4 }]]) };
  const isFar = (compute) =>
    limiterOf({ workload, cycles: 1e5, basis: 'counters', speedOfLight: { compute, memory: 0.1 } }).isFarFromLimits;
  expect([isFar(0.1), isFar(0.7)]).toEqual([true, false]);
});

test('a variant is labelled once, with the range of its grids', async () => {
  const launches = [40, 50, 60, 4000].flatMap((blocks) =>
    Array(3).fill(['k', blocks > 100 ? 30 * MS : 10 * MS, { blocks }]),
  );
  const { stdout } = await hotwarp(['advise', spoolOf(launches).save()]);
  expect(stdout).toMatch(/^k \[40 to 60 blocks\] · /m);
});

test("a kernel's long name is clipped, and not its variant's label", async () => {
  const name = 'long_'.repeat(20);
  const launches = [256, 640].flatMap((threads) => Array(3).fill([name, threads * 20 * US, { blocks: 4000, threads }]));
  const { stdout } = await hotwarp(['advise', spoolOf(launches).save()]);
  expect(stdout).toMatch(/^long_\w+… \[640 threads\] · /m);
});

describe.skipIf(!nvcc || !nvdisasm)('of compiled kernels', () => {
  /** Each line of `body` is one of the source, from line 3. */
  function compiled(body) {
    const heading = 'extern "C" __global__ void k(float* out, const float* in, int width, int height)';
    const index = 'const int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;';
    return compileCubin(`__constant__ float table[1024];\n${heading} { ${index}\n${body}\n}`, '-lineinfo', '-w');
  }

  async function kernelOf(body, durationNs, shape, sizes = [1024, 1024]) {
    const spool = spoolOf([['k', durationNs, { blocks: 8192, ...shape }]]).arguments('k', 1, [OUT, IN, ...sizes]);
    const [kernel] = (await reportOf(spool.module(compiled(body).bytes).save())).kernels;
    return {
      ...kernel,
      opportunityOf: (rule) => kernel.model.opportunities.find((opportunity) => opportunity.rule === rule),
    };
  }

  test('the array is named, and not a size that leads to its index', async () => {
    const { opportunityOf } = await kernelOf('out[i % width * height + i / width] = 1;', 80 * US);
    expect(opportunityOf('uncoalesced-access').summary).toContain('write `out` 4,096 bytes apart');
  });

  test("a line's cause is its best finding, whichever of its loads waits", async () => {
    const body = `float sum = 0;
      for (int k = 0; k < width; ++k) sum += in[i % 1024 * width + k] * in[k * height + blockIdx.x];
      out[i] = sum;`;
    const { model, lines } = await kernelOf(body, 2 * MS, { blocks: 2048 });
    expect([model.opportunities[0].rule, lines[0].cause]).toEqual(['uncoalesced-access', 'uncoalesced-access']);
  });

  test('constant memory is a finding only where the threads of a warp differ', async () => {
    const body = (column) => `float x = i;
      _Pragma("unroll 8") for (int k = 0; k < width; ++k) x += table[k % 32 * 32 + ${column}];
      out[i] = x;`;
    const divergent = await kernelOf(body('t % 8'), 4200 * US);
    expect(divergent.model.opportunities[0].summary).toContain('constant memory at 8 different addresses');
    expect([divergent.model.limiter, divergent.lines[0].cause]).toEqual(['address', 'divergent-constants']);
    expect((await kernelOf(body('t / 32'), 600 * US)).opportunityOf('divergent-constants')).toBeUndefined();
  });

  test('constant memory that data indexes is suspected only if nothing else explains the time', async () => {
    const body = `float x = i;
      const int column = in[i];
      _Pragma("unroll 8") for (int k = 0; k < width; ++k) x += table[k % 32 * 32 + column];
      out[i] = x;`;
    expect((await kernelOf(body, 12 * MS)).opportunityOf('divergent-constants')).toMatchObject({ confidence: 'low' });
    expect((await kernelOf(body, 600 * US)).opportunityOf('divergent-constants')).toBeUndefined();
  });

  test.for([
    [32, /pad the rows/],
    [4, /interleave/],
  ])('padding is advised only between rows: a stride of %i words', async ([stride, advice]) => {
    const body = `__shared__ volatile float tile[8192];
      for (int k = 0; k < width; ++k) tile[t % 32 * ${stride} + k % 4] = k;`;
    expect((await kernelOf(body, stride * 260 * US)).opportunityOf('bank-conflict').advice).toMatch(advice);
  });

  test('repeats are counted on one line, and not over branches that other threads take', async () => {
    const body = `if (t % 2) _Pragma("unroll 1") for (int k = 0; k < width; ++k) out[i] += in[k];
      else _Pragma("unroll 1") for (int k = 0; k < height; ++k) out[i] *= in[k + 1];`;
    const { opportunityOf } = await kernelOf(body, 200 * US, {}, [101, 51]);
    expect(opportunityOf('redundant-access')).toMatchObject({ evidence: { repeats: 100 }, place: { line: 3 } });
  });

  test("a thread's bytes count every load", async () => {
    const { opportunityOf } = await kernelOf('out[blockIdx.x] = in[i] * in[blockIdx.x];', 50 * US, { blocks: 65_536 });
    expect(opportunityOf('narrow-access').summary).toContain('loads only 8 bytes in all');
  });

  test('blocks of whole warps are not told to be a multiple of 32', async () => {
    const { opportunityOf } = await kernelOf('out[i] = 1;', 42 * US, { blocks: 65_536, threads: 64 });
    expect(opportunityOf('work-group-size')).toMatchObject({
      summary: expect.stringContaining('starting them takes much of the time'),
      advice: 'Use larger blocks, such as 128 threads.',
    });
  });

  test('addresses are not said to depend on data because the arguments are missing', async () => {
    const path = spoolOf([['k', 48 * US, { blocks: 8192 }]])
      .module(compiled('out[i * 8] = 1;').bytes)
      .save();
    expect(unwrapped((await hotwarp(['advise', path])).stdout)).toContain('write `out` 32 bytes apart');
  });

  test('a kernel that data steers gets no verdict from its code alone', async () => {
    const body = 'for (int k = 0; k < in[i]; ++k) out[i + k * width] = k;';
    const { verdict, addressAnalysis } = await kernelOf(body, 80 * US);
    expect([verdict, addressAnalysis.exactShare]).toEqual([undefined, 0]);
  });

  test('samples go to the variant that keeps most SMs busy, though another takes longer', async () => {
    const { path, bytes } = compiled('for (int k = i; k < 1 << 20; k += gridDim.x * 256) out[k] = in[k] + 1;');
    const { pc } = disassemblyOf(path)
      .get('k')
      .find(({ mnemonic }) => mnemonic === 'FADD');
    const launches = [...Array(3).fill(['k', 2 * MS, { blocks: 1 }]), ...Array(3).fill(['k', MS, { blocks: 4096 }])];
    const spool = spoolOf(launches)
      .module(bytes)
      .samples([['k', pc, 'long_scoreboard', 9000]]);
    const { kernels, notices } = await reportOf(spool.save());
    expect(kernels[0].variants.map(({ grid, samples }) => [grid[0], samples])).toEqual([
      [1, undefined],
      [4096, 9000],
    ]);
    expect(notices.map(({ code }) => code)).not.toContain('few-samples');
  });
});
