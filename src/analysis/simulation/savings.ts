/** Turns the time that a finding's fault takes into what the run would gain without it. */

import { formatDuration } from '../../base/format.ts';
import type { Finding } from '../advice/finding.ts';
import { TRUSTED_ERROR } from './predictions.ts';
import type { Simulator } from './simulator.ts';
import type { Change } from './types.ts';

/** A finding whose mending gains less than this share of its time says why. */
const HIDDEN_SHARE = 0.5;

/** For these, a window of a long run tells what share of the shortened time the run gains. For others it tells little. */
export function shortensWork({ kind }: Change): boolean {
  return kind === 'speed-up-kernels' || kind === 'speed-up-copies' || kind === 'pin-copies';
}

function shortfallText(change: Change, savingNs: number, faultNs: number): string {
  const gain = savingNs < faultNs / 100 ? 'next to nothing' : `only ${formatDuration(savingNs)}`;
  return shortensWork(change)
    ? `This takes ${formatDuration(faultNs)}, but mostly off the critical path: the run would gain ${gain}.`
    : `By itself this would gain ${gain}: most of the ${formatDuration(faultNs)} has other causes too.`;
}

function withReplayedSaving(finding: Finding, simulator: Simulator): Finding {
  const { change, savingNs: faultNs } = finding;
  const { window } = simulator.check;
  if (!change || !faultNs || (window?.reason === 'length' && !shortensWork(change))) return finding;
  const trial = simulator.try([change]);
  if (trial.affected === 0) return finding;
  const scale = window && shortensWork(change) ? faultNs / (trial.shortenedNs || 1) : 1;
  // A change may reach further than the finding, as removing every wait in a loop does.
  const savingNs = Math.round(Math.max(0, Math.min(faultNs, trial.savingNs * scale)));
  return {
    ...finding,
    advice: finding.advice + (savingNs < faultNs * HIDDEN_SHARE ? ` ${shortfallText(change, savingNs, faultNs)}` : ''),
    savingNs,
    savingBasis: 'replay',
    faultNs,
  };
}

/** A replay that misses the recording, or has few of the host's calls, is worth less than the rules' own figures. */
export function withSimulatedSavings(findings: Finding[], simulator: Simulator): Finding[] {
  const { error, work, workWithoutCall } = simulator.check;
  if (Math.abs(error) > TRUSTED_ERROR || workWithoutCall > work / 2) return findings;
  return findings.map((finding) => withReplayedSaving(finding, simulator));
}
