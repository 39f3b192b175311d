import { formatDuration, listed } from '../../base/format.ts';
import { type Image, runsOn, targetOf } from '../../binary/fat-binary.ts';
import type { Finding } from './finding.ts';
import { type Rule, userKernels } from './rule.ts';

const NO_IMAGE = /NoKernelImage|NO_BINARY_FOR_GPU|UnsupportedPtx|UNSUPPORTED_PTX/;

const adviceFor = (target: string): string => `Compile with -arch=${target}, or add a -gencode for it.`;

export const noCodeForGpu: Rule = {
  id: 'no-code-for-gpu',
  check(evidence) {
    const { jit = [], failures = [], devices } = evidence;
    const gpu = devices.find(({ computeMajor }) => computeMajor);
    const target = gpu ? `sm_${gpu.computeMajor}${gpu.computeMinor ?? 0}` : 'native';
    const advice = adviceFor(target);
    const failure = failures.find(({ error }) => NO_IMAGE.test(error));
    if (failure)
      return [
        {
          summary: 'The program has no code that this GPU can run.',
          advice,
          evidence: { error: failure.error, basis: 'read' },
        },
      ];
    const timeOf = (wanted: string): number => jit.find(({ kind }) => kind === wanted)?.timeNs ?? 0;
    const compilingNs = timeOf('compile');
    const loadingNs = timeOf('cache load');
    // Frameworks that generate their kernels as they run have no build to fix.
    const kernels = userKernels(evidence);
    const files = kernels.flatMap(({ definedAt, launchedFrom }) => (definedAt ?? launchedFrom?.[0])?.file ?? []);
    const isGenerated = files.length > 0 ? files.every((file) => file.endsWith('.py')) : kernels.length === 0;
    if (compilingNs + loadingNs === 0 || isGenerated) return [];
    const paid =
      compilingNs > 0
        ? `spent ${formatDuration(compilingNs)} compiling PTX`
        : 'used PTX that it had compiled and cached before';
    return [
      {
        summary: `Some code was not built for this GPU, so the driver ${paid}. PTX for an older GPU also leaves newer instructions unused.`,
        advice,
        savingNs: compilingNs + loadingNs,
        evidence: { compilingNs, loadingNs, basis: 'read' },
      },
    ];
  },
};

/** The finding of `noCodeForGpu` for a binary, and a GPU that the user names. */
export function missingCodeFinding(
  kernels: { name: string; shortName: string; images: Image[] }[],
  gpu: number | undefined,
): Finding[] {
  const usable = (images: Image[]): Image[] => images.filter((image) => gpu === undefined || runsOn(image, gpu));
  const lacking = kernels.filter(({ images }) => usable(images).every(({ kind }) => kind === 'ptx'));
  if (lacking.length === 0) return [];
  const stranded = lacking.filter(({ images }) => usable(images).length === 0);
  const worst = stranded.length > 0 ? stranded : lacking;
  const target = gpu === undefined ? 'native' : `sm_${gpu}`;
  const outcome = stranded.length > 0 ? 'Launches will fail.' : 'The driver will compile PTX at start-up.';
  return [
    {
      rule: noCodeForGpu.id,
      summary: `There is no machine code${gpu === undefined ? '' : ` for ${target}`} in ${listed(worst.map(({ shortName }) => shortName))}. ${outcome}`,
      advice: adviceFor(target),
      kernel: worst[0].name,
      evidence: { kernels: worst.length, architectures: worst[0].images.map(targetOf).join(' '), basis: 'read' },
    },
  ];
}
