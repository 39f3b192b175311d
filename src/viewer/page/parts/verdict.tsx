import type { JSX } from 'preact';
import type { KernelReport } from '../../../analysis/kernels/types.ts';
import { Bars } from './card.tsx';
import { NeedsCounters } from './missing.tsx';

const BASES = {
  counters: 'measured by hardware counters',
  samples: 'estimated from samples',
  counts: 'estimated from SASS metrics',
  code: 'estimated from its code',
  launch: 'estimated from its launch',
};

export function BoundPill({
  kernel: { bound, verdict, isCommunication },
}: {
  kernel: KernelReport;
}): JSX.Element | null {
  if (isCommunication) return <span class="pill">communication</span>;
  if (!bound) return null;
  return (
    <span class={`pill bound-${bound}`} title={verdict && BASES[verdict.basis]}>
      {verdict?.basis === 'counters' ? '' : '~'}
      {bound}
    </span>
  );
}

export function Verdict({ kernel }: { kernel: KernelReport }): JSX.Element {
  const { verdict } = kernel;
  if (kernel.isCommunication)
    return (
      <p>This kernel moves data between GPUs. Much of its time is waiting for the others, so it has no limiter.</p>
    );
  if (!verdict) return <NeedsCounters kernel={kernel} what="its limiter" />;
  const { bound, basis, evidence } = verdict;
  return (
    <p class="verdict">
      <strong>{bound === 'balanced' ? 'Balanced' : `Bound by ${bound}`}</strong>: {evidence.replace(/\.$/, '')}{' '}
      <span class="dim">({BASES[basis]})</span>
    </p>
  );
}

export function SpeedOfLight({ kernel }: { kernel: KernelReport }): JSX.Element {
  if (!kernel.sharesOfPeak)
    return <NeedsCounters kernel={kernel} what="its speed of light (shares of peak compute and bandwidth)" />;
  const { compute, memory, computeUnit, memoryUnit } = kernel.sharesOfPeak;
  return (
    <Bars
      rows={[
        { label: 'Compute', note: computeUnit, share: compute },
        { label: 'Memory', note: memoryUnit, share: memory },
      ]}
    />
  );
}
