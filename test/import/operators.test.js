// How the operators and modules in other tools' files are tied to the calls that launch GPU work.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { xlaOperator } from '../../dist/profile/xla-names.js';
import { ROOT } from '../support/examples.js';
import { f32, TraceWriter } from '../support/operator-traces.js';
import { reportOf, rowsOf, run, scratchFolder } from '../support/run.js';
import { pythonWithTorch } from '../support/tools.js';
import { call, kernel, onHost, savedDatabase, savedFile, savedTrace, times } from '../support/traces.js';

const tiesOf = (path, columns) =>
  rowsOf(
    path,
    `SELECT ${columns} FROM operator_calls JOIN operators USING (process, operator) ORDER BY process, correlation`,
  );

describe("PyTorch's traces", () => {
  test.skipIf(!pythonWithTorch)('real operators get their inputs, and the backward pass its modules', async () => {
    const path = join(scratchFolder(), 'trace.json');
    await run([pythonWithTorch, join(ROOT, 'test/programs/profiled_model.py'), path]);
    const { traceEvents } = JSON.parse(readFileSync(path, 'utf8'));
    // The CPU has no kernels, so each of these operators gets one just before its end.
    const launches = traceEvents
      .filter(({ name }) => /^aten::(addmm|mm|convolution_backward)$/.test(name))
      .sort((a, b) => a.ts - b.ts)
      .flatMap(({ ts, dur, pid, tid }, index) => [
        call('cudaLaunchKernel', ts + dur - 0.004, 0.002, index + 1, { pid, tid }),
        kernel('gemm', ts + dur, 1, { correlation: index + 1 }),
      ]);
    const withKernels = savedTrace([...traceEvents, ...launches]);
    const layers = ['0.Linear.0', '0.Linear.1', '1.Linear.0', '1.Linear.1'].map((end) => `Model.Block.${end}`);
    const rows = await tiesOf(withKernels, 'name, outermost, module, is_backward, inputs');
    expect(rows.map((row) => row.slice(0, 4))).toEqual([
      ...layers.map((module) => ['aten::addmm', 'aten::linear', module, false]),
      // The checkpointed block runs again.
      ...layers.slice(2).map((module) => ['aten::addmm', 'TanhBackward0', module, true]),
      ...layers.toReversed().flatMap((module) => times(2, () => [['aten::mm', 'AddmmBackward0', module, true]])),
      ['aten::convolution_backward', 'ConvolutionBackward0', 'Model.Conv1d', true],
    ]);
    expect(JSON.parse(rows[0][4])[2]).toEqual({ type: 'f32', shape: [8, 32], strides: [1, 8] });
    const { operators } = await reportOf(withKernels);
    // The input needs no gradient, so only the weight's is made.
    expect(operators.find(({ category }) => category === 'convolution').flops).toBe(2 * (5 * 4 * 8) * (2 * 3));
  });

  test('the order of the events does not matter', async () => {
    const writer = new TraceWriter();
    for (const index of [0, 1, 2])
      writer.module(`Layer_${index}`, () =>
        writer.operator('aten::linear', undefined, () =>
          writer.operator('aten::addmm', [f32(index + 1)], () =>
            writer.launch('a', 1).run('aten::copy_', undefined, 'b', 1).launch('c', 1),
          ),
        ),
      );
    const columns = 'name, outermost, module, inputs, dense_rank() OVER (ORDER BY invocation)';
    const inOrder = await tiesOf(savedTrace(writer.events.toSorted((a, b) => a.ts - b.ts)), columns);
    expect(inOrder.slice(3, 6)).toEqual([
      ['aten::addmm', 'aten::linear', 'Layer.1', '[{"type":"f32","shape":[2]}]', 3],
      ['aten::copy_', 'aten::linear', 'Layer.1', null, 4],
      ['aten::addmm', 'aten::linear', 'Layer.1', '[{"type":"f32","shape":[2]}]', 3],
    ]);
    expect(await tiesOf(savedTrace(writer.events.toReversed()), columns)).toEqual(inOrder);
  });

  test('a node finds its own forward thread, though another has used its sequence number', async () => {
    const writer = new TraceWriter();
    const forward = (module, name) =>
      writer.module(module, () => writer.operator(name, [], undefined, { 'Sequence number': 7 }));
    const backward = (name, thread) => writer.run(name, [], 'k', 1, { 'Sequence number': 7, 'Fwd thread id': thread });
    forward('Linear_0', 'aten::addmm');
    writer.tid = 501;
    forward('ReLU_0', 'aten::relu');
    backward('ReluBackward0', 2);
    backward('AddmmBackward0', 1);
    expect(await tiesOf(writer.save(), 'module')).toEqual([['ReLU'], ['Linear']]);
  });

  test('a trace of 2021 has operators, shapes and a backward pass, and its annotations are no operators', async () => {
    const operator = (name, ts, dur, tid, args) => onHost('Operator', name, ts, dur, { tid, args });
    const launch = (ts, tid) => ({ ...call('cudaLaunchKernel', ts, 2, ts, { tid }), cat: 'Runtime' });
    const path = savedTrace([
      operator('ProfilerStep#3', 10, 90, '1'),
      // The second operator and its call start in the microsecond in which the first ends.
      operator('aten::empty', 10, 5, '1'),
      operator('aten::relu', 15, 5, '1', { 'Input dims': [[2, 3], []] }),
      launch(15, '1'),
      launch(30, '1'),
      operator('ReluBackward0', 40, 5, '2', { 'Sequence number': 1, 'Fwd thread id': 1 }),
      launch(41, '2'),
      operator('aten::add', 50, 5, '2'),
      launch(51, '2'),
    ]);
    expect(await tiesOf(path, 'correlation, name, inputs, is_backward')).toEqual([
      [15, 'aten::relu', '[{"shape":[2,3]},null]', false],
      [41, 'ReluBackward0', null, true],
      [51, 'aten::add', null, true],
    ]);
  });

  test('odd arguments and modules that call each other cost no operator its time', async () => {
    const writer = new TraceWriter();
    const odd = [
      { 'Input Dims': 'x', 'Sequence number': 'y' },
      {
        'Input Dims': [null, [-3], [1e300], [[[1]]], {}],
        'Input type': [7, 'float'],
        'Concrete Inputs': { length: 9 },
      },
      { 'Input Dims': [[2 ** 53 - 1, 0], [0]], 'Input type': ['float', 'constructor'], 'Input Strides': [['a', 1]] },
    ];
    for (const args of odd) writer.run('aten::mm', undefined, 'k', 1, args);
    writer.module('A_0', () => writer.module('B_0', () => writer.module('A_0', () => writer.launch('own', 1))));
    const { operatorTotals, modules } = await reportOf(writer.save());
    expect(operatorTotals.byName[0]).toEqual({ name: 'aten::mm', category: 'matmul', calls: 3, kernelTimeNs: 3000 });
    expect(modules.map(({ name }) => name)).toEqual(['A']);
  });
});

