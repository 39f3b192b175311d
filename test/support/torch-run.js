// Plays a PyTorch script against a GPU with one stream, and writes the spool that a recording of it would have.
import { getOrCreate } from '../../dist/base/collections.js';
import { SpoolBuilder, US } from './spool-builder.js';

const H100 = { name: 'NVIDIA H100 80GB HBM3', smCount: 132, computeMajor: 9, computeMinor: 0, memoryBytes: 85e9 };
export const SCRIPT = '/home/user/train.py';

export class TorchRun {
  spool = new SpoolBuilder({ gpus: 0 }).fact({ kind: 'device', id: 0, api: 'cuda', uuid: 'gpu', ...H100 });
  hostNs = 1000 * US;
  gpuNs = 0;
  correlation = 0;
  #operators = new Map();
  #stacks = new Map();

  /** `inside` are a library's frames below the script's line. */
  stack(line, inside = []) {
    return getOrCreate(this.#stacks, JSON.stringify([line, inside]), () => {
      this.spool.stack(this.#stacks.size + 1, [...inside, [SCRIPT, 'train', line]]);
      return this.#stacks.size + 1;
    });
  }

  #call(name, line, endNs, operator, invocation = this.correlation + 1) {
    const correlation = ++this.correlation;
    this.spool.call(name, this.hostNs, endNs, { correlation, stack: this.stack(line) });
    this.hostNs = endNs;
    if (!operator) return correlation;
    const id = getOrCreate(this.#operators, JSON.stringify(operator), () => {
      this.spool.operator(this.#operators.size + 1, operator);
      return this.#operators.size + 1;
    });
    this.spool.operatorCall(correlation, id, invocation);
    return correlation;
  }

  #run(durationNs) {
    const startNs = Math.max(this.gpuNs + US, this.hostNs + 2 * US);
    this.gpuNs = startNs + durationNs;
    return [startNs, this.gpuNs];
  }

  /** The host takes 12 µs for each. */
  launch(line, kernel, durationNs, operator = { name: 'aten::mul', inputs: [] }) {
    this.hostNs += 8 * US;
    const correlation = this.#call('cudaLaunchKernel', line, this.hostNs + 4 * US, operator);
    this.spool.kernel(kernel, ...this.#run(durationNs), { correlation });
  }

  elementwise(line, count, durationNs, name = 'aten::mul') {
    for (let index = 0; index < count; index++)
      this.launch(line, `void at::native::${name.slice(6)}_${index}_kernel()`, durationNs, { name, inputs: [] });
  }

  /** A memcpy, and with `isBlocking` the wait for it. */
  copy(line, outermost, bytes, durationNs, { isBlocking = true, ...route } = {}) {
    const operator = { name: 'aten::copy_', inputs: [], outermost };
    const correlation = this.#call('cudaMemcpyAsync', line, this.hostNs + 4 * US, operator);
    this.spool.copy(bytes, ...this.#run(durationNs), { correlation, ...route });
    if (isBlocking) this.#call('cudaStreamSynchronize', line, this.gpuNs + 3 * US, operator, correlation);
  }

  allocate(line, bytes) {
    const correlation = this.#call('cudaMalloc', line, this.hostNs + 50 * US);
    this.spool.allocation(correlation * 2 ** 32, bytes, this.hostNs, { correlation });
  }

  release(line, allocated, bytes) {
    const correlation = this.#call('cudaFree', line, Math.max(this.hostNs, this.gpuNs) + 2000 * US);
    this.spool.allocation(allocated * 2 ** 32, bytes, this.hostNs, { correlation, isRelease: true });
  }

  compute(line, durationNs, inside) {
    this.spool.computing(this.stack(line, inside), this.hostNs, this.hostNs + durationNs);
    this.hostNs += durationNs;
  }

  sleepUntil(line, endNs, inside) {
    this.spool.blocked(this.stack(line, inside), 'futex', this.hostNs, endNs);
    this.hostNs = endNs;
  }

  range(name, body) {
    this.spool.range('push', this.hostNs, { name });
    body();
    this.spool.range('pop', this.hostNs);
  }

  /** Returns the spool's path, and the mean time of a step. */
  static play(steps, step) {
    const run = new TorchRun();
    run.allocate(1, 1e9);
    for (let number = 0; number < steps; number++) step(run, number);
    return { path: run.spool.save(), stepNs: Math.max(run.gpuNs, run.hostNs) / steps };
  }
}
