import type { JSX } from 'preact';
import { type PartTime, SHORT_PART_TEXTS } from '../../../../analysis/steps/wording.ts';
import { formatDuration, formatShare } from '../../../../base/format.ts';
import { tipOf } from '../../parts/tooltip.tsx';
import { partColour } from './step-bars.ts';

/** The parts of a typical step, side by side. */
export function TypicalBar({ parts }: { parts: PartTime[] }): JSX.Element {
  return (
    <div class="stacked">
      {parts.map(({ part, timeNs, share }) => (
        <span
          key={part}
          style={{ flexGrow: share, background: partColour(part) }}
          {...tipOf(SHORT_PART_TEXTS[part], `${formatDuration(timeNs)} · ${formatShare(share)}`)}
        />
      ))}
    </div>
  );
}