describe('XLA', () => {
  test.for([
    ['custom-call.1', 'jit(step)/jit(main)/jvp(Net)/Dense_0/dot_general', 'dot_general', 'step.Net.Dense_0', false],
    ['loop_add_fusion.3', 'jit(step)/transpose(jvp(attention))', 'loop_add_fusion', 'step.attention', true],
    ['fusion.12', 'jit(f)/while/body/vmap(transpose(jvp(a/b)))/jit(relu)/max', 'fusion', 'f.a.b', true],
    ['cudnn-conv.2', 'jit(f)/jvp()/conv_general_dilated[padding=((1, 1),)]', 'conv_general_dilated', undefined, false],
    ['copy.1', 'jit(f)/mlp/bsd,de->bse/transpose;jit(f)/other/mul', 'copy', 'f.mlp', false],
    ['command_buffer_2', '', undefined, undefined, false],
  ])('%s in "%s"', ([instruction, stack, name, module, is_backward]) => {
    expect(xlaOperator(instruction, stack)).toMatchObject({ name, module, is_backward });
  });

  const FORWARD = 'jit(step)/jvp(mlp)/dot_general';
  const BACKWARD = 'jit(step)/transpose(jvp(mlp))/mul';
  const expectBothPasses = ({ operators, modules }) => {
    expect(operators).toMatchObject([
      { name: 'dot_general', category: 'matmul', calls: 3, kernelTimeNs: 36e3 },
      { name: 'loop_multiply_fusion', category: 'compiled', calls: 3, kernelTimeNs: 15e3 },
    ]);
    expect(modules[1]).toMatchObject({ name: 'step.mlp', forwardNs: 36e3, backwardNs: 15e3 });
  };

  test.for([
    ['each launched', (step, index) => 3 * step + index + 1],
    ['in a graph', (step) => step + 1],
  ])("a trace's kernels, %s, have operators and scopes", async ([, correlationOf]) => {
    const work = [
      ['gemm', 10, { hlo_op: 'custom-call.1', name: FORWARD }],
      ['splitK', 2, { hlo_op: 'custom-call.1', name: FORWARD }],
      ['loop_multiply_fusion_4', 5, { hlo_op: 'loop_multiply_fusion.4', tf_op: `${BACKWARD}:` }],
    ];
    const events = times(3, (step) =>
      work.map(([name, dur, args], index) => ({
        ph: 'X',
        pid: 1,
        tid: 14,
        name,
        ts: 100 * step + 20 * index + 1,
        dur,
        args: { ...args, correlation_id: String(correlationOf(step, index)), kernel_details: 'regs:32' },
      })),
    );
    expectBothPasses(await reportOf(savedFile(JSON.stringify({ traceEvents: events }))));
  });

  test('NVTX ranges give them to a profile that has no tables of operators', async () => {
    const path = nsysFile(
      times(3, () => [
        [`Thunk:#name=${FORWARD},hlo_op=custom-call.1,unique_hlo_op_id=7#`, 10, 2],
        [`Thunk:#name=${BACKWARD},hlo_op=loop_multiply_fusion.4#`, 5],
      ]),
    );
    expectBothPasses(await reportOf(path));
  });
});

