import { expect, test } from 'vitest';
import { shortNames } from '../../../dist/analysis/kernels/names.js';
import { loadDemangler } from '../../../dist/binary/demangle.js';

const shorten = (...names) => names.map((name) => shortNames(names).get(name));

test('symbols are demangled, and anything else is left alone', async () => {
  const demangle = await loadDemangler();
  expect(['_Z6gatherIfEvPT_', 'main$_omp_fn$1', '_Zbroken'].map(demangle)).toEqual([
    'gather<float>(float*)',
    'main$_omp_fn$1',
    '_Zbroken',
  ]);
});

test.for([
  [['void ns::(anonymous namespace)::relax(float*, int)'], ['relax']],
  [
    ['void gather<float>(float*)', 'void gather<ns::half>(ns::half*)'],
    ['gather<float>', 'gather<half>'],
  ],
  [
    ['a::step(int)', 'b::step(int)'],
    ['a::step', 'b::step'],
  ],
  [
    ['scale(float*)', 'scale(double*)'],
    ['scale(float*)', 'scale(double*)'],
  ],
  [
    ['void cutlass::Kernel2<cutlass_80_tensorop_s1688gemm_256x128_16x3_nn_align4>(Params)'],
    ['Kernel2<cutlass_80_tensorop_s1688gemm_256x128_16x3_nn_align4>'],
  ],
  [['Functor::operator()(int) const'], ['operator()']],
  [['my kernel: stage 2'], ['my kernel: stage 2']],
])('%j', ([names, expected]) => {
  expect(shorten(...names)).toEqual(expected);
});

test('long templates keep only the words that tell them apart', () => {
  const name = (functor) =>
    `void at::native::elementwise_kernel<4, at::native::${functor}<float>, std::array<char*, 3ul> >(int, std::array<char*, 3ul>)`;
  expect(shorten(name('AddFunctor'), name('MulFunctor'))).toEqual([
    'elementwise_kernel<…AddFunctor>',
    'elementwise_kernel<…MulFunctor>',
  ]);
});

test('names stay distinct even when they differ only deep inside half a megabyte', () => {
  const names = ['int', 'long'].map((type) => `void k<${'wrap<'.repeat(100_000)}${type}${'>'.repeat(100_000)}>()`);
  const short = shorten(...names);
  expect(new Set(short).size).toBe(2);
  expect(Math.max(...short.map(({ length }) => length))).toBeLessThan(40);
});
