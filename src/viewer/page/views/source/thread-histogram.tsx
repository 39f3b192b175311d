import type { JSX } from 'preact';
import { sumOf } from '../../../../base/collections.ts';
import { counted, formatShare } from '../../../../base/format.ts';
import { WARP_SIZE } from '../../../../gpu/hardware.ts';
import type { Histogram } from '../../../../gpu/sass-metrics.ts';
import { tipOf } from '../../parts/tooltip.tsx';

/** How often each number of a warp's threads took part. */
export function ThreadHistogram({ histogram }: { histogram: Histogram }): JSX.Element {
  const counts = Array.from({ length: WARP_SIZE + 1 }, (_, threads) => histogram[threads] ?? 0);
  const all = sumOf(counts, (count) => count);
  const most = Math.max(...counts);
  return (
    <span class="thread-histogram" role="img" aria-label={`Mostly ${counted(counts.indexOf(most), 'thread')}`}>
      <span class="dim">0</span>
      {counts.map((count, threads) => (
        <span
          key={threads}
          class="column"
          {...tipOf(counted(threads, 'thread'), `in ${formatShare(count / all)} of executions`)}
        >
          {count > 0 && <span style={{ height: `${(100 * count) / most}%` }} />}
        </span>
      ))}
      <span class="dim">{WARP_SIZE}</span>
    </span>
  );
}
