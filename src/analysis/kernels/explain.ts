/** Explains one program of a kernel: its addresses, its model, what to change, and why each instruction costs. */

import { sumOf } from '../../base/collections.ts';
import { formatShare, listed, type Place } from '../../base/format.ts';
import { sizeOf } from '../../gpu/dimensions.ts';
import { opportunitiesOf, type Weighed } from '../advice/kernels/index.ts';
import type { Subject } from '../advice/kernels/kernel-rule.ts';
import type { Explanation, SampledProgram } from '../attribution/attribute.ts';
import type { Blame } from '../attribution/blame.ts';
import type { SourceLookup } from '../attribution/inferred-callers.ts';
import type { InstructionCost } from '../attribution/types.ts';
import { optimisationOf } from '../build/build-facts.ts';
import { patternsOf } from './access-patterns.ts';
import { type AddressAnalysis, analyseAddresses } from './addresses/analyse-addresses.ts';
import { argumentValuesOf } from './addresses/pointers.ts';
import { MOST_INSTRUCTIONS } from './addresses/slice.ts';
import { diagnose } from './diagnosis.ts';
import type { LaunchArguments } from './launch-queries.ts';
import { type LaunchFacts, type LaunchModel, modelLaunch } from './model/model-launch.ts';
import { hidesTraffic, type Traffic } from './model/traffic.ts';
import { loadOf, predict, timeShares } from './model/workload.ts';
import type { AddressCoverage, KernelModel } from './types.ts';
import { BUSY, idleSmsOf, limiterOf, SHORTEST_USEFUL_NS } from './verdict.ts';

export interface ExplainInputs extends LaunchFacts, Pick<Subject, 'name' | 'build' | 'isTunedByLibrary' | 'isPython'> {
  arguments?: LaunchArguments;
  isClustered: boolean;
  /** Its user cannot change it, so no rule is tried. */
  isLibrarys: boolean;
  definedAt?: Place;
  sourceOf: SourceLookup;
  /** For the address analysis. With none, it does not run. */
  budget: number;
}

export interface Explained extends Explanation {
  launch?: LaunchModel;
  model?: KernelModel;
  coverage?: AddressCoverage;
}

/** The stall that stands for each resource, where the shares of instructions come from the model. */
const STALLS: Record<string, string> = {
  latency: 'wait',
  l1: 'mio_throttle',
  l2: 'long_scoreboard',
  dram: 'long_scoreboard',
  atomics: 'lg_throttle',
};
const LARGEST_BLOCK = 1024;
/** With fewer samples, code that runs often can have none. */
const FEWEST_FOR_BRANCHES = 500;

function addressesOf(sampled: SampledProgram, inputs: ExplainInputs): AddressAnalysis | undefined {
  const { program, counts, samples, frequencies } = sampled;
  const { kernel, isClustered, budget } = inputs;
  if (program.isListed || !kernel.grid || !kernel.block || budget === 0 || optimisationOf(program.module).debug)
    return undefined;
  if (!(sizeOf(kernel.block) >= 1 && sizeOf(kernel.block) <= LARGEST_BLOCK && Math.min(...kernel.grid) >= 1))
    return undefined;
  // Such a library's kernel is long, and has few addresses in its code.
  if (inputs.isLibrarys && hidesTraffic(program)) return undefined;
  const launch = { grid: kernel.grid, block: kernel.block, isClustered, ...argumentValuesOf(inputs.arguments) };
  return analyseAddresses(program, launch, {
    budget,
    frequencies: counts || samples >= FEWEST_FOR_BRANCHES ? frequencies : undefined,
  });
}

function missingOf(
  { stopped, accesses, isGuessed }: AddressAnalysis,
  { program }: SampledProgram,
  inputs: ExplainInputs,
): string | undefined {
  const at = `0x${program.pcOf(stopped?.at ?? 0).toString(16)}`;
  switch (stopped?.reason) {
    case 'unknown-instruction':
      return `hotwarp does not know the instruction at ${at}`;
    case 'irreducible-loop':
      return `the loop at ${at} can be entered in its middle`;
    case 'unknown-callee':
      return `the code that ${at} calls or jumps to is not known`;
    case 'too-long':
      return 'its loops are too long to run, and too irregular to extrapolate';
    case 'too-large':
      return `it has over ${MOST_INSTRUCTIONS.toLocaleString('en')} instructions`;
  }
  if (
    !inputs.arguments &&
    accesses.some(
      ({ space, isExact, sums, hasUnknown }) => space === 'global' && !isExact && (hasUnknown || sums.requests > 0),
    )
  )
    return "the launch's arguments were not recorded";
  if (accesses.some(({ hasUnknown, isShifted }) => hasUnknown || isShifted)) return 'some addresses depend on data';
  const inexact = accesses.filter(({ isExact, sums }) => !isExact && sums.requests > 0);
  if (inexact.length === 0) return undefined;
  return inexact.some((own) => isGuessed?.[own.at]) ? 'some branches depend on data' : 'the counts are extrapolated';
}

function coverageOf(
  analysis: AddressAnalysis,
  sampled: SampledProgram,
  traffic: Traffic[],
  inputs: ExplainInputs,
): AddressCoverage {
  const all = sumOf(traffic, ({ requests }) => requests);
  const touchesNothing = !analysis.stopped && analysis.accesses.every((own) => !own.hasUnknown && !own.sums.requests);
  const shareOf = (isWanted: (own: Traffic) => unknown): number =>
    all > 0 ? sumOf(traffic, (own) => (isWanted(own) ? own.requests : 0)) / all : Number(touchesNothing);
  return {
    exactShare: shareOf(({ derived }) => derived?.isExact),
    knownShare: shareOf(({ derived }) => derived?.worst && !derived.hasUnknown),
    missing: missingOf(analysis, sampled, inputs),
  };
}

