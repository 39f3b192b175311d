/** How two builds of one kernel differ. */

import { formatBytes, formatShare, type Place } from '../../base/format.ts';
import type { KernelBuild } from '../../gpu/code/build.ts';
import type { Cause } from '../attribution/causes.ts';
import { changed, mapBoth, ofBoth } from './both.ts';
import type { SubjectKernel } from './subject.ts';
import type { Both, ChangeKind } from './types.ts';
import { fromTo } from './wording.ts';

/** A difference between the two forms of one kernel, which may be why its time changed. */
export interface Suspect {
  kind: ChangeKind;
  /** Words the difference for the named kernels, with no full stop. Kernels with equal words are reported together. */
  says(kernels: string): string;
  /** The word for the kernels that a long list leaves out, in place of "more". */
  omittedWord?: string;
  /** A key that gathers kernels whose sentences differ. The costliest speaks for all, or else the longest sentence. */
  group?: string;
  /** This kernel's own figures. */
  detail?: string;
  evidence?: string[];
  /** The advice is shown only where the difference made things worse. */
  advice?: string;
  place?: Place;
  /** Set where the measurements speak against it, so that it is a difference but no cause. */
  isCleared?: boolean;
}

export interface BuildEvidence {
  kernels: Both<SubjectKernel>;
  /** What the samples blame for most of the change. */
  blamedCause?: Cause;
  /** Absent where either's machine code is not known. */
  isSameCode?: boolean;
  isEdited: boolean;
  /** 1 if a launch takes longer, -1 if less long, and 0 if that is not known. */
  direction: number;
}

type KnownBuild = Pick<SubjectKernel, 'build' | 'programOptions'>;
type SuspectFinder = (builds: Both<KernelBuild>, evidence: BuildEvidence) => Suspect | undefined;

/** The causes of time on which fast maths can have an effect. `undefined` is for a kernel without samples. */
const ARITHMETIC_CAUSES: readonly (Cause | undefined)[] = [
  undefined,
  'compute',
  'latency',
  'divergence',
  'small-grid',
  'precise-division',
];
const OPENCL_DEBUG = /(^|\s)-cl-opt-disable(\s|$)/;
/** Options that say nothing of speed, or that have a cause of their own. */
const KNOWN_OPTIONS =
  /(^| )(-(arch|m|o|maxrregcount) \S+|-(lineinfo|g|v|no-bb-merge|ret-end)|(-O|--opt-level)[ =]?\d|\S+\.ptx)(?= |$)/g;

export function isBuildKnown({ build, programOptions }: KnownBuild): boolean {
  return (build ?? programOptions) !== undefined;
}

/** The flag that holds optimisation back, if any. */
export function unoptimisedBy({ build, programOptions = '' }: KnownBuild): string | undefined {
  if (!build) return OPENCL_DEBUG.test(programOptions) ? '-cl-opt-disable' : undefined;
  if (build.debug) return '-G';
  return build.optimisation === undefined ? undefined : `ptxas -O${build.optimisation}`;
}

function debugAdvice(flag: string | undefined): string | undefined {
  if (flag === undefined) return undefined;
  if (flag === '-G') return "Replace -G with -lineinfo. An IDE's Debug configuration adds -G: choose Release.";
  return `Remove ${flag}.`;
}

function debugSuspect(kernels: Both<KnownBuild>): Suspect | undefined {
  const { before, after } = mapBoth(kernels, unoptimisedBy);
  if (before === after) return undefined;
  const { build } = kernels.after;
  const effect = build && !build.debug ? 'lowers optimisation' : 'turns optimisation off';
  return {
    kind: 'debug-build',
    says: (names) =>
      after ? `B builds ${names} with ${after}, which ${effect}` : `B no longer builds ${names} with ${before}`,
    advice: debugAdvice(after),
  };
}

function registersText(builds: Both<KernelBuild>): string | undefined {
  const registers = changed(builds, (build) => build.registers);
  return registers ? `${fromTo(registers.before, registers.after)} registers` : undefined;
}

