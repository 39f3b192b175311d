/** What a rule about a kernel is: a change to the inputs of its performance model, with the words for it. */

import { maxBy, sumOf } from '../../../base/collections.ts';
import type { Place } from '../../../base/format.ts';
import type { KernelBuild } from '../../../gpu/code/build.ts';
import { isCollectiveLibrary } from '../../../profile/source-origin.ts';
import type { Cause } from '../../attribution/causes.ts';
import type { InstructionIndex } from '../../attribution/program.ts';
import type { AccessPattern } from '../../attribution/types.ts';
import type { LaunchFacts, LaunchModel, ModelledCode } from '../../kernels/model/model-launch.ts';
import type { Traffic } from '../../kernels/model/traffic.ts';
import {
  type Cycles,
  type DemandKind,
  type LaunchShape,
  loadOf,
  type ModelChange,
  type Prediction,
  type Workload,
} from '../../kernels/model/workload.ts';
import type { KernelReport, Opportunity } from '../../kernels/types.ts';
import type { Evidence, FindingDraft } from '../rule.ts';

export interface KernelSubject extends LaunchFacts {
  /** The kernel's short name. */
  name: string;
  model: LaunchModel;
  prediction: Prediction;
  build?: KernelBuild;
  /** A template such as CUB's is built with the program, but the library chooses its block size and registers. */
  isTunedByLibrary: boolean;
  isTriton: boolean;
  patternOf(traffic: Traffic): AccessPattern;
  placeOf(instruction: InstructionIndex): Place | undefined;
}

export interface Proposal extends Pick<Opportunity, 'summary' | 'advice' | 'evidence'> {
  change: ModelChange;
  /** The instruction to point at. By default it is the one that the change relieves most. */
  instruction?: InstructionIndex;
  /** The instructions that have the issue, where the change relieves others too. */
  culprits?: ReadonlySet<InstructionIndex>;
  /** Whether the issue is inferred from time that nothing else explains, and not seen in the code. */
  isGuess?: boolean;
}

export interface KernelRule {
  id: string;
  /** The cause that is given to the lines which the change relieves. */
  cause?: Cause;
  /** Whether the rule says little more than the limiter does. It then yields to any rule that explains as much. */
  isGeneral?: boolean;
  /** The least that a model must rest on for the rule to be decided. */
  needs: 'launch' | 'samples' | 'addresses';
  propose(subject: KernelSubject): Proposal | undefined;
  /** What can be said from the build alone, of kernels that have no model. */
  inspect?(kernels: KernelReport[]): FindingDraft | undefined;
  /** Whether the run as a whole makes the rule's changes pointless, whatever they would save a launch by itself. */
  isMoot?(evidence: Evidence): boolean;
}

/** Wraps the `propose` of a rule that looks at instructions, so that it runs only where the code is known. */
export function withCode(
  propose: (code: ModelledCode, subject: KernelSubject) => Proposal | undefined,
): KernelRule['propose'] {
  return (subject) => subject.model.code && propose(subject.model.code, subject);
}

export function executedIn({ execution }: ModelledCode): InstructionIndex[] {
  return [...execution.executed.keys()].filter((instruction) => execution.executed[instruction] > 0);
}

export function scaling(instructions: Iterable<InstructionIndex>, factor: number | Cycles): ModelChange {
  return { factors: new Map([...instructions].map((instruction) => [instruction, factor])) };
}

/** The same factor for each of an instruction's demands, to which a rule then makes exceptions. */
export function everyDemand({ demands }: Workload, instruction: InstructionIndex, factor: number): Cycles {
  return Object.fromEntries(Object.keys(demands.get(instruction) ?? {}).map((resource) => [resource, factor]));
}

/** The share of the launch's issued instructions that some of them make up. */
export function issueShareOf(
  instructions: Iterable<InstructionIndex>,
  code: ModelledCode,
  { workload }: LaunchModel,
): number {
  const issuesOf = (instruction: InstructionIndex): number => workload.demands.get(instruction)?.issue ?? 0;
  return sumOf(instructions, issuesOf) / sumOf(executedIn(code), issuesOf);
}

/** Among how many warps of a block an instruction's executions are shared. */
export function busyWarpsAt(
  { execution }: ModelledCode,
  { blocks }: LaunchShape,
  instruction: InstructionIndex,
): number {
  return execution.executed[instruction] / blocks / execution.criticalRuns[instruction];
}

