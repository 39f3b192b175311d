/** Findings as an editor or a compiler's console shows them: each on a line of source. */

import { formatDuration, type Place } from '../../base/format.ts';
import type { Report } from '../report/types.ts';
import type { Finding } from './finding.ts';

export interface PlacedFinding {
  rule: string;
  message: string;
  place?: Place;
}

function messageOf({ summary, advice, savingNs, savingPerStepNs, confidence }: Finding): string {
  const amount = savingPerStepNs ? `${formatDuration(savingPerStepNs)} a step` : savingNs && formatDuration(savingNs);
  const saving = amount ? ` That may save up to ${amount}.` : '';
  return `${confidence === 'low' ? 'Likely: ' : ''}${summary} ${advice}${saving}`;
}

/** Places each finding. One that is about a whole kernel goes on the kernel's heading. */
export function placedFindings({ findings, kernels }: Pick<Report, 'findings' | 'kernels'>): PlacedFinding[] {
  const headings = new Map(kernels.map(({ name, definedAt }) => [name, definedAt]));
  return findings.map((finding) => {
    const { rule, file, line, kernel = '' } = finding;
    return { rule, message: messageOf(finding), place: file && line ? { file, line } : headings.get(kernel) };
  });
}