/** A range for each item, around a launch for each of its durations. */
function nsysFile(items) {
  const globalPid = 9 * 2 ** 24;
  const globalTid = globalPid + 9;
  const ranges = [];
  const calls = [];
  const kernels = [];
  for (const [index, [text, ...durations]] of items.entries()) {
    const start = 1e5 * (index + 1);
    ranges.push({ start, end: start + 5000, eventType: 59, text, globalTid });
    for (const [position, us] of durations.entries()) {
      const correlationId = calls.length + 1;
      calls.push({
        start: start + 100 * position + 10,
        end: start + 100 * position + 90,
        correlationId,
        globalTid,
        nameId: 2,
      });
      const begin = start + 2e4 * (position + 1);
      kernels.push({
        start: begin,
        end: begin + 1000 * us,
        correlationId,
        globalPid,
        deviceId: 0,
        streamId: 7,
        demangledName: 1,
      });
    }
  }
  return savedDatabase({
    StringIds: ['sgemm', 'cudaLaunchKernel_v7000'].map((value, index) => ({ id: index + 1, value })),
    NVTX_EVENTS: ranges,
    CUPTI_ACTIVITY_KIND_RUNTIME: calls,
    CUPTI_ACTIVITY_KIND_KERNEL: kernels,
  });
}

test("emit_nvtx's ranges in a file of Nsight Systems are operators, with FLOPs and no bytes", async () => {
  const { operators } = await reportOf(
    nsysFile([
      ['aten::mm, seq = 3, op_id = 8, sizes = [[10, 20], [20, 30]], input_op_ids = [(7,0), (0,-1)]', 8, 4],
      ['aten::relu, op_id = 9', 3],
      ['my region, op_id = 10', 2],
    ]),
  );
  expect(operators).toMatchObject([
    { name: 'aten::mm', shapes: '[10,20] [20,30]', calls: 1, flopsPerSecond: 1e9, bytes: undefined },
    { name: 'aten::relu', kernelTimeNs: 3000 },
  ]);
});

describe.skipIf(!process.env.HOTWARP_SAMPLES)('sample traces', () => {
  test.for(['bert_h100', 'rocm_mi250', 'resnet50_2021_old_categories.pt.trace'])(
    "%s gives each operator the time that the trace's own external ids do",
    async (name) => {
      const path = join(process.env.HOTWARP_SAMPLES, `kineto/${name}.json.gz`);
      const { traceEvents } = JSON.parse(gunzipSync(readFileSync(path)));
      const idOf = ({ args }) => args['External id'] ?? args['external id'];
      const names = new Map(
        traceEvents.filter(({ cat }) => /^(cpu_op|Operator)$/.test(cat)).map((event) => [idOf(event), event.name]),
      );
      const expected = {};
      for (const event of traceEvents.filter(({ cat }) => /^(gpu_)?(kernel|memcpy|memset)$/i.test(cat)))
        expected[names.get(idOf(event))] = (expected[names.get(idOf(event))] ?? 0) + Math.round(1000 * event.dur);
      const { byName } = (await reportOf(path)).operatorTotals;
      const timeOf = ({ name, kernelTimeNs, memoryTimeNs = 0 }) => [name, kernelTimeNs + memoryTimeNs];
      expect(Object.fromEntries(byName.map(timeOf))).toEqual(expected);
    },
  );
});