/** Gives some accesses other demands. A warp also waits for the wavefronts that it no longer needs. */
export function replacingDemands(
  traffic: Traffic[],
  after: (access: Traffic) => Cycles,
  { traffic: all }: ModelledCode,
): ModelChange {
  const factors = new Map<InstructionIndex, Cycles>();
  for (const access of traffic) {
    const sharing = all.filter(({ instruction }) => instruction === access.instruction);
    const factor: Cycles = { ...factors.get(access.instruction) };
    for (const [name, cycles] of Object.entries(after(access)) as [DemandKind, number][]) {
      const before = sumOf(sharing, (other) => other.cycles[name] ?? 0);
      if (before > 0) factor[name] = (factor[name] ?? 1) - Math.max(0, (access.cycles[name] ?? 0) - cycles) / before;
    }
    const spared = (2 * (access.cycles.l1 ?? 0) * (1 - (factor.l1 ?? 1))) / access.requests;
    if (access.latency > spared) factor.latency = 1 - spared / access.latency;
    factors.set(access.instruction, factor);
  }
  return { factors };
}

/** The access that weighs most in the launch. */
export function heaviest(traffic: Traffic[], { model }: KernelSubject): Traffic | undefined {
  return maxBy(traffic, ({ cycles }) => loadOf(cycles, model.workload));
}

/** The access that an ideal pattern would relieve most. */
export function mostWasteful(traffic: Traffic[], { model: { workload } }: KernelSubject): Traffic | undefined {
  return maxBy(
    traffic,
    ({ cycles, ifIdeal }) => loadOf(cycles, workload) - loadOf({ ...cycles, ...ifIdeal }, workload),
  );
}

/** An access's transactions beside their ideal number, for a request and for the launch. */
export function transactionEvidence(
  { basis, transactions, idealTransactions }: Traffic,
  { transactionsPerRequest, idealPerRequest }: AccessPattern,
): Proposal['evidence'] {
  return {
    transactionsPerRequest,
    idealPerRequest,
    ...(basis ? { transactions: Math.round(transactions), idealTransactions: Math.round(idealTransactions) } : {}),
  };
}

/** The cycles of a block's critical path that an instruction takes. */
export function waitingAt({ workload }: LaunchModel, instruction: InstructionIndex): number {
  const { latency = 0, unexplained = 0 } = workload.demands.get(instruction) ?? {};
  return latency + unexplained;
}

/** Whether an instruction only computes addresses, or controls a loop or a branch. */
export function isOverhead({ sampled, analysis, indexing }: ModelledCode, instruction: InstructionIndex): boolean {
  const { kind, mnemonic } = sampled.program.instructions[instruction];
  if (kind === 'branch' || /^(BSSY|BSYNC|NOP|WARPSYNC|YIELD)$/.test(mnemonic)) return true;
  const operation = analysis?.slice?.operations[instruction];
  const isComputed = operation?.compute !== undefined || operation?.indexedConstant !== undefined;
  return isComputed && !analysis?.computesOnData?.[instruction] && indexing()?.[instruction] === 1;
}

export function isInCollective({ sampled }: ModelledCode, instruction: InstructionIndex): boolean {
  return sampled.stacks.of(instruction).frames.some(({ place }) => place && isCollectiveLibrary(place.file));
}

/** The PTX that an instruction came from, where the build has line information. */
export function ptxOf({ sampled: { program } }: ModelledCode, instruction: InstructionIndex): string | undefined {
  const { code, first } = program.sectionOf(instruction);
  return code.isPtx ? program.instructions[instruction].mnemonic : code.ptxText[code.ptxLineOf[instruction - first]];
}

/** Whether the warp that takes longest runs an instruction several times. */
export function isRepeated({ execution }: ModelledCode, instruction: InstructionIndex): boolean {
  return execution.criticalRuns[instruction] > 1.5;
}

export function blockWords({ kernel, device }: KernelSubject): { block: string; sm: string; thread: string } {
  return kernel.api === 'opencl'
    ? { block: 'work-group', sm: 'compute unit', thread: 'work-item' }
    : { block: 'block', sm: device?.isAmd ? 'compute unit' : 'SM', thread: 'thread' };
}
