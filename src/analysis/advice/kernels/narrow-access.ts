import { maxBy, sumOf } from '../../../base/collections.ts';
import { counted } from '../../../base/format.ts';
import type { InstructionIndex } from '../../attribution/program.ts';
import { arrayWords } from '../../kernels/access-wording.ts';
import { VECTOR_BYTES } from '../../kernels/addresses/access-tallies.ts';
import type { ModelledCode } from '../../kernels/model/model-launch.ts';
import type { Traffic } from '../../kernels/model/traffic.ts';
import { type Cycles, savingOf } from '../../kernels/model/workload.ts';
import {
  everyDemand,
  executedIn,
  heaviest,
  isOverhead,
  isRepeated,
  type KernelRule,
  type KernelSubject,
  type Proposal,
  withCode,
} from './kernel-rule.ts';

/** More items than this for each thread seldom gain anything. */
const MOST_ITEMS = 8;
/** A kernel that stores this small a part of what it loads is a reduction, whose other work is for each thread. */
const REDUCING = 1 / 16;

/** The vector type to suggest, by the bytes of an element. */
const VECTOR_TYPES: Record<number, string> = { 1: 'uchar4', 2: 'ushort4', 4: 'float4', 8: 'double2' };

const adjoiningShare = ({ derived }: Traffic): number =>
  derived?.sums.requests ? derived.sums.adjoining / derived.sums.requests : 0;

/**
 * Whether an access takes one part of a small struct, whose other parts its neighbours take. Together they waste
 * nothing.
 */
export function isSplitElement(access: Traffic, { traffic }: ModelledCode): boolean {
  const [first = 0, second = Infinity] = access.derived?.worst?.offsets ?? [];
  return (
    Math.abs(second - first) <= VECTOR_BYTES &&
    traffic.some(
      (other) =>
        other.derived?.array === access.derived?.array && other.action === access.action && adjoiningShare(other) > 0.5,
    )
  );
}

/** Proposes one wide access in place of several narrow ones to adjoining bytes. */
function mergingAdjoined(code: ModelledCode, subject: KernelSubject): Proposal | undefined {
  const parts = code.traffic.filter(
    (access) => access.basis && access.space !== 'local' && adjoiningShare(access) > 0.25,
  );
  const worst = heaviest(parts, subject);
  if (!worst) return undefined;
  // In shared memory one wide request needs two wavefronts where four narrow ones need four.
  const factorOf = (access: Traffic): Cycles => {
    const kept = 1 - adjoiningShare(access);
    const l1 =
      access.space === 'shared' || access.transactions <= access.idealTransactions
        ? kept + adjoiningShare(access) / 3
        : kept;
    return { issue: kept, loadStore: kept, latency: kept, l1, l2: access.action === 'store' ? kept : 1 };
  };
  return {
    change: { factors: new Map(parts.map((access) => [access.instruction, factorOf(access)])) },
    instruction: worst.instruction,
    summary: `A thread of ${subject.name} ${worst.action}s neighbouring parts of ${arrayWords(subject.patternOf(worst))} one by one, ${counted(worst.bytes, 'byte')} at a time.`,
    advice: `${worst.action === 'load' ? 'Load' : 'Store'} them at once: use a vector type such as ${VECTOR_TYPES[worst.bytes]}, or if they are a struct's, give it an __align__ of its size.`,
    evidence: { accessBytes: worst.bytes },
  };
}

