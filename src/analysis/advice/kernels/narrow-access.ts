import { maxBy, sumOf } from '../../../base/collections.ts';
import { counted } from '../../../base/format.ts';
import { arrayWords } from '../../kernels/access-wording.ts';
import { VECTOR_BYTES } from '../../kernels/addresses/tallies.ts';
import type { ModelledCode } from '../../kernels/model/model-launch.ts';
import type { Traffic } from '../../kernels/model/traffic.ts';
import { type Cycles, savingOf } from '../../kernels/model/workload.ts';
import {
  executedIn,
  heaviest,
  isOverhead,
  isRepeated,
  type KernelRule,
  type Proposal,
  type Subject,
  withCode,
} from './kernel-rule.ts';

/** More items than this a thread seldom gain anything. */
const MOST_ITEMS = 8;
/** A kernel that stores this small a part of what it loads is a reduction, whose other work is for each thread. */
const REDUCING = 1 / 16;

/** By the bytes of an element. */
const VECTOR_TYPES: Record<number, string> = { 1: 'uchar4', 2: 'ushort4', 4: 'float4', 8: 'double2' };

const adjoiningShare = ({ derived }: Traffic): number =>
  derived?.sums.requests ? derived.sums.adjoining / derived.sums.requests : 0;

/** Whether it takes a part of a small struct, whose other parts its neighbours take. Together they waste nothing. */
export function isSplitElement(own: Traffic, { traffic }: ModelledCode): boolean {
  const [first = 0, second = Infinity] = own.derived?.worst?.offsets ?? [];
  return (
    Math.abs(second - first) <= VECTOR_BYTES &&
    traffic.some(
      (other) =>
        other.derived?.array === own.derived?.array && other.action === own.action && adjoiningShare(other) > 0.5,
    )
  );
}

function mergingAdjoined(code: ModelledCode, subject: Subject): Proposal | undefined {
  const parts = code.traffic.filter((own) => own.basis && own.space !== 'local' && adjoiningShare(own) > 0.25);
  const worst = heaviest(parts, subject);
  if (!worst) return undefined;
  // In shared memory one wide request needs two wavefronts where four narrow ones need four.
  const factorOf = (own: Traffic): Cycles => {
    const kept = 1 - adjoiningShare(own);
    const l1 =
      own.space === 'shared' || own.transactions <= own.idealTransactions ? kept + adjoiningShare(own) / 3 : kept;
    return { issue: kept, loadStore: kept, latency: kept, l1, l2: own.action === 'store' ? kept : 1 };
  };
  return {
    change: { factors: new Map(parts.map((own) => [own.at, factorOf(own)])) },
    at: worst.at,
    summary: `A thread of ${subject.name} ${worst.action}s neighbouring parts of ${arrayWords(subject.patternOf(worst))} one by one, ${counted(worst.bytes, 'byte')} at a time.`,
    advice: `${worst.action === 'load' ? 'Load' : 'Store'} them at once: use a vector type such as ${VECTOR_TYPES[worst.bytes]}, or if they are a struct's, give it an __align__ of its size.`,
    evidence: { accessBytes: worst.bytes },
  };
}

function takingMoreItems(code: ModelledCode, subject: Subject): Proposal | undefined {
  const { shape, gpu } = subject.model.workload;
  const global = code.traffic.filter(({ space }) => space === 'global');
  const isStreaming = ({ derived, basis, transactions, idealTransactions, requests }: Traffic): boolean =>
    basis !== undefined &&
    derived?.worst !== undefined &&
    transactions > 0.99 * requests &&
    transactions <= 1.3 * idealTransactions &&
    derived.sums.distinctBytes * 2 > derived.sums.lanes * derived.access.bytes;
  const bytesOf = (some: Traffic[]): number => sumOf(some, ({ bytes, derived }) => bytes * (derived?.sums.lanes ?? 0));
  const streams = global.filter((own) => own.action !== 'atomic' && own.bytes < VECTOR_BYTES && isStreaming(own));
  const loads = streams.filter(({ action }) => action === 'load');
  const worst = maxBy(loads.length > 0 ? loads : streams, ({ transactions }) => transactions);
  if (
    !worst ||
    sumOf(streams, ({ transactions }) => transactions) * 2 < sumOf(global, ({ transactions }) => transactions)
  )
    return undefined;

  const isLooped = isRepeated(code, worst.at);
  const alongside = streams.filter(
    ({ action, at }) => action === worst.action && code.execution.serial[at] * 2 > code.execution.serial[worst.at],
  );
  const bytesInFlight = sumOf(alongside, ({ bytes }) => bytes);
  const spareWaves = isLooped ? code.execution.serial[worst.at] : shape.blocks / (shape.blocksPerSm * gpu.smCount);
  const items = Math.min(MOST_ITEMS, VECTOR_BYTES / worst.bytes, Math.floor(spareWaves));
  if (items < 2 || bytesInFlight > VECTOR_BYTES * (isLooped ? 3 : 0.75)) return undefined;

  const isReduction =
    !isLooped &&
    loads.length > 0 &&
    bytesOf(global.filter(({ action }) => action !== 'load')) <= REDUCING * bytesOf(loads);
  const hasBarriers = executedIn(code).some(
    (at) => isRepeated(code, at) && code.sampled.program.instructions[at].kind === 'barrier',
  );
  if (hasBarriers && !isReduction) return undefined;
  const fewer = 1 / items;
  const streamed = new Set(streams.map(({ at }) => at));
  const isOnceAnItem = (at: number): boolean => code.execution.serial[at] <= 1.5 * code.execution.serial[worst.at];
  const factorOf = (at: number): number | Cycles => {
    // With fewer blocks, the work of the other items lengthens each one's path.
    const longer = isLooped ? 1 : items;
    if (streamed.has(at))
      return { issue: fewer, loadStore: fewer, l1: Math.max(fewer, worst.bytes / 4), latency: longer * fewer };
    if (!isReduction && !(isOverhead(code, at) && isOnceAnItem(at))) return { latency: longer };
    return {
      ...Object.fromEntries(Object.keys(subject.model.workload.demands.get(at) ?? {}).map((name) => [name, fewer])),
      latency: longer * fewer,
    };
  };
  const changed = executedIn(code).filter((at) => !isLooped || isRepeated(code, at));
  const array = arrayWords(subject.patternOf(worst));
  const threadBytes = Math.round(
    sumOf(global, ({ at, action, bytes }) => (action === worst.action ? bytes * code.execution.serial[at] : 0)),
  );
  return {
    change: {
      factors: new Map(changed.map((at) => [at, factorOf(at)])),
      shape: isLooped ? undefined : { blocks: Math.ceil(shape.blocks * fewer) },
    },
    at: worst.at,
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
      (own) => own !== undefined,
    );
    return maxBy(proposals, ({ change }) => savingOf(workload, change, cycles));
  }),
};
