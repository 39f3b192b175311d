/** Which framework's words advice uses. */

import type { KernelReport } from '../kernels/types.ts';
import type { Report } from '../report/types.ts';

export type Framework = 'pytorch' | 'jax';

/** Its kernels tell, by their library or else by their names. JAX comes first, since it is often fed by PyTorch's loaders. */
export function frameworkOf({ source, kernels }: Pick<Report, 'source' | 'kernels'>): Framework | undefined {
  if (source.format === 'jax' || kernels.some(({ library }) => library?.startsWith('xla_'))) return 'jax';
  const isTorch = ({ library, name }: KernelReport): boolean =>
    library?.startsWith('libtorch') || name.slice(0, 200).includes('at::native::');
  return kernels.some(isTorch) ? 'pytorch' : undefined;
}
