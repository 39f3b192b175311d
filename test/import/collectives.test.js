// The collectives of PyTorch traces, of each vintage.

import { expect, test } from 'vitest';
import { reportOf, rowsOf } from '../support/run.js';
import { call, kernel, launch, onHost, range, savedTrace } from '../support/traces.js';

const NCCL = 'ncclKernel_SendRecv_RING_SIMPLE_Sum_int8_t';

const described = (name, inputs, outputs, more) => ({
  'Collective name': name,
  'In msg nelems': inputs,
  'Out msg nelems': outputs,
  'Group size': 8,
  dtype: 'BFloat16',
  'Process Group Name': '3',
  ...more,
});
const parameters = (ts, dur, ...description) =>
  onHost('cpu_op', 'record_param_comms', ts, dur, { args: described(...description) });
const inputs = (shapes, types) => ({ args: { 'Input Dims': shapes, 'Input type': types } });

function collectivesIn(events, columns = 'correlation, operation, input_bytes, output_bytes') {
  return rowsOf(savedTrace(events.flat()), `SELECT ${columns} FROM collectives ORDER BY ALL`);
}

test("an operator's parameters and its kernel's arguments give one row, and either is enough", async () => {
  const gather = ['_allgather_base', 100, 800, { Seq: 7 }];
  const events = [
    parameters(100, 50, ...gather),
    range('nccl:_all_gather_base', 105, 40, inputs([[100]], ['c10::BFloat16'])),
    launch(NCCL, 110, 20, 1, described(...gather)),
    parameters(200, 50, ...gather),
    launch(NCCL, 210, 20, 2),
    parameters(260, 5, 'wait', 0, 0),
    kernel(NCCL, 300, 20, { correlation: 3, ...described(...gather) }),
  ];
  expect(await collectivesIn(events, 'correlation, input_bytes, output_bytes, communicator, ranks, sequence')).toEqual(
    [1, 2, 3].map((correlation) => [correlation, 200, 1600, '3', 8, 7]),
  );
});

test('in an older trace the annotation around the launch names the operation, whatever the kernel is called', async () => {
  const events = [
    onHost('cpu_op', 'record_param_comms', 95, 60),
    range('nccl:all_reduce', 100, 50, inputs([[10, 3]], ['float'])),
    launch('copy_kernel', 105, 1, 1),
    launch(NCCL, 120, 20, 2),
    onHost('Operator', 'nccl:_reduce_scatter_base', 200, 50, inputs([[64]], ['long int'])),
    launch(NCCL, 210, 20, 3),
    range('nccl:broadcast', 300, 50),
    launch(NCCL, 310, 20, 4),
    // Neither a launch after the annotation nor one from another thread is its own.
    launch(NCCL, 360, 20, 5),
    range('nccl:all_reduce', 400, 50),
    call('cudaLaunchKernel', 410, 5, 6, { tid: 501 }),
    kernel(NCCL, 420, 20, { correlation: 6 }),
  ];
  expect(await collectivesIn(events)).toEqual([
    [2, 'all_reduce', 120, null],
    [3, 'reduce_scatter', 512, null],
    [4, 'broadcast', null, null],
  ]);
});

test('batched sends and receives share the kernel that follows them', async () => {
  const events = [
    parameters(100, 30, 'send', 1, 1),
    launch(NCCL, 110, 20, 1),
    parameters(200, 5, 'send', 10, 10, { 'Dst Rank': 1 }),
    parameters(210, 5, 'recv', 20, 20, { 'Src Rank': 7 }),
    launch(NCCL, 1300, 20, 2),
    launch(NCCL, 1400, 20, 3),
  ];
  expect(await collectivesIn(events, 'correlation, operation, input_bytes, output_bytes, peer')).toEqual([
    [1, 'send', 2, null, null],
    [2, 'recv', null, 40, 7],
    [2, 'send', 20, null, 1],
  ]);
});

test('a collective of several kernels gives none of them its size', async () => {
  const reduce = ['allreduce', 100, 100];
  const kernels = [1, 2].flatMap((id) => launch(NCCL, 100 + 10 * id, 5, id, described(...reduce)));
  expect(await collectivesIn([parameters(100, 50, ...reduce), kernels])).toEqual([
    [1, 'all_reduce', null, null],
    [2, 'all_reduce', null, null],
  ]);
});

test("a custom all-reduce has the size of its operator's first tensor", async () => {
  const operands = inputs([[], [4, 8], [4, 8]], ['Scalar', 'c10::Half', 'c10::Half']);
  const events = [
    onHost('cpu_op', '_C_custom_ar::all_reduce', 100, 50, operands),
    launch('void vllm::cross_device_reduce_1stage<half, 8>()', 110, 20, 1),
  ];
  expect(await collectivesIn(events)).toEqual([[1, 'all_reduce', 64, null]]);
});

test('odd arguments leave sizes unknown, and the report whole', async () => {
  const events = [
    kernel(NCCL, 100, 20, { correlation: 1, ...described('allreduce', -5, [1], { 'Group size': 2 ** 31 - 1 }) }),
    kernel(NCCL, 200, 20, { correlation: 2, ...described('allreduce', 5, 5, { dtype: { "'": 1 }, 'Group size': 0 }) }),
    range('nccl:all_gather', 300, 50, inputs([[1e300, 1e300], 'x', null], ['float', 'float', 3])),
    ...launch(NCCL, 310, 20, 3),
  ];
  const { operations } = (await reportOf(savedTrace(events))).collectives;
  expect(operations.map(({ meanBytes, partBytes }) => meanBytes ?? partBytes)).toEqual(Array(3).fill(undefined));
});
