/** What a profile lacks because the program also ran unseen. Each is told only where it bears on what is shown. */

import { formatDuration, formatInterval, formatShare } from '../../base/format.ts';
import { derivedTable } from '../../profile/derived/table.ts';
import type { Notice, ProfileFacts } from '../../profile/manifest.ts';
import type { ProfileStore } from '../../profile/store.ts';
import { lacksHistory, windowOf } from '../../profile/window.ts';
import { paces } from '../stuck/queries.ts';
import { hostPlaces } from '../stuck/threads.ts';

/** What is unknown is worth a notice from this share of the window, or of kernel time, on. */
const NOTABLE_SHARE = 0.05;

/**
 * How long a woken process went without recorded work, if it had work on the GPU meanwhile: its first launch waited, or
 * a thread did. Waking sees only what is launched afterwards.
 */
const blindStartNs = derivedTable<number>('blind-start', async (store) => {
  const starts = (await paces(store)).flatMap(({ process, firstLaunchNs = Infinity, firstWorkNs }) => {
    const { window, wasAsleep } = store.facts.processes[process] ?? {};
    if (!window || !wasAsleep || firstWorkNs === undefined) return [];
    const blindNs = firstWorkNs - window.startNs;
    const firstHalf = { process, fromNs: window.startNs, toNs: Math.round(window.startNs + blindNs / 2) };
    const isNotable = blindNs > (window.endNs - window.startNs) * NOTABLE_SHARE;
    return isNotable ? [{ ...firstHalf, blindNs, isQueued: firstLaunchNs < firstHalf.toNs }] : [];
  });
  const places = await hostPlaces(store, starts);
  const blind = starts.filter(
    ({ isQueued }, index) => isQueued || places[index].threads.some(({ waitsFor }) => waitsFor === 'gpu'),
  );
  return Math.max(0, ...blind.map(({ blindNs }) => blindNs));
});

function* gapNotices({ processes }: ProfileFacts): Generator<Notice> {
  const [gap] = processes.flatMap(({ window }) => window?.gaps ?? []).sort((a, b) => b.durationNs - a.durationNs);
  if (!gap?.durationNs) return;
  yield {
    code: 'window-gap',
    text: `A ring kept no calls or host samples from ${formatInterval(gap.startNs, gap.startNs + gap.durationNs)}, when its process had no GPU work.`,
  };
}

/** On the timeline of a window. */
export async function windowNotices(store: ProfileStore): Promise<Notice[]> {
  if (!windowOf(store.facts)) return [];
  const blindNs = await blindStartNs(store);
  const text = `The first ${formatDuration(blindNs)} count as idle, but the GPU was probably busy with work from before the window, which is not recorded.`;
  return [...(blindNs > 0 ? [{ code: 'window-start', text }] : []), ...gapNotices(store.facts)];
}

/** The shares of kernel time whose origin lies in what the program did unseen. */
const unseenOrigins = derivedTable<{ captured?: number; compiled?: number }>('unseen-origins', (store) =>
  store.database.row(`
    SELECT sum(duration_ns) FILTER (graph IS NOT NULL AND capture.process IS NULL) / sum(duration_ns) AS captured,
      sum(duration_ns) FILTER (regexp_matches(name, '^triton_(poi|red|per|tem)_')) / sum(duration_ns)
        * (SELECT count(file) = 0 FROM whole.operators)::INTEGER AS compiled
    FROM kernels LEFT JOIN (SELECT process, correlation FROM whole.calls WHERE captured) AS capture
      ON capture.process = kernels.process AND capture.correlation = capture_correlation`),
);

/** On the launch sites, operators and modules of kernels. */
export async function originNotices(store: ProfileStore): Promise<Notice[]> {
  if (!lacksHistory(store.facts) || store.rowCount('kernels') === 0) return [];
  const { captured = 0, compiled = 0 } = await unseenOrigins(store);
  const notices: Notice[] = [];
  if (captured >= NOTABLE_SHARE)
    notices.push({
      code: 'captured-earlier',
      text: `${formatShare(captured)} of kernel time is in graphs that were captured before the window, so it is tied to where they are launched, and not to the code that was captured.`,
    });
  if (compiled >= NOTABLE_SHARE)
    notices.push({
      code: 'compiled-earlier',
      text: "torch.compile's kernels are not tied to your lines: it traced them before the window.",
    });
  return notices;
}
