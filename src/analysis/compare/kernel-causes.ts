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

interface Charge {
  suspect: Suspect;
  kernel: KernelChange;
  deltaNs?: number;
}

const SHOWN_DETAILS = 4;

function countSuspect(counts: Both<number>): Suspect {
  return {
    kind: 'launch-count',
    says: (names) =>
      `B launches ${names.replace(/ more$/, ' others')} ${counts.after > counts.before ? 'more' : 'less'} often`,
    detail: `${fromTo(formatCount(counts.before), formatCount(counts.after))} launches`,
  };
}

/** Splits a change into what the number of launches and the time of each account for. */
function split({ before, after }: Both<SubjectKernel>, { time }: KernelChange): { countNs: number; eachNs: number } {
  if (!time || time.trend === 'same') return { countNs: 0, eachNs: 0 };
  const countNs = time.beforeNs * (after.launches / before.launches - 1);
  const eachNs = time.deltaNs - countNs;
  // Where they pull opposite ways the same work was cut up differently, and only the net change is real.
  if (countNs * eachNs >= 0 && Math.abs(eachNs) > time.marginNs) return { countNs, eachNs };
  return countNs * time.deltaNs > 0 ? { countNs: time.deltaNs, eachNs: 0 } : { countNs: 0, eachNs: time.deltaNs };
}

function chargesOf({ pair, change }: ComparedKernel, reports: Both<Report> | undefined): Charge[] {
  const kernels = ofBoth(pair, (kernel) => kernel);
  if (!kernels) return [];
  const { countNs, eachNs } = split(kernels, change);
  const direction = Math.sign(eachNs);
  const suspects = kernelSuspects({ kernels, change, reports, direction });
  const culprit = eachNs ? suspects.find(({ isCleared }) => !isCleared) : undefined;
  const counts = changed(kernels, ({ launches }) => launches);
  return [
    ...(culprit ? [{ suspect: culprit, deltaNs: eachNs }] : []),
    ...(counts ? [{ suspect: countSuspect(counts), deltaNs: countNs || undefined }] : []),
    ...suspects.filter((suspect) => suspect !== culprit).map((suspect) => ({ suspect })),
  ].map((charge) => ({ ...charge, kernel: change }));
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
  const details = charges.flatMap(({ kernel, suspect: { detail }, deltaNs: ownNs }) =>
    detail && !isSingle ? [`${someNames([kernel.name])}: ${detail}${ownNs ? `, ${signedDuration(ownNs)}` : ''}`] : [],
  );
  return {
    kind: suspect.kind,
    summary: `${suspect.says(someNames(unique(kernels)))}${isSingle && suspect.detail ? ` (${suspect.detail})` : ''}.`,
    evidence: [...details.slice(0, SHOWN_DETAILS), ...(suspect.evidence ?? [])],
    advice: (isOfRuns ? Number(deltaNs) > 0 : suspect.kind === 'debug-build') ? suspect.advice : undefined,
    deltaNs,
    kernels,
    ...suspect.place,
  };
}

/** New and dropped kernels are one cause, since one set often takes over the work of the other. */
function turnover(compared: ComparedKernel[], verb: string): ChangeCause[] {
  const changes = compared.map(({ change }) => change);
  const [added, dropped] = [changes.filter(({ before }) => !before), changes.filter(({ after }) => !after)];
  const all = [...added, ...dropped];
  if (all.length === 0) return [];
  const [news, olds] = [added, dropped].map((own) => someNames(own.map(({ name }) => name)));
  for (const change of all) change.cause = 'kernels';
  return [
    {
      kind: 'kernels',
      summary: news
        ? `B ${verb} ${news}${olds ? ` in place of ${olds}` : ', and A does not'}.`
        : `B no longer ${verb} ${olds}.`,
      evidence: [],
      deltaNs: all.some(({ time }) => time) ? sumOf(all, ({ time }) => time?.deltaNs ?? 0) : undefined,
      kernels: all.map(({ name }) => name),
    },
  ];
}

/** Also sets each kernel's `cause`. */
export function kernelCauses(compared: ComparedKernel[], reports: Both<Report> | undefined): ChangeCause[] {
  const charges = compared.flatMap((kernel) => {
    const own = chargesOf(kernel, reports);
    const [main] = own.filter(({ deltaNs }) => !reports || deltaNs).sort(costliestFirst);
    kernel.change.cause = main?.suspect.kind;
    return own;
  });
  const groups = [...groupBy(charges, ({ suspect }) => suspect.group ?? suspect.says('')).values()];
  return [
    ...groups.map((group) => causeOf(group, reports !== undefined)),
    ...turnover(compared, reports ? 'launches' : 'has'),
  ];
}
