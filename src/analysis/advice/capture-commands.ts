/** Gives a finding on a kernel the `capture` command for a typical launch, so that its advice can be tried. */

import { unique } from '../../base/collections.ts';
import { printableShellWord } from '../../base/escaping.ts';
import { NoticeGroup } from '../../profile/notices.ts';
import type { ProfileStore } from '../../profile/store.ts';
import { isOfTrial } from '../../profile/trial-profiles.ts';
import { lacksHistory } from '../../profile/window.ts';
import { launchStatistics } from '../calls/launches.ts';
import { baseNameOf } from '../kernels/names.ts';
import type { KernelVariant } from '../kernels/types.ts';
import { type NumberedLaunch, typicalLaunches } from '../kernels/typical-launches.ts';
import type { Finding } from './finding.ts';
import { kernelRules, variantMeantBy } from './kernels/findings.ts';
import { type Evidence, isTunedByLibrary, userKernels } from './rule.ts';

const LONGEST_CAPTURE_NAME = 40;

/** The recorded command, if the profile has each launch that it made, so that their numbers hold for another run. */
async function repeatableCommand(store: ProfileStore): Promise<string[] | undefined> {
  const { source, run, trigger, processes, notices } = store.facts;
  const isWhole =
    store.members.length === 1 &&
    !lacksHistory(store.facts) &&
    Object.values(trigger ?? {}).every((condition) => !condition) &&
    processes.every(({ dropped }) => dropped === 0) &&
    !notices.some(({ code }) => NoticeGroup.miscountsLaunches.has(code));
  if (source.format !== 'hotwarp' || !run?.command.length || !isWhole || isOfTrial(store.facts)) return undefined;
  return (await launchStatistics(store)).missing === 0 ? run.command : undefined;
}

/** The variant whose launch would test the finding's advice, if there is such a one. */
function variantToCapture({ rule, kernel: name }: Finding, evidence: Evidence): KernelVariant | undefined {
  if (!kernelRules.some(({ id }) => id === rule)) return undefined;
  const kernel = userKernels(evidence).find((other) => other.name === name);
  if (!kernel || isTunedByLibrary(kernel) || kernel.launchesKernels) return undefined;
  // An autotuner launches for a set time, so the numbers of the launches differ from run to run.
  if (kernel.variants?.some(({ isSuperseded }) => isSuperseded)) return undefined;
  return variantMeantBy(rule, kernel);
}

/** Names each capture after its kernel, and numbers those that would share a name. */
function captureNames(variants: KernelVariant[]): string[] {
  const stems = variants.map(({ name }) => baseNameOf(name).replace(/\W+/g, '_').slice(0, LONGEST_CAPTURE_NAME));
  return stems.map((stem, index) => {
    const earlier = stems.slice(0, index).filter((other) => other === stem).length;
    return `${stem}${earlier > 0 ? `-${earlier + 1}` : ''}.capture`;
  });
}

function commandFor({ filter, number }: NumberedLaunch, output: string, program: string[]): string {
  const launch = number > 1 ? ['--launch', String(number)] : [];
  const words = ['hotwarp', 'capture', '--kernels', filter, ...launch, '-o', output, '--', ...program];
  return words.map(printableShellWord).join(' ');
}

export async function withCaptureCommands(
  findings: Finding[],
  evidence: Evidence,
  store: ProfileStore,
): Promise<Finding[]> {
  const meant = findings.map((finding) => variantToCapture(finding, evidence));
  const variants = unique(meant.flatMap((variant) => variant ?? []));
  const program = variants.length > 0 ? await repeatableCommand(store) : undefined;
  if (!program) return findings;
  const launches = await typicalLaunches(store, variants);
  const outputs = captureNames(variants);
  return findings.map((finding, position) => {
    const index = variants.indexOf(meant[position] as KernelVariant);
    const launch = launches[index];
    return launch ? { ...finding, captureCommand: commandFor(launch, outputs[index], program) } : finding;
  });
}