/** Proposes that each thread of a streaming kernel take several elements, so that more bytes are in flight. */
function takingMoreItems(code: ModelledCode, subject: KernelSubject): Proposal | undefined {
  const { shape, gpu } = subject.model.workload;
  const global = code.traffic.filter(({ space }) => space === 'global');
  const isStreaming = ({ derived, basis, transactions, idealTransactions, requests }: Traffic): boolean =>
    basis !== undefined &&
    derived?.worst !== undefined &&
    transactions > 0.99 * requests &&
    transactions <= 1.3 * idealTransactions &&
    derived.sums.distinctBytes * 2 > derived.sums.lanes * derived.access.bytes;
  const bytesOf = (accesses: Traffic[]): number =>
    sumOf(accesses, ({ bytes, derived }) => bytes * (derived?.sums.lanes ?? 0));
  const streams = global.filter(
    (access) => access.action !== 'atomic' && access.bytes < VECTOR_BYTES && isStreaming(access),
  );
  const loads = streams.filter(({ action }) => action === 'load');
  const worst = maxBy(loads.length > 0 ? loads : streams, ({ transactions }) => transactions);
  if (
    !worst ||
    sumOf(streams, ({ transactions }) => transactions) * 2 < sumOf(global, ({ transactions }) => transactions)
  )
    return undefined;

  const isLooped = isRepeated(code, worst.instruction);
  const alongside = streams.filter(
    ({ action, instruction }) =>
      action === worst.action &&
      code.execution.criticalRuns[instruction] * 2 > code.execution.criticalRuns[worst.instruction],
  );
  const bytesInFlight = sumOf(alongside, ({ bytes }) => bytes);
  const spareWaves = isLooped
    ? code.execution.criticalRuns[worst.instruction]
    : shape.blocks / (shape.blocksPerSm * gpu.smCount);
  const items = Math.min(MOST_ITEMS, VECTOR_BYTES / worst.bytes, Math.floor(spareWaves));
  if (items < 2 || bytesInFlight > VECTOR_BYTES * (isLooped ? 3 : 0.75)) return undefined;

  const isReduction =
    !isLooped &&
    loads.length > 0 &&
    bytesOf(global.filter(({ action }) => action !== 'load')) <= REDUCING * bytesOf(loads);
  const hasBarriers = executedIn(code).some(
    (instruction) => isRepeated(code, instruction) && code.sampled.program.instructions[instruction].kind === 'barrier',
  );
  if (hasBarriers && !isReduction) return undefined;
  const fewer = 1 / items;
  const streamed = new Set(streams.map(({ instruction }) => instruction));
  const isOnceAnItem = (instruction: InstructionIndex): boolean =>
    code.execution.criticalRuns[instruction] <= 1.5 * code.execution.criticalRuns[worst.instruction];
  const factorOf = (instruction: InstructionIndex): number | Cycles => {
    // With fewer blocks, the work of the other items lengthens each one's path.
    const longer = isLooped ? 1 : items;
    if (streamed.has(instruction))
      return { issue: fewer, loadStore: fewer, l1: Math.max(fewer, worst.bytes / 4), latency: longer * fewer };
    if (!isReduction && !(isOverhead(code, instruction) && isOnceAnItem(instruction))) return { latency: longer };
    return { ...everyDemand(subject.model.workload, instruction, fewer), latency: longer * fewer };
  };
  const changed = executedIn(code).filter((instruction) => !isLooped || isRepeated(code, instruction));
  const array = arrayWords(subject.patternOf(worst));
  const threadBytes = Math.round(
    sumOf(global, ({ instruction, action, bytes }) =>
      action === worst.action ? bytes * code.execution.criticalRuns[instruction] : 0,
    ),
  );
  return {
    change: {
      factors: new Map(changed.map((instruction) => [instruction, factorOf(instruction)])),
      shape: isLooped ? undefined : { blocks: Math.ceil(shape.blocks * fewer) },
    },
    instruction: worst.instruction,
    culprits: streamed,
    summary: isLooped
      ? `A thread of ${subject.name} ${worst.action}s only ${counted(worst.bytes, 'byte')} of ${array} at a time, too few to keep memory busy.`
      : `A thread of ${subject.name} ${worst.action}s only ${counted(threadBytes, 'byte')} in all, too few to keep memory busy or to pay for starting its block.`,
    advice: `Give each thread ${items} or more elements at a time, best as one vector such as ${VECTOR_TYPES[worst.bytes]}${isLooped ? '' : ', and launch fewer blocks'}.`,
    evidence: { accessBytes: worst.bytes, items },
  };
}

export const narrowAccess: KernelRule = {
  id: 'narrow-access',
  cause: 'narrow-access',
  needs: 'addresses',
  propose: withCode((code, subject) => {
    const { workload, cycles } = subject.model;
    const proposals = [mergingAdjoined(code, subject), takingMoreItems(code, subject)].filter(
      (proposal) => proposal !== undefined,
    );
    return maxBy(proposals, ({ change }) => savingOf(workload, change, cycles));
  }),
};
