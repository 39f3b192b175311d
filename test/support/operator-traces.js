// PyTorch traces whose operators have shapes, written operator by operator. Times are in microseconds.

import { call, copy, kernel, onHost, savedTrace } from './traces.js';

export const H100 = {
  id: 0,
  name: 'NVIDIA H100 80GB HBM3',
  totalGlobalMem: 85e9,
  numSms: 132,
  computeMajor: 9,
  computeMinor: 0,
};

export const f32 = (...shape) => ({ type: 'float', shape });
export const bf16 = (...shape) => ({ type: 'c10::BFloat16', shape });

/** An input is a tensor, a list of tensors, or the text of a value. */
function inputArguments(inputs) {
  const typeOf = (input) => (Array.isArray(input) ? 'TensorList' : (input.type ?? 'Scalar'));
  return {
    'Input Dims': inputs.map((input) => (Array.isArray(input) ? input.map(({ shape }) => shape) : (input.shape ?? []))),
    'Input type': inputs.map(typeOf),
    'Concrete Inputs': inputs.map((input) => (typeof input === 'string' ? input : '')),
  };
}

/** Each method takes a function that writes what happens inside it. */
export class TraceWriter {
  events = [];
  tid = 500;
  #ts = 1000;
  #gpuTs = 0;
  #correlation = 0;

  span(cat, name, args, inside) {
    const start = this.#ts++;
    const { tid } = this;
    inside?.();
    this.events.push(onHost(cat, name, start, ++this.#ts - start, { args, tid }));
    return this;
  }

  operator(name, inputs, inside, args) {
    return this.span('cpu_op', name, { ...(inputs ? inputArguments(inputs) : {}), ...args }, inside);
  }

  module(name, inside) {
    return this.span('python_function', `nn.Module: ${name}`, {}, inside);
  }

  launch(name, dur) {
    return this.#work('cudaLaunchKernel', kernel, name, dur);
  }

  memcpy(name, dur) {
    return this.#work('cudaMemcpyAsync', copy, name, dur);
  }

  /** An operator with one kernel. */
  run(name, inputs, kernelName, dur, args) {
    return this.operator(name, inputs, () => this.launch(kernelName, dur), args);
  }

  save(more) {
    return savedTrace(this.events, { deviceProperties: [H100], ...more });
  }

  #work(callName, make, name, dur) {
    const correlation = ++this.#correlation;
    const start = Math.max(this.#gpuTs, this.#ts + 2);
    this.events.push(
      call(callName, this.#ts, 2, correlation, { tid: this.tid }),
      make(name, start, dur, { correlation }),
    );
    this.#gpuTs = start + dur;
    this.#ts += 3;
    return this;
  }
}
