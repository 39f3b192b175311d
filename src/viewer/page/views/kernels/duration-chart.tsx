import type { JSX } from 'preact';
import type { Spread } from '../../../../analysis/kernels/spreads.ts';
import type { KernelReport } from '../../../../analysis/kernels/types.ts';
import { counted, formatDuration, formatLarge } from '../../../../base/format.ts';
import { Await } from '../../parts/await.tsx';
import { Missing, recordCommand } from '../../parts/missing.tsx';
import { momentText } from '../../parts/moment-text.ts';
import { Plot } from '../../parts/plot.tsx';
import { tipOf } from '../../parts/tooltip.tsx';
import { colourOf } from '../../state/colours.ts';
import { ask } from '../../state/profile.ts';

function Histogram({ spread: { minNs, maxNs, launches }, colour }: { spread: Spread; colour: string }): JSX.Element {
  const edge = (bin: number): number => minNs * (maxNs / minNs) ** (bin / launches.length);
  const edgeText = (bin: number): string => momentText(edge(bin), edge(bin + 1) - edge(bin));
  const most = Math.max(...launches);
  const x = {
    min: 0,
    max: launches.length,
    ticks: [0, launches.length / 2, launches.length],
    format: edgeText,
  };
  return (
    <Plot
      label="Launches by duration"
      heightPx={132}
      x={x}
      y={{ min: 0, max: most, ticks: [0, most], format: formatLarge, title: 'launches' }}
    >
      {(toX, toY) =>
        launches.map((count, bin) => {
          const heightPx = count > 0 ? Math.max(2, toY(0) - toY(count)) : 0;
          return (
            <rect
              key={bin}
              x={toX(bin)}
              y={toY(0) - heightPx}
              width={Math.max(1, toX(1) - toX(0) - 1)}
              height={heightPx}
              fill={colour}
              {...tipOf(counted(count, 'launch', 'launches'), `${edgeText(bin)} to ${edgeText(bin + 1)}`)}
            />
          );
        })
      }
    </Plot>
  );
}

export function DurationChart({ kernel }: { kernel: KernelReport }): JSX.Element {
  const { shortName, meanNs, medianNs, stddevNs } = kernel;
  const figures = Object.entries({ Mean: meanNs, median: medianNs, 'std dev': stddevNs });
  const summary = figures
    .flatMap(([name, ns]) => (ns === undefined ? [] : [`${name} ${formatDuration(ns)}`]))
    .join(', ');
  return (
    <Await answer={ask('spreads')} doing="Counting launches">
      {(spreads) => {
        const spread = spreads.find(([name]) => name === shortName)?.[1];
        if (spread?.launches.length === 1)
          return (
            <p>
              {spread.launches[0] > 1 ? 'Every timed launch' : 'Its one timed launch'} took{' '}
              <strong>{formatDuration(spread.minNs)}</strong>.
            </p>
          );
        return (
          <>
            {spread ? (
              <Histogram spread={spread} colour={colourOf(shortName)} />
            ) : (
              <Missing
                text="This profile has no times of single launches. A recording does:"
                command={recordCommand()}
              />
            )}
            <p class="dim">{summary}</p>
          </>
        );
      }}
    </Await>
  );
}
