import { namesOf } from '../kernels/names.ts';
import {
  aboutKernels,
  type Evidence,
  type FindingDraft,
  lacksCode,
  type Rule,
  recovering,
  userKernels,
} from './rule.ts';

/** The share of a kernel's time that optimising recovers. -G and -O0 typically cost a factor of five to twenty. */
const RECOVERABLE_SHARE = { debug: 0.9, lowered: 0.3, openCl: 2 / 3 };

function deviceFindings(evidence: Evidence): FindingDraft[] {
  const slow = userKernels(evidence).filter(({ build }) => build?.debug || build?.optimisation !== undefined);
  if (slow.length === 0) return [];
  const debug = slow.filter(({ build }) => build?.debug);
  const kernels = debug.length > 0 ? debug : slow;
  const { optimisation, compilerOptions } = kernels[0].build ?? {};
  return [
    {
      summary: `${namesOf(kernels)} ${kernels.length > 1 ? 'were' : 'was'} compiled with ${debug.length > 0 ? '-G, which turns optimisation off' : `ptxas -O${optimisation}`}.`,
      advice:
        debug.length > 0
          ? "Replace -G with -lineinfo. An IDE's Debug configuration adds -G: choose Release."
          : 'Remove -Xptxas -O: the default, 3, is the fastest.',
      ...aboutKernels(kernels),
      ...recovering(
        kernels,
        debug.length > 0 || optimisation === 0 ? RECOVERABLE_SHARE.debug : RECOVERABLE_SHARE.lowered,
      ),
      evidence: { kernels: kernels.length, compilerOptions, basis: 'read' },
    },
  ];
}

function openClFindings({ programs = [], kernels }: Evidence): FindingDraft[] {
  const unoptimised = programs.filter(
    ({ options = '', error }) => !error && /(^|\s)-cl-opt-disable(\s|$)/.test(options),
  );
  if (unoptimised.length === 0) return [];
  const names = unoptimised.flatMap((program) => program.kernels?.split(';') ?? []);
  const slow = kernels.filter(({ name }) => names.includes(name));
  return [
    {
      summary: `${namesOf(slow) || 'An OpenCL program'} ${slow.length > 1 ? 'were' : 'was'} built with -cl-opt-disable.`,
      advice: 'Remove it from the options of clBuildProgram.',
      kernel: slow[0]?.name,
      ...recovering(slow, RECOVERABLE_SHARE.openCl),
      evidence: { options: unoptimised[0].options, basis: 'read' },
    },
  ];
}

export const debugBuild: Rule = {
  id: 'debug-build',
  urgency: 1,
  lacks: (evidence) => (evidence.programs?.length ? undefined : lacksCode(evidence)),
  check: (evidence) => [...deviceFindings(evidence), ...openClFindings(evidence)],
};
