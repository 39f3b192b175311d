/** Why one launch of a kernel may take another time than it did. */

import { sumOf, Tally } from '../../base/collections.ts';
import { baseName, formatBytes, formatCount, formatDuration, type Place } from '../../base/format.ts';
import { dimensionsText } from '../../gpu/dimensions.ts';
import { type Cause, causeInWords } from '../attribution/causes.ts';
import type { UnifiedMemoryTotal } from '../memory/unified.ts';
import { isMigration } from '../memory/unified.ts';
import type { Report } from '../report/types.ts';
import { changed, mapBoth, ofBoth } from './both.ts';
import { buildSuspects, type Suspect } from './build-suspects.ts';
import { leadingLine } from './kernel-changes.ts';
import type { SubjectKernel } from './subject.ts';
import type { Both, ChangeKind, KernelChange, SourceEdit } from './types.ts';
import { durationsText, fromTo } from './wording.ts';

type Device = Report['devices'][number];

interface Evidence {
  kernels: Both<SubjectKernel>;
  change: KernelChange;
  reports?: Both<Report>;
  /** 1 if a launch takes longer, -1 if less long, and 0 if that is not known. */
  direction: number;
  blamedCause?: Cause;
  isSameCode?: boolean;
}

/** Only the source or the data can bring these causes in, whatever else differs. */
const ACCESS_CAUSES: readonly (Cause | undefined)[] = ['uncoalesced-access', 'bank-conflict', 'atomic-contention'];
/** Nouns for the causes whose usual words do not fit after "time goes to". */
const CAUSE_NOUNS: Partial<Record<Cause, string>> = {
  'memory-bandwidth': 'memory traffic',
  'barrier-imbalance': 'waiting at a barrier',
  'low-occupancy': 'latency with few warps',
  'small-grid': 'latency with few blocks',
};
const SHOWN_EDITS = 3;
const NOTABLE_CLOCK_CHANGE = 0.02;
/** A suspect with a measured effect must account for this share of the change. */
const MIN_EXPLAINED_SHARE = 0.5;

/** The kinds of suspect, in the order in which they are blamed. */
export const SUSPECT_ORDER: readonly ChangeKind[] = [
  'debug-build',
  'gpu',
  'register-spill',
  'accidental-fp64',
  'maths',
  'architecture',
  'build-options',
  'launch-shape',
  'clocks',
  'unified-memory',
  'compiler',
  'code',
  'registers',
  'input',
];

/** The cause whose time for each launch moved most the way the kernel's did. */
function mostChangedCause({ before, after }: Both<SubjectKernel>, direction: number): Cause | undefined {
  if (!before.causes || !after.causes || direction === 0) return undefined;
  const moves = new Tally<Cause>();
  for (const { cause, share } of after.causes) moves.add(cause, direction * share * (after.meanNs ?? 0));
  for (const { cause, share } of before.causes) moves.add(cause, -direction * share * (before.meanNs ?? 0));
  return moves.largest();
}

function devicesOf({ kernels, reports }: Evidence): Both<Device> | undefined {
  const before = reports?.before.devices[kernels.before.device ?? 0];
  const after = reports?.after.devices[kernels.after.device ?? 0];
  return ofBoth({ before, after }, (device) => device);
}

function gpuSuspect(evidence: Evidence): Suspect | undefined {
  const devices = devicesOf(evidence) ?? {};
  const names = changed(devices, knownName);
  const counts = changed(devices, ({ smCount }: Device) => smCount);
  if (!names) return undefined;
  return {
    kind: 'gpu',
    says: () => `B ran on another GPU: ${names.after}, not ${names.before}`,
    evidence: counts ? [`${fromTo(counts.before, counts.after)} SMs`] : [],
  };
}

/** Some files do not name their GPUs, and their importers only number them. */
export function knownName({ name }: { name: string }): string | undefined {
  return /^(GPU|Device)( \d+)?$/.test(name) ? undefined : name;
}

