// The lines of Inductor's code, tied to the nodes that Dynamo traced.
import { expect, test } from 'vitest';
import { GeneratedCode } from '../../dist/import/spool/compiled-code.js';

const LIBRARY = '/opt/torch/lib/python3/site-packages';
const frame = (file, line) => `  File "${file}", line ${line}, in forward\n    x = y\n`;
const node = (line, module, file = '/home/user/net.py') => ({
  stack: frame(file, line) + frame(`${LIBRARY}/torch/nn/modules/linear.py`, 1),
  module,
  moduleClass: 'Layer',
});
const GRAPH = new Map([
  ['x', node(10, "L['self'].blocks.0.norm")],
  ['x_1', node(11, "L['self']._modules['blocks']._modules['0']._modules['up']")],
  ['y', node(50, "L['self'].head", `${LIBRARY}/models/net.py`)],
]);
const CODE = `def call(args):
    # Topologically Sorted Source Nodes: [x, x_1], Original ATen: [aten.add]
    stream0 = get_raw_stream(0)
    triton_poi_fused_0.run(buf0, stream=stream0)
    # Topologically Sorted Source Nodes: [x, x_1], Original ATen: [aten.addmm]
    extern_kernels.addmm(arg0, buf0, out=buf1)
    buf2.copy_(buf1)
    # Unsorted Source Nodes: [y], Original ATen: [aten.mm]
    buf3 = torch.ops.aten.mm.default(buf2, arg1)`;

test("a fused kernel is of the module that holds its nodes, and a library's operator of its last node", () => {
  const code = GeneratedCode.parse(CODE, [new Map([['x', node(99)]]), GRAPH], false);
  expect([4, 6, 7, 9].map((line) => code.originOf(line, 'Net'))).toEqual([
    { file: '/home/user/net.py', line: 11, module: 'Net.blocks.0', module_class: undefined },
    { file: '/home/user/net.py', line: 11, module: 'Net.blocks.0.up', module_class: 'Layer' },
    undefined,
    { file: `${LIBRARY}/models/net.py`, line: 50, module: 'Net.head', module_class: 'Layer' },
  ]);
});

test('a graph that has few of the names is not taken for that of the file', () => {
  expect(GeneratedCode.parse(CODE, [new Map([['x', node(99)]])], false)).toBeUndefined();
});