const spills: SuspectFinder = (builds, { kernels, blamedCause, direction }) => {
  const counts = changed(builds, (build) => build.spills);
  if (!counts) return undefined;
  const limits = changed(builds, (build) => build.registerLimit ?? 0);
  const isWorse = counts.after > counts.before;
  const stack = mapBoth(builds, ({ stackBytes = 0 }) => formatBytes(stackBytes));
  const says = (names: string): string => {
    const freed = limits?.before ? `, which A limits to ${limits.before}` : '';
    if (!isWorse) return `B spills ${counts.after > 0 ? 'fewer' : 'no'} registers in ${names}${freed}`;
    if (limits?.after) return `B's limit of ${limits.after} registers (-maxrregcount) makes ${names} spill`;
    return `B spills ${counts.before > 0 ? 'more ' : ''}registers in ${names}`;
  };
  return {
    kind: 'register-spill',
    says,
    detail: [registersText(builds), `${fromTo(counts.before, counts.after)} spills`].filter(Boolean).join(', '),
    evidence:
      stack.before === stack.after
        ? []
        : [`The stack of a thread in ${kernels.after.shortName}: ${fromTo(stack.before, stack.after)}`],
    advice: limits?.after
      ? 'Raise or remove the limit.'
      : 'Loosen __launch_bounds__, or keep fewer values alive at once.',
    isCleared:
      direction === (isWorse ? -1 : 1) || (blamedCause !== undefined && blamedCause !== 'register-spill' && !limits),
  };
};

const fp64: SuspectFinder = (builds, { direction }) => {
  const uses = changed(builds, (build) => build.fp64InFp32);
  if (!uses) return undefined;
  return {
    kind: 'accidental-fp64',
    says: (kernels) => `B ${uses.after ? '' : 'no longer '}turns floats into doubles and back in ${kernels}`,
    advice: 'Give literals an f (0.5f), and call the float forms of maths functions.',
    isCleared: direction === (uses.after ? -1 : 1),
  };
};

const maths: SuspectFinder = (builds, { kernels, blamedCause, isEdited, direction }) => {
  const flushToZero = changed(builds, (build) => build.flushToZero);
  // A division that an edit added or removed says nothing about flags.
  const preciseDivision = isEdited && !flushToZero ? undefined : changed(builds, (build) => build.preciseDivision);
  if (!flushToZero && !preciseDivision) return undefined;
  const isPrecise = preciseDivision ? preciseDivision.after : !flushToZero?.after;
  const fastFlags: string[] = [];
  if (flushToZero) fastFlags.push('-ftz=true');
  if (preciseDivision) fastFlags.push('-prec-div=false -prec-sqrt=false');
  const flags = fastFlags.join(' ');
  const precise = (isPrecise ? kernels.after : kernels.before).preciseMaths;
  const evidence = ['The flags are inferred from the instructions; --use_fast_math also sets them'];
  if (precise)
    evidence.unshift(
      `Lines with exact division or square roots take ${formatShare(precise.share)} of ${kernels.after.shortName} in ${isPrecise ? 'B' : 'A'}`,
    );
  return {
    kind: 'maths',
    group: isPrecise ? 'precise maths' : 'fast maths',
    says: (names) =>
      isPrecise
        ? `B builds ${names} with precise maths, and A with fast maths (${flags})`
        : `B builds ${names} with fast maths (${flags}), and A with precise maths`,
    evidence,
    place: isPrecise ? precise?.place : undefined,
    advice: `If an error of two ulp will do, compile with ${flags}.`,
    isCleared: direction === (isPrecise ? -1 : 1) || !ARITHMETIC_CAUSES.includes(blamedCause),
  };
};

function targetText({ build, architectures }: SubjectKernel, withPtx: boolean): string | undefined {
  const { architecture, ptxArchitecture } = build ?? {};
  const code = architectures?.toSorted().join(' ') ?? (architecture ? `sm_${architecture}` : undefined);
  const isFromOtherPtx = withPtx && ptxArchitecture !== undefined && ptxArchitecture !== architecture;
  return code ? `${code}${isFromOtherPtx ? ` by way of compute_${ptxArchitecture}` : ''}` : undefined;
}