function clockSuspect(evidence: Evidence): Suspect | undefined {
  const devices = devicesOf(evidence);
  // An idle GPU lowers its clock too, so the lowest reading counts only where something held it down.
  const mhz = ofBoth(devices ?? {}, ({ state, clockKhz }: Device) => {
    const { highestSmClockMhz: highest, lowestSmClockMhz: lowest = 0, throttledShare = 0 } = state ?? {};
    return highest === undefined ? clockKhz && clockKhz / 1000 : highest - throttledShare * (highest - lowest);
  });
  if (!mhz) return undefined;
  const slowdown = mhz.before / mhz.after - 1;
  if (!(Math.abs(slowdown) > NOTABLE_CLOCK_CHANGE) || gpuSuspect(evidence)) return undefined;
  const { before, after } = evidence.kernels;
  const reason = (slowdown > 0 ? devices?.after : devices?.before)?.state?.throttledBy;
  return {
    kind: 'clocks',
    says: () => `The GPU's clock was about ${formatCount(mhz.after)} MHz in B, not ${formatCount(mhz.before)} MHz`,
    evidence: reason ? [`It was held down by ${reason}`] : [],
    advice: 'Let the GPU cool, or lock its clock for both runs (nvidia-smi -lgc).',
    isCleared: !(slowdown / (Number(after.meanNs) / Number(before.meanNs) - 1) >= MIN_EXPLAINED_SHARE),
  };
}

function unifiedMemorySuspect({ kernels, reports, direction }: Evidence): Suspect | undefined {
  const total = (read: (totals: UnifiedMemoryTotal) => number | undefined): Both<number> | undefined =>
    reports && mapBoth(reports, ({ memory }) => sumOf(memory.unified, (totals) => read(totals) ?? 0));
  const bytes = total((totals) => (isMigration(totals) ? totals.bytes : 0));
  const pageFaultNs = total((totals) => (totals.kind === 'GPU fault' ? totals.totalNs : 0));
  const kernelNs = Number(kernels.after.totalNs) - Number(kernels.before.totalNs);
  if (
    !bytes ||
    !pageFaultNs ||
    direction === 0 ||
    !((pageFaultNs.after - pageFaultNs.before) / kernelNs >= MIN_EXPLAINED_SHARE)
  )
    return undefined;
  return {
    kind: 'unified-memory',
    says: (names) => `Faults on managed memory hold ${names} up ${direction > 0 ? 'longer' : 'less'}`,
    evidence: [`Migrated: ${fromTo(formatBytes(bytes.before), formatBytes(bytes.after))}`],
    advice: 'Keep the data on the GPU between launches, or move it with cudaMemPrefetchAsync.',
  };
}

function launchShapeSuspect({ kernels }: Evidence): Suspect | undefined {
  const details = Object.entries<(kernel: SubjectKernel) => string | undefined>({
    grid: ({ grid, globalSize }) => (globalSize ? undefined : dimensionsText(grid)),
    'global size': ({ globalSize }) => dimensionsText(globalSize),
    block: ({ block, globalSize }) => dimensionsText(block) ?? (globalSize ? "the runtime's choice" : undefined),
    'shared memory': ({ sharedBytes }) => (sharedBytes === undefined ? undefined : formatBytes(sharedBytes)),
  }).flatMap(([what, read]) => {
    const values = changed(kernels, read);
    return values ? [`${what} ${fromTo(values.before, values.after)}`] : [];
  });
  if (details.length === 0) return undefined;
  return { kind: 'launch-shape', says: (names) => `B launches ${names} in another shape`, detail: details.join(', ') };
}

function editText({ before, after }: SourceEdit): string {
  const { file = '', line } = after ?? before ?? {};
  const what =
    before && after ? fromTo(before.text, after.text) : `${after ? 'added' : 'removed'} ${(after ?? before)?.text}`;
  return `Edit at ${baseName(file)}:${line}: ${what}`;
}

/** Where in the kernel the samples put the change, and on what. */
function symptomOf({ change, direction, blamedCause }: Evidence): { text: string; evidence: string[]; place?: Place } {
  const line = leadingLine(change);
  const side = line?.after ?? line?.before;
  const where = side ? `${baseName(side.file)}:${side.line}${line?.after ? '' : ' of A'}` : undefined;
  let text = '';
  if (blamedCause)
    text = `: ${direction > 0 ? 'more' : 'less'} time goes to ${CAUSE_NOUNS[blamedCause] ?? causeInWords(blamedCause)}`;
  if (blamedCause && where) text += ` at ${where}`;
  return {
    text,
    evidence: line && side ? [`${where} takes ${durationsText(line.time)}${side.text ? `: ${side.text}` : ''}`] : [],
    place: line?.after ? { file: line.after.file, line: line.after.line } : undefined,
  };
}

