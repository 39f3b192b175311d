/** Gives an operator its category and its cost, by its name, and where that does not tell by its kernels' names. */
import type { OperatorInput } from '../../../profile/operator-inputs.ts';
import { isCommunication } from '../../ranks/communication.ts';
import { tensorsIn } from '../tensors.ts';
import type { OperatorCategory } from '../types.ts';
import { ATTENTION_COSTS } from './attention.ts';
import { CONVOLUTION_COSTS } from './convolutions.ts';
import type { Cost, CostModel } from './cost.ts';
import { PRODUCT_COSTS } from './products.ts';
import {
  COPY_COSTS,
  ELEMENTWISE_COSTS,
  FOREACH_COSTS,
  foreachCost,
  generatedCost,
  INDEXING_COSTS,
  NORMALISATION_COSTS,
  REDUCTION_COSTS,
} from './streaming.ts';

const COSTS: [OperatorCategory, Record<string, CostModel>][] = [
  ['matmul', PRODUCT_COSTS],
  ['convolution', CONVOLUTION_COSTS],
  ['attention', ATTENTION_COSTS],
  ['elementwise', ELEMENTWISE_COSTS],
  ['copy', COPY_COSTS],
  ['indexing', INDEXING_COSTS],
  ['normalisation', NORMALISATION_COSTS],
  ['reduction', REDUCTION_COSTS],
  ['foreach', FOREACH_COSTS],
];

/** The first that matches holds. They serve for the names of operators and of kernels. */
const CATEGORY_WORDS: [OperatorCategory, RegExp][] = [
  ['compiled', /^triton_(poi|per|red|for|tem|spl|unk)_|^triton_$|^(loop|input)_\w*fusion|^fusion$|^wrapped_/],
  ['foreach', /_foreach_|_fused_(adam|sgd|adagrad)|multi_tensor_apply/],
  ['copy', /reshape_and_cache|^mem(cpy|set)$/],
  ['attention', /attention|attn|fmha|flash_(fwd|bwd)|sdpa/i],
  ['convolution', /conv(olution|olve|_|\dd)|[dw]grad|fprop/i],
  ['matmul', /(?<!fb)gemm|gemv|matmul|nvjet|^Cijk_|(\b|_)b?mm(\b|_)|dot_general|::linear$/i],
  ['normalisation', /(layer|rms|batch|group|instance)_?norm|softmax/i],
  ['indexing', /index|gather|scatter|(?<!rotary_)embedding/i],
  ['reduction', /reduce|pool(\dd|_)|topk|sort|nll_loss/i],
  ['elementwise', /elementwise|[gs][ei]lu|rotary/i],
];

/** Such a generated kernel touches only a part of some argument. */
const PARTIAL_ACCESS = /embedding|index|gather|scatter|select|slice|split|nll_loss/;
/** PyTorch's general kernels. An operator that ran only these left its products to an operator inside it. */
const HELPER_KERNEL = /elementwise_kernel|\breduce_kernel</;
/** Real names reach 512 KB, and what tells is at their start. */
const EXAMINED_LENGTH = 300;

const MODELS = new Map(
  COSTS.flatMap(([category, models]) => Object.entries(models).map(([name, model]) => [name, { category, model }])),
);

/** "aten::add_" is "add", since working in place moves the same bytes. */
function plainName(name: string): string {
  return name.startsWith('aten::') ? name.slice('aten::'.length).replace(/_$/, '') : name;
}

function modelOf(name: string): { category: OperatorCategory; model: CostModel } | undefined {
  const known = name.includes('::') ? MODELS.get(plainName(name)) : undefined;
  if (known) return known;
  if (name.startsWith('aten::_foreach_')) return { category: 'foreach', model: foreachCost };
  const isStreaming = /^triton_(poi|per|red)_/.test(name) && !PARTIAL_ACCESS.test(name);
  return isStreaming ? { category: 'compiled', model: generatedCost } : undefined;
}

function categoryByWords(name: string): OperatorCategory | undefined {
  const start = name.slice(0, EXAMINED_LENGTH);
  if (isCommunication(start)) return 'communication';
  return CATEGORY_WORDS.find(([, words]) => words.test(start))?.[0];
}

export function categoryOf(name: string, costliestKernel = ''): OperatorCategory {
  return modelOf(name)?.category ?? categoryByWords(name) ?? categoryByWords(costliestKernel) ?? 'other';
}

function known(amount: number | undefined): number | undefined {
  return amount !== undefined && amount > 0 && Number.isFinite(amount) ? amount : undefined;
}

export function costOf(name: string, inputs: OperatorInput[], kernels: string[]): Cost {
  const cost = modelOf(name)?.model(inputs) ?? {};
  const type = cost.type ?? tensorsIn(inputs)[0]?.type;
  if (cost.flops !== undefined && kernels.every((kernel) => HELPER_KERNEL.test(kernel))) return { type };
  return { flops: known(cost.flops), bytes: known(cost.bytes), type, product: cost.product };
}
