/** What a job that makes no progress waits for. */

import type { JSX } from 'preact';
import { stuckGroups } from '../../../../analysis/stuck/section.ts';
import type { Stuck } from '../../../../analysis/stuck/types.ts';
import { stuckText } from '../../../../analysis/stuck/wording.ts';
import { Card } from '../../parts/card.tsx';
import { hrefTo } from '../../state/route.ts';

export function StuckCard({ stuck }: { stuck: Stuck }): JSX.Element {
  return (
    <Card title="Progress" aside={<a href={hrefTo({ view: 'tables', table: 'stuck' })}>Each process</a>}>
      <p>{stuckText(stuck)}</p>
      {stuckGroups(stuck).map(({ label, lines: [state, ...places] }) => (
        <div key={label}>
          <p>
            <strong>{label}</strong>: {state}
          </p>
          <ul class="notes">
            {places.map((place) => (
              <li key={place}>{place}</li>
            ))}
          </ul>
        </div>
      ))}
    </Card>
  );
}
