// Imaginary programs, run on an imaginary GPU with one queue, and saved as PyTorch's profiler would. Times are in microseconds.

import { call, copy, GPU, kernel, range, savedTrace } from './traces.js';

const LAUNCH_US = 5;

export const repeat = (count, body) => {
  for (let index = 0; index < count; index++) body(index);
};

export class Program {
  events = [];
  hostUs = 0;
  gpuUs = 0;
  correlation = 0;
  /** When the host began each step, as the program itself would measure it. */
  stepStartsUs = [];

  step(body) {
    this.stepStartsUs.push(this.hostUs);
    body();
  }

  /** One call that queues pieces of work, each `[make, name, us, args]`. */
  queue(callName, pieces) {
    const correlation = ++this.correlation;
    this.events.push(call(callName, this.hostUs, LAUNCH_US - 1, correlation));
    this.hostUs += LAUNCH_US;
    for (const [make, name, us, args] of pieces) {
      const startUs = Math.max(this.hostUs, this.gpuUs);
      this.events.push(make(name, startUs, us, { correlation, ...args }));
      this.gpuUs = startUs + us;
    }
  }

  launch(name, us = 20, args = {}) {
    this.queue('cudaLaunchKernel', [[kernel, name, us, args]]);
  }

  launchAll(names, us) {
    for (const name of names) this.launch(name, us);
  }

  graph(names, us = 20) {
    this.queue(
      'cudaGraphLaunch',
      names.map((name) => [kernel, name, us]),
    );
  }

  upload(us = 20) {
    this.queue('cudaMemcpyAsync', [[copy, 'HtoD (Pinned -> Device)', us, { bytes: 1 << 20 }]]);
  }

  /** As `.item()` does. */
  readBack() {
    this.queue('cudaMemcpyAsync', [[copy, 'DtoH (Device -> Pinned)', 2, { bytes: 4 }]]);
    this.sync();
  }

  sync() {
    this.call('cudaStreamSynchronize', Math.max(1, this.gpuUs - this.hostUs));
  }

  call(name, us) {
    this.events.push(call(name, this.hostUs, us, ++this.correlation));
    this.hostUs += us;
  }

  work(us) {
    this.hostUs += us;
  }

  range(name, body) {
    const startUs = this.hostUs;
    body();
    this.events.push(range(name, startUs, this.hostUs - startUs));
    this.hostUs += 1;
  }

  save(options) {
    return savedTrace(this.events, { deviceProperties: [GPU], ...options });
  }
}

/** Runs `main`, and gives the program. */
export function run(main) {
  const program = new Program();
  main(program);
  return program;
}

const LAYER = [
  'layer_norm',
  'gemm_qkv',
  'attention',
  'gemm_out',
  'add',
  'layer_norm',
  'gemm_up',
  'gelu',
  'gemm_down',
  'add',
];
const LAYER_BACKWARD = [
  'gemm_dgrad',
  'gemm_wgrad',
  'gelu_grad',
  'gemm_dgrad',
  'gemm_wgrad',
  'norm_grad',
  'attention_grad',
  'add',
];

/** `variant` stands for the kernels that a library chooses by shape. */
export function layers(program, count, { variant = '', us } = {}) {
  const names = LAYER.map((name) => (name.startsWith('gemm') ? name + variant : name));
  repeat(count, () => program.launchAll(names, us));
}

export function forward(program, options) {
  program.launch('embedding');
  layers(program, 6, options);
  program.launchAll(['gemm_head', 'log_softmax', 'nll_loss_forward']);
}

export function backward(program) {
  program.launchAll(['fill', 'nll_loss_backward', 'log_softmax_grad']);
  repeat(6, () => program.launchAll(LAYER_BACKWARD));
  program.launch('embedding_grad');
}

export function optimize(program) {
  for (const functor of ['Lerp', 'Sqrt', 'Addcdiv'])
    repeat(2, () => program.launch(`multi_tensor_apply_kernel<${functor}>`));
}

export function trainingStep(program, options) {
  program.upload();
  forward(program, options);
  backward(program);
  optimize(program);
}

export function initialize(program) {
  repeat(40, () => {
    program.upload();
    program.launchAll(['normal', 'fill']);
  });
}