function codeSuspect(evidence: Evidence): Suspect | undefined {
  const { kernels, change, isSameCode } = evidence;
  const isRenamed = change.matchedBy !== 'name' && kernels.before.shortName !== kernels.after.shortName;
  if (isSameCode ?? (change.edits.length === 0 && !isRenamed)) return undefined;
  const symptom = symptomOf(evidence);
  return {
    kind: 'code',
    says: (names) => `The ${change.edits.length > 0 ? 'source' : 'code'} of ${names} changed${symptom.text}`,
    evidence: [
      ...(isRenamed ? [`In A it is ${kernels.before.shortName}`] : []),
      ...change.edits.slice(0, SHOWN_EDITS).map(editText),
      ...symptom.evidence,
    ],
    place: symptom.place,
  };
}

function unexplainedSuspect(evidence: Evidence): Suspect {
  const { kernels, direction, isSameCode, blamedCause } = evidence;
  const means = ofBoth(kernels, ({ meanNs }) => meanNs);
  const symptom = symptomOf(evidence);
  // Other symptoms grow with any slowdown, and would only keep kernels from being listed together.
  const clue =
    symptom.place && (ACCESS_CAUSES.includes(blamedCause) || blamedCause === 'divergence') ? symptom.text : '';
  return {
    kind: 'unexplained',
    says: (names) =>
      `Each launch of ${names} takes ${direction > 0 ? 'longer' : 'less time'}, ${isSameCode ? 'with the same code and shape' : 'in the same shape'}${clue}`,
    detail: means && fromTo(formatDuration(means.before), formatDuration(means.after)),
    advice: `Look at ${isSameCode ? '' : 'its code, '}its arguments and data, and at what else uses the device.`,
    place: symptom.place,
  };
}

function inputSuspect(evidence: Evidence): Suspect | undefined {
  const args = changed(evidence.reports ?? {}, ({ command }: Report) => command?.slice(1).join(' '));
  if (!args || evidence.direction === 0) return undefined;
  const { before, after } = mapBoth(args, (text) => (text ? `"${text}"` : 'none'));
  return {
    kind: 'input',
    says: () => `B ran with other arguments: ${after}, not ${before}`,
    evidence: symptomOf(evidence).evidence,
  };
}

/** What differs in a kernel, likeliest cause first. If a launch's time has changed, at least one is not cleared. */
export function kernelSuspects(known: Omit<Evidence, 'blamed' | 'isSameCode'>): Suspect[] {
  const { kernels, change, direction } = known;
  const digests = ofBoth(kernels, ({ build }) => build?.codeDigest);
  const evidence = {
    ...known,
    blamedCause: mostChangedCause(kernels, direction),
    isSameCode: digests && digests.before === digests.after,
  };
  const isEdited = change.edits.length > 0;
  const fromBuild = buildSuspects({ ...evidence, isEdited });
  // Code that another build explains is no further difference.
  const isRebuilt = fromBuild.some(({ kind, isCleared }) => kind !== 'registers' && !isCleared);
  const finders = [
    gpuSuspect,
    launchShapeSuspect,
    clockSuspect,
    unifiedMemorySuspect,
    inputSuspect,
    ...(isEdited || !isRebuilt ? [codeSuspect] : []),
  ];
  // Changed code moves up the order where the samples or an edit point at it.
  const rankOf = ({ kind }: Suspect): number => {
    if (kind === 'code' && ACCESS_CAUSES.includes(evidence.blamedCause)) return SUSPECT_ORDER.indexOf('maths') - 0.5;
    return kind === 'code' && isEdited ? SUSPECT_ORDER.indexOf('compiler') - 0.5 : SUSPECT_ORDER.indexOf(kind);
  };
  const suspects = [...fromBuild, ...finders.flatMap((find) => find(evidence) ?? [])].sort(
    (a, b) => rankOf(a) - rankOf(b),
  );
  return direction !== 0 && suspects.every(({ isCleared }) => isCleared)
    ? [...suspects, unexplainedSuspect(evidence)]
    : suspects;
}