/** As samples would give them: the share of the time in which instructions issue, and the rest by what they wait for. */
function modelledBlames(launch: LaunchModel): Blame[] {
  const { workload, cycles, code } = launch;
  const loads = new Set(code?.traffic.flatMap(({ at, space }) => (space === 'shared' ? [] : at)));
  const issuing = limiterOf(launch).needs.issue ?? 0;
  const allIssues = sumOf(workload.demands.values(), ({ issue = 0 }) => issue);
  return [...timeShares(workload)].flatMap(([at, shares]) => {
    const waits = Object.entries(shares).map(([resource, share]): [string, number] => [
      resource === 'latency' && loads.has(at) ? 'long_scoreboard' : (STALLS[resource] ?? 'math_pipe_throttle'),
      share * (1 - issuing),
    ]);
    waits.push(['selected', (issuing * (workload.demands.get(at)?.issue ?? 0)) / allIssues]);
    return waits.flatMap(([stall, share]) =>
      at >= 0 && share > 0 ? [{ at, cause: at, stall, cycles: share * cycles }] : [],
    );
  });
}

function derivedAt({ sums, isExact, accesses }: AddressAnalysis, at: number): InstructionCost['derived'] {
  if (!sums || !isExact[at]) return undefined;
  const derived: InstructionCost['derived'] = { executed: Math.round(sums.executed[at]) };
  for (const { space, sums: own } of accesses.filter((access) => access.at === at && access.isExact))
    derived[space] = {
      transactions: Math.round(own.transactions),
      idealTransactions: Math.round(own.idealTransactions),
    };
  return derived;
}

function headroomOf(
  launch: LaunchModel,
  coverage: AddressCoverage | undefined,
  inputs: ExplainInputs,
): string | undefined {
  const { shares, isFarFromLimits } = limiterOf(launch);
  if (!isFarFromLimits) return undefined;
  const [share, unit] =
    shares.compute > shares.memory ? [shares.compute, shares.computeUnit] : [shares.memory, shares.memoryUnit];
  const idle = idleSmsOf(inputs.kernel, inputs.device)?.text;
  const far = `${inputs.name} is ${share < BUSY / 2 ? 'far from every' : 'not near any'} limit: its busiest resource, ${unit}, is at ${formatShare(share)} of the GPU's peak${idle ? `, with ${idle}` : ''}.`;
  if ((inputs.durationNs ?? Infinity) < 2 * SHORTEST_USEFUL_NS)
    return `${far} A launch is too short for the GPU to get up to speed: give it more work.`;
  const more = [
    launch.basis !== 'counters' && inputs.kernel.api !== 'opencl' && '--deep measures each unit',
    launch.code ? 'hotwarp lines shows where its warps wait' : 'a recording by hotwarp shows where its warps wait',
  ].filter((text) => text !== false);
  const unknown = coverage?.missing && coverage.knownShare < 1 ? ` The model lacks facts: ${coverage.missing}.` : '';
  return `${far}${unknown} To learn more, ${listed(more)}.`;
}

export function explain(sampled: SampledProgram | undefined, inputs: ExplainInputs): Explained {
  const analysis = sampled && addressesOf(sampled, inputs);
  const launch = modelLaunch(inputs, sampled, analysis);
  const isDebug = sampled !== undefined && optimisationOf(sampled.program.module).debug;
  const traffic = launch?.code?.traffic ?? [];
  const patternOf = patternsOf(traffic, (at) => sampled?.placeOf(at), inputs);
  const isJudged = launch && !isDebug && !inputs.isLibrarys && (inputs.durationNs ?? Infinity) >= SHORTEST_USEFUL_NS;
  const weighed: Weighed[] = isJudged
    ? opportunitiesOf({
        ...inputs,
        model: launch,
        prediction: predict(launch.workload),
        patternOf,
        placeOf: (at) => sampled?.placeOf(at),
      })
    : [];
  const coverage = analysis && sampled && coverageOf(analysis, sampled, traffic, inputs);
  const blames = sampled?.blames ?? (launch?.code ? modelledBlames(launch) : undefined) ?? sampled?.scarceBlames ?? [];
  const diagnoses = sampled ? diagnose(sampled, blames, launch, weighed) : [];
  const limits = launch && (launch.basis === 'launch' || launch.unseenTraffic ? undefined : limiterOf(launch));
  const opportunities = weighed.map(({ opportunity }) => opportunity);
  return {
    launch,
    coverage,
    model:
      launch &&
      (limits || opportunities.length > 0
        ? {
            launchNs: inputs.durationNs && Math.round(inputs.durationNs),
            limiter: limits?.limiter ?? 'latency',
            needs: limits?.needs ?? {},
            tail: predict(launch.workload).tail,
            explained: limits ? launch.explained : 0,
            opportunities,
            headroom: limits && !isDebug ? headroomOf(launch, coverage, inputs) : undefined,
          }
        : undefined),
    blames,
    isModelled: sampled?.blames === undefined && launch?.code !== undefined,
    diagnoses: isDebug ? diagnoses.map((own) => ({ ...own, cause: 'debug-build', isSure: true })) : diagnoses,
    accesses:
      analysis && launch
        ? traffic.map((own) => ({
            at: own.at,
            weight: loadOf(own.cycles, launch.workload),
            pattern: () => patternOf(own),
          }))
        : [],
    derivedAt: (at) => analysis && derivedAt(analysis, at),
  };
}
