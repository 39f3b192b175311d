// The spool of an imaginary framework: kernels with very long names, launched many times from deep stacks.
import { SpoolBuilder, US } from './spool-builder.js';

export function longKernelName(index, letters) {
  const functor = `at::native::Functor${index}<float, c10::BFloat16>, `;
  return `void at::native::kernel_${index}<${functor.repeat(Math.ceil(letters / functor.length))}4>(int)`;
}

/** Each launch takes 5 µs. Returns the file's path. */
export function frameworkSpool({ launches, kernels = 100, nameLetters = 4000, stacks = 2000, depth = 60 }) {
  const spool = new SpoolBuilder();
  const names = Array.from({ length: kernels }, (_, index) => longKernelName(index, nameLetters));
  const frameAt = (stack, level) => [
    '/home/user/model.py',
    `forward_${level}_${'of_a_layer_'.repeat(20)}`,
    1 + (stack % (level + 2)),
  ];
  for (let stack = 1; stack <= stacks; stack++)
    spool.stack(
      stack,
      Array.from({ length: depth }, (_, level) => frameAt(stack, level)),
    );
  for (let launch = 0; launch < launches; launch++) {
    const startNs = (launch + 1) * 10 * US;
    const correlation = launch + 1;
    spool.call('cudaLaunchKernel', startNs, startNs + 2 * US, { correlation, stack: 1 + ((launch * 7) % stacks) });
    spool.kernel(names[launch % kernels], startNs + 3 * US, startNs + 8 * US, { correlation });
  }
  return spool.save();
}