const architecture: SuspectFinder = (builds, { kernels, isSameCode }) => {
  // Older profiles do not know the PTX's architecture.
  const withPtx = Object.values(builds).every((build) => build.ptxArchitecture !== undefined);
  const targets = changed(kernels, (kernel) => targetText(kernel, withPtx));
  const best = builds.before.architecture;
  if (!targets) return undefined;
  return {
    kind: 'architecture',
    says: (names) => `B builds ${names} for another architecture (-gencode): ${targets.after}, not ${targets.before}`,
    advice: `Older PTX leaves newer instructions unused, and lowers __CUDA_ARCH__. Build with -arch=${best ? `sm_${best}` : 'native'}.`,
    isCleared: isSameCode,
  };
};

function optionsSuspect(options: Both<string> | undefined, tool: string, isCleared?: boolean): Suspect | undefined {
  if (!options || options.before === options.after) return undefined;
  const { before, after } = mapBoth(options, (text) => (text ? `"${text}"` : 'none'));
  return {
    kind: 'build-options',
    says: (kernels) => `B builds ${kernels} with other ${tool} options: ${after}, not ${before}`,
    isCleared,
  };
}

const options: SuspectFinder = (builds, { isSameCode }) =>
  optionsSuspect(
    ofBoth(builds, ({ compilerOptions }) => compilerOptions?.replace(KNOWN_OPTIONS, '').replace(/ +/g, ' ').trim()),
    'ptxas',
    isSameCode,
  );

const registers: SuspectFinder = (builds, { kernels, direction }) => {
  const detail = registersText(builds);
  const occupancy = changed(kernels, (kernel) => kernel.occupancy?.theoretical);
  const limits = changed(builds, (build) => build.registerLimit ?? 0);
  if (!detail || changed(builds, (build) => build.spills) || (kernels.after.launches > 0 && !occupancy && !limits))
    return undefined;
  let limit = '';
  if (limits) limit = limits.after ? `, under a limit of ${limits.after}` : `, without A's limit of ${limits.before}`;
  const isMore = Number(builds.after.registers) > Number(builds.before.registers);
  return {
    kind: 'registers',
    says: (names) => `B gives ${names} ${isMore ? 'more' : 'fewer'} registers${limit}`,
    detail: occupancy
      ? `${detail}, occupancy ${fromTo(formatShare(occupancy.before), formatShare(occupancy.after))}`
      : detail,
    isCleared: !limits && direction === (isMore ? -1 : 1),
  };
};

const compiler: SuspectFinder = (builds, { isSameCode }) => {
  const versions = changed(builds, (build) => build.compilerVersion);
  if (!versions) return undefined;
  return {
    kind: 'compiler',
    says: (kernels) => `B builds ${kernels} with compiler ${versions.after}, not ${versions.before}`,
    isCleared: isSameCode,
  };
};

/** The differences between two builds of a kernel, the likeliest to explain a change first. */
export function buildSuspects(evidence: BuildEvidence): Suspect[] {
  const { kernels } = evidence;
  if (!isBuildKnown(kernels.before) || !isBuildKnown(kernels.after)) return [];
  const debug = debugSuspect(kernels);
  const builds = ofBoth(kernels, ({ build }) => build);
  if (!builds) {
    const suspect =
      debug ??
      optionsSuspect(
        ofBoth(kernels, ({ programOptions }) => programOptions),
        'OpenCL',
      );
    return suspect ? [suspect] : [];
  }
  // Without optimisation the registers, stack and instructions all differ, and none of that is news.
  const finders = debug ? [architecture, compiler] : [spills, fp64, maths, architecture, options, compiler, registers];
  return [debug, ...finders.map((find) => find(builds, evidence))].filter((suspect) => suspect !== undefined);
}
