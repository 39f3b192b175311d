/**
 * Convolutions, counted as the direct algorithm would do them. Each element of the output takes a multiply-add for each
 * weight of its filter, whatever the groups. In a transposed convolution each element of the input does.
 */
import type { OperatorInput, TensorInput } from '../../../profile/operator-inputs.ts';
import { bytesOf, itemBytes, productOf, tensorAt } from '../tensors.ts';
import { type CostModel, sharedBy } from './cost.ts';

/** The positions of the arguments. Only a transposed convolution has output padding. */
interface Arguments {
  padding: number;
  stride: number;
  dilation: number;
  outputPadding?: number;
}

function flopsOver(elements: number, weight: TensorInput): number {
  return 2 * elements * productOf(weight.shape.slice(1));
}

/** A list of one value holds for every axis. NaN where the trace has no values. */
function valueOn(list: OperatorInput | undefined, axis: number): number {
  const value = Array.isArray(list) ? (list[axis] ?? list[0]) : undefined;
  return typeof value === 'number' ? value : NaN;
}

function forward(positions: Arguments): CostModel {
  return (inputs) => {
    const input = tensorAt(inputs, 0);
    const weight = tensorAt(inputs, 1);
    if (!input || !weight || input.shape.length !== weight.shape.length) return undefined;
    const { outputPadding } = positions;
    const sizes = input.shape.slice(2).map((size, axis) => {
      const padding = 2 * valueOn(inputs[positions.padding], axis);
      const stride = valueOn(inputs[positions.stride], axis);
      const reach = valueOn(inputs[positions.dilation], axis) * (weight.shape[axis + 2] - 1) + 1;
      if (outputPadding === undefined) return Math.floor((size + padding - reach) / stride) + 1;
      return (size - 1) * stride - padding + reach + valueOn(inputs[outputPadding], axis);
    });
    const groups = inputs[positions.dilation + 1];
    const channels =
      outputPadding === undefined ? weight.shape[0] : weight.shape[1] * (typeof groups === 'number' ? groups : NaN);
    const outputs = input.shape[0] * channels * productOf(sizes);
    return {
      flops: flopsOver(outputPadding === undefined ? outputs : productOf(input.shape), weight),
      bytes: bytesOf(input) + bytesOf(weight) + outputs * itemBytes(input.type),
    };
  };
}

/** The gradients of the input and of the weight each cost what the forward pass does. That of the bias is an `aten::sum`. */
const backward: CostModel = (inputs) => {
  const [gradient, input, weight] = [0, 1, 2].map((index) => tensorAt(inputs, index));
  const isTransposed = inputs[7];
  const mask = inputs[10];
  if (!gradient || !input || !weight || typeof isTransposed !== 'boolean' || !Array.isArray(mask)) return undefined;
  const gradients = mask.slice(0, 2).filter(Boolean).length;
  return {
    flops: gradients * flopsOver(productOf((isTransposed ? input : gradient).shape), weight),
    bytes: bytesOf(gradient) + gradients * (bytesOf(input) + bytesOf(weight)),
  };
};

/** Before PyTorch 1.11 each gradient had an operator, whose first argument is the size of the result. */
const inputGradient: CostModel = (inputs) => {
  const gradient = tensorAt(inputs, 1);
  const weight = tensorAt(inputs, 2);
  return gradient && weight && { flops: flopsOver(productOf(gradient.shape), weight) };
};

export const CONVOLUTION_COSTS: Record<string, CostModel> = {
  cudnn_convolution: forward({ padding: 2, stride: 3, dilation: 4 }),
  cudnn_convolution_transpose: forward({ padding: 2, outputPadding: 3, stride: 4, dilation: 5 }),
  ...sharedBy('miopen_convolution miopen_depthwise_convolution', forward({ padding: 3, stride: 4, dilation: 5 })),
  miopen_convolution_transpose: forward({ padding: 3, outputPadding: 4, stride: 5, dilation: 6 }),
  ...sharedBy('cudnn_convolution_relu miopen_convolution_relu', forward({ stride: 3, padding: 4, dilation: 5 })),
  ...sharedBy(
    'cudnn_convolution_add_relu miopen_convolution_add_relu',
    forward({ stride: 5, padding: 6, dilation: 7 }),
  ),
  ...sharedBy(
    '_conv_depthwise2d conv_depthwise3d slow_conv_dilated2d slow_conv_dilated3d',
    forward({ stride: 4, padding: 5, dilation: 6 }),
  ),
  convolution_backward: backward,
  ...sharedBy('cudnn_convolution_backward_input miopen_convolution_backward_input', inputGradient),
};
