/** Puts each kernel's change down to a cause, and gathers the kernels that share one. */

import { groupBy, sumOf, unique } from '../../base/collections.ts';
import { formatCount } from '../../base/format.ts';
import type { Report } from '../report/types.ts';
import { changed, ofBoth } from './both.ts';
import type { Suspect } from './build-suspects.ts';
import type { ComparedKernel } from './kernel-changes.ts';
import { kernelSuspects } from './kernel-suspects.ts';
import type { SubjectKernel } from './subject.ts';
import type { Both, ChangeCause, KernelChange } from './types.ts';
import { fromTo, signedDuration, someNames } from './wording.ts';

/** A suspect of one kernel, with the time that is put down to it, if any. */
interface Charge {
  suspect: Suspect;
  kernel: KernelChange;
  deltaNs?: number;
}

const SHOWN_DETAILS = 4;

function countSuspect(counts: Both<number>): Suspect {
  return {
    kind: 'launch-count',
    // "a and 3 more more often" would stutter.
    omittedWord: 'others',
    says: (names) => `B launches ${names} ${counts.after > counts.before ? 'more' : 'less'} often`,
    detail: `${fromTo(formatCount(counts.before), formatCount(counts.after))} launches`,
  };
}

/** Splits a change into what the number of launches and the time of each account for. */
function splitChange(
  { before, after }: Both<SubjectKernel>,
  { time }: KernelChange,
): { countNs: number; perLaunchNs: number } {
  if (!time || time.trend === 'same') return { countNs: 0, perLaunchNs: 0 };
  const countNs = time.beforeNs * (after.launches / before.launches - 1);
  const perLaunchNs = time.deltaNs - countNs;
  // Where they pull opposite ways the same work was cut up differently, and only the net change is real.
  if (countNs * perLaunchNs >= 0 && Math.abs(perLaunchNs) > time.marginNs) return { countNs, perLaunchNs };
  return countNs * time.deltaNs > 0
    ? { countNs: time.deltaNs, perLaunchNs: 0 }
    : { countNs: 0, perLaunchNs: time.deltaNs };
}

function chargesOf({ pair, change }: ComparedKernel, reports: Both<Report> | undefined): Charge[] {
  const kernels = ofBoth(pair, (kernel) => kernel);
  if (!kernels) return [];
  const { countNs, perLaunchNs } = splitChange(kernels, change);
  const direction = Math.sign(perLaunchNs);
  const suspects = kernelSuspects({ kernels, change, reports, direction });
  const mainSuspect = perLaunchNs ? suspects.find(({ isCleared }) => !isCleared) : undefined;
  const counts = changed(kernels, ({ launches }) => launches);
  const charges: Charge[] = [];
  if (mainSuspect) charges.push({ suspect: mainSuspect, kernel: change, deltaNs: perLaunchNs });
  if (counts) charges.push({ suspect: countSuspect(counts), kernel: change, deltaNs: countNs || undefined });
  for (const suspect of suspects) if (suspect !== mainSuspect) charges.push({ suspect, kernel: change });
  return charges;
}

function costliestFirst(a: Charge, b: Charge): number {
  return Math.abs(b.deltaNs ?? 0) - Math.abs(a.deltaNs ?? 0);
}

function causeOf(all: Charge[], isOfRuns: boolean): ChangeCause {
  const timed = all.filter(({ deltaNs }) => deltaNs !== undefined).sort(costliestFirst);
  const charges =
    timed.length > 0 ? timed : all.toSorted((a, b) => b.suspect.says('').length - a.suspect.says('').length);
  const [{ suspect }] = charges;
  const kernels = charges.map(({ kernel }) => kernel.name);
  const deltaNs = timed.length > 0 ? Math.round(sumOf(timed, (charge) => charge.deltaNs ?? 0)) : undefined;
  const isSingle = charges.length === 1;
  const details = charges.flatMap(({ kernel, suspect: { detail }, deltaNs: kernelNs }) => {
    if (!detail || isSingle) return [];
    return [`${someNames([kernel.name])}: ${detail}${kernelNs ? `, ${signedDuration(kernelNs)}` : ''}`];
  });
  return {
    kind: suspect.kind,
    summary: `${suspect.says(someNames(unique(kernels), suspect.omittedWord))}${isSingle && suspect.detail ? ` (${suspect.detail})` : ''}.`,
    evidence: [...details.slice(0, SHOWN_DETAILS), ...(suspect.evidence ?? [])],
    advice: (isOfRuns ? Number(deltaNs) > 0 : suspect.kind === 'debug-build') ? suspect.advice : undefined,
    deltaNs,
    kernels,
    ...suspect.place,
  };
}

/** New and dropped kernels are one cause, since one set often takes over the work of the other. */
function addedAndDropped(compared: ComparedKernel[], verb: string): ChangeCause[] {
  const changes = compared.map(({ change }) => change);
  const added = changes.filter(({ before }) => !before);
  const dropped = changes.filter(({ after }) => !after);
  const all = [...added, ...dropped];
  if (all.length === 0) return [];
  const addedNames = someNames(added.map(({ name }) => name));
  const droppedNames = someNames(dropped.map(({ name }) => name));
  const replaced = droppedNames ? ` in place of ${droppedNames}` : ', and A does not';
  for (const change of all) change.cause = 'kernels';
  return [
    {
      kind: 'kernels',
      summary: addedNames ? `B ${verb} ${addedNames}${replaced}.` : `B no longer ${verb} ${droppedNames}.`,
      evidence: [],
      deltaNs: all.some(({ time }) => time) ? sumOf(all, ({ time }) => time?.deltaNs ?? 0) : undefined,
      kernels: all.map(({ name }) => name),
    },
  ];
}

/** Returns the causes that lie in kernels, and sets each kernel's `cause`. */
export function kernelCauses(compared: ComparedKernel[], reports: Both<Report> | undefined): ChangeCause[] {
  const charges = compared.flatMap((kernel) => {
    const kernelCharges = chargesOf(kernel, reports);
    const [main] = kernelCharges.filter(({ deltaNs }) => !reports || deltaNs).sort(costliestFirst);
    kernel.change.cause = main?.suspect.kind;
    return kernelCharges;
  });
  const groups = [...groupBy(charges, ({ suspect }) => suspect.group ?? suspect.says('')).values()];
  return [
    ...groups.map((group) => causeOf(group, reports !== undefined)),
    ...addedAndDropped(compared, reports ? 'launches' : 'has'),
  ];
}
