/** Turns the time that a finding's issue takes into what the run would gain without it. */

import { formatDuration } from '../../base/format.ts';
import type { ProfileStore } from '../../profile/store.ts';
import type { Finding } from '../advice/finding.ts';
import { TRUSTED_ERROR } from './predictions.ts';
import type { Simulator, Trial } from './simulator.ts';
import type { Change } from './types.ts';

/** A finding that gains less than this share of its time says why. */
const HIDDEN_SHARE = 0.5;

type SimulatorSource = () => Promise<Simulator | undefined>;

/** What is stored of a simulation under one change. */
type TrialFigures = Pick<Trial, 'affected' | 'savingNs' | 'shortenedNs'>;

/** For these, a window of a long run tells what share of the shortened time the run gains. For others it tells little. */
export function shortensWork({ kind }: Change): boolean {
  return kind === 'speed-up-kernels' || kind === 'speed-up-copies' || kind === 'pin-copies';
}

function shortfallText(change: Change, savingNs: number, issueNs: number): string {
  const gain = savingNs < issueNs / 100 ? 'next to nothing' : `only ${formatDuration(savingNs)}`;
  return shortensWork(change)
    ? `This takes ${formatDuration(issueNs)}, but mostly off the critical path: the run would gain ${gain}.`
    : `This takes ${formatDuration(issueNs)}, but most of that has other causes too: by itself, the change would gain ${gain}.`;
}

function trialOf(change: Change, store: ProfileStore, simulator: SimulatorSource): Promise<TrialFigures> {
  return store.derived.value({
    name: `trial ${JSON.stringify(change)}`,
    async compute() {
      const { affected = 0, savingNs = 0, shortenedNs = 0 } = (await simulator())?.try([change]) ?? {};
      return { affected, savingNs, shortenedNs };
    },
  });
}

/** A simulation that misses the recording, or has few of the host's calls, is worth less than the rules' own figures. */
export async function withSimulatedSavings(
  findings: Finding[],
  store: ProfileStore,
  simulator: SimulatorSource,
): Promise<Finding[]> {
  const check = await store.derived.value({
    name: 'simulation-check',
    compute: async () => (await simulator())?.check,
  });
  if (!check || Math.abs(check.error) > TRUSTED_ERROR || check.workWithoutCall > check.work / 2) return findings;
  const { window } = check;
  const simulated = async (finding: Finding): Promise<Finding> => {
    const { change, savingNs: issueNs } = finding;
    if (!change || !issueNs || (window?.reason === 'length' && !shortensWork(change))) return finding;
    const trial = await trialOf(change, store, simulator);
    if (trial.affected === 0) return finding;
    const scale = window && shortensWork(change) ? issueNs / (trial.shortenedNs || 1) : 1;
    // A change may reach further than the finding, as removing every synchronization in a loop does.
    const savingNs = Math.round(Math.max(0, Math.min(issueNs, trial.savingNs * scale)));
    const shortfall = savingNs < issueNs * HIDDEN_SHARE ? ` ${shortfallText(change, savingNs, issueNs)}` : '';
    return { ...finding, advice: finding.advice + shortfall, savingNs, savingBasis: 'replay', faultNs: issueNs };
  };
  return Promise.all(findings.map(simulated));
}
