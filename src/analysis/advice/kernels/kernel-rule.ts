/** What a rule about a kernel is: a change to the inputs of its performance model, with the words for it. */

import { maxBy } from '../../../base/collections.ts';
import type { Place } from '../../../base/format.ts';
import type { KernelBuild } from '../../../gpu/code/build.ts';
import { isCollectiveLibrary } from '../../../profile/source-origin.ts';
import type { Cause } from '../../attribution/causes.ts';
import type { AccessPattern } from '../../attribution/types.ts';
import type { LaunchFacts, LaunchModel, ModelledCode } from '../../kernels/model/model-launch.ts';
import type { Traffic } from '../../kernels/model/traffic.ts';
import { type Change, type Cycles, type Demanded, loadOf, type Prediction } from '../../kernels/model/workload.ts';
import type { KernelReport, Opportunity } from '../../kernels/types.ts';
import type { Draft } from '../rule.ts';

export interface Subject extends LaunchFacts {
  /** The kernel's short name. */
  name: string;
  model: LaunchModel;
  prediction: Prediction;
  build?: KernelBuild;
  /** A template such as CUB's is built with the program, but the library chooses its block size and registers. */
  isTunedByLibrary: boolean;
  /** It is written in Triton, Numba or the like. */
  isPython: boolean;
  patternOf(traffic: Traffic): AccessPattern;
  placeOf(at: number): Place | undefined;
}

export interface Proposal extends Pick<Opportunity, 'summary' | 'advice' | 'evidence'> {
  change: Change;
  /** The instruction to point at. By default it is the one that the change relieves most. */
  at?: number;
  /** The instructions that are at fault, where the change relieves others too. */
  culprits?: ReadonlySet<number>;
  isGuess?: boolean;
}

export interface KernelRule {
  id: string;
  /** What the lines that it changes are said to suffer from. */
  cause?: Cause;
  /** It says little more than the limiter does, so it yields to any rule that explains as much. */
  isGeneral?: boolean;
  /** The least that a model must rest on for the rule to be decided. */
  needs: 'launch' | 'samples' | 'addresses';
  propose(subject: Subject): Proposal | undefined | false;
  /** What can be said from the build alone, of kernels that have no model. */
  inspect?(kernels: KernelReport[]): Draft | undefined | false;
}

/** For the rules that look at instructions. */
export function withCode(
  propose: (code: ModelledCode, subject: Subject) => Proposal | undefined | false,
): KernelRule['propose'] {
  return (subject) => subject.model.code && propose(subject.model.code, subject);
}

export function executedIn({ execution }: ModelledCode): number[] {
  return [...execution.executed.keys()].filter((at) => execution.executed[at] > 0);
}

export function scaling(instructions: Iterable<number>, factor: number | Cycles): Change {
  return { factors: new Map([...instructions].map((at) => [at, factor])) };
}

/** Gives some accesses other demands. A warp also waits for the wavefronts that it no longer needs. */
export function replacing(traffic: Traffic[], after: (own: Traffic) => Cycles, { traffic: all }: ModelledCode): Change {
  const factors = new Map<number, Cycles>();
  for (const own of traffic) {
    const sharing = all.filter(({ at }) => at === own.at);
    const factor: Cycles = { ...factors.get(own.at) };
    for (const [name, cycles] of Object.entries(after(own)) as [Demanded, number][]) {
      const before = sharing.reduce((sum, other) => sum + (other.cycles[name] ?? 0), 0);
      if (before > 0) factor[name] = (factor[name] ?? 1) - Math.max(0, (own.cycles[name] ?? 0) - cycles) / before;
    }
    const spared = (2 * (own.cycles.l1 ?? 0) * (1 - (factor.l1 ?? 1))) / own.requests;
    if (own.latency > spared) factor.latency = 1 - spared / own.latency;
    factors.set(own.at, factor);
  }
  return { factors };
}

/** The access that weighs most in the launch. */
export function heaviest(traffic: Traffic[], { model }: Subject): Traffic | undefined {
  return maxBy(traffic, ({ cycles }) => loadOf(cycles, model.workload));
}

/** The access that an ideal pattern would relieve most. */
export function mostWasteful(traffic: Traffic[], { model: { workload } }: Subject): Traffic | undefined {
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
    ...(basis && { transactions: Math.round(transactions), idealTransactions: Math.round(idealTransactions) }),
  };
}

/** The cycles of a block's critical path that an instruction takes. */
export function waitingAt({ workload }: LaunchModel, at: number): number {
  const { latency = 0, unexplained = 0 } = workload.demands.get(at) ?? {};
  return latency + unexplained;
}

/** Whether an instruction only computes addresses, or controls a loop or a branch. */
export function isOverhead({ sampled, analysis, indexing }: ModelledCode, at: number): boolean {
  const { kind, mnemonic } = sampled.program.instructions[at];
  if (kind === 'branch' || /^(BSSY|BSYNC|NOP|WARPSYNC|YIELD)$/.test(mnemonic)) return true;
  const operation = analysis?.slice?.operations[at];
  const isComputed = operation?.compute !== undefined || operation?.indexedConstant !== undefined;
  return isComputed && !analysis?.computesOnData?.[at] && indexing()?.[at] === 1;
}

export function isInCollective({ sampled }: ModelledCode, at: number): boolean {
  return sampled.stacks.of(at).frames.some(({ place }) => place && isCollectiveLibrary(place.file));
}

/** The PTX that an instruction came from, where the build has line information. */
export function ptxOf({ sampled: { program } }: ModelledCode, at: number): string | undefined {
  const { code, first } = program.sectionOf(at);
  return code.isPtx ? program.instructions[at].mnemonic : code.ptxText[code.ptxLineOf[at - first]];
}

/** The instructions that the warp which takes longest runs several times. */
export function isRepeated({ execution }: ModelledCode, at: number): boolean {
  return execution.serial[at] > 1.5;
}

export function blockWords({ kernel, device }: Subject): { block: string; sm: string; thread: string } {
  return kernel.api === 'opencl'
    ? { block: 'work-group', sm: 'compute unit', thread: 'work-item' }
    : { block: 'block', sm: device?.isAmd ? 'compute unit' : 'SM', thread: 'thread' };
}
