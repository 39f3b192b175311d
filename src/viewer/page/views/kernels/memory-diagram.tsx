import type { JSX } from 'preact';
import type { KernelReport, MemoryLevel } from '../../../../analysis/kernels/types.ts';
import { formatBytes, formatShare } from '../../../../base/format.ts';
import { Bar } from '../../parts/card.tsx';
import { NeedsCounters } from '../../parts/missing.tsx';

const TITLES = { shared: 'Shared', L1: 'L1 cache', L2: 'L2 cache', device: 'Device memory' };

/** A level, and the traffic that reaches it from the one before. */
function Level({ name, levels }: { name: MemoryLevel['level']; levels: MemoryLevel[] }): JSX.Element {
  const level = levels.find((candidate) => candidate.level === name);
  const fastest = Math.max(1, ...levels.map((candidate) => candidate.bytesPerSecond ?? 0));
  const { bytes, bytesPerSecond, shareOfPeak, hitRate } = level ?? {};
  return (
    <>
      <div class={`traffic to-${name}`}>
        <span>{bytes === undefined ? '' : formatBytes(bytes)}</span>
        <span class="wire" style={{ height: `${1 + 9 * Math.sqrt((bytesPerSecond ?? 0) / fastest)}px` }} />
        <span class="dim">{bytesPerSecond === undefined ? '' : `${formatBytes(bytesPerSecond)}/s`}</span>
      </div>
      <div class={`level at-${name}`}>
        <strong>{TITLES[name]}</strong>
        {hitRate !== undefined && <span>{formatShare(hitRate)} hits</span>}
        {shareOfPeak !== undefined && (
          <>
            <Bar share={shareOfPeak} />
            <span class="dim">{formatShare(shareOfPeak)} of peak</span>
          </>
        )}
        {!level && <span class="dim">no figures</span>}
      </div>
    </>
  );
}

export function MemoryDiagram({ kernel }: { kernel: KernelReport }): JSX.Element {
  const levels = kernel.memoryLevels ?? [];
  if (levels.length === 0) return <NeedsCounters kernel={kernel} what="the traffic at each level of memory" />;
  return (
    <div class="memory-diagram">
      <div class="level at-sm">
        <strong>SMs</strong>
      </div>
      {(['L1', 'L2', 'device', 'shared'] as const).map((name) => (
        <Level key={name} name={name} levels={levels} />
      ))}
    </div>
  );
}
