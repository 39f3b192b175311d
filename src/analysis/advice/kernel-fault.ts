/**
 * Says which kernel faulted. The error does not, since it reaches whichever call comes next. Of the launches that were
 * in flight, one with a failed assert must call out of its code, and one with a bad address may show it in its
 * arguments.
 */

import { maxBy, unique } from '../../base/collections.ts';
import { formatBytes, listed } from '../../base/format.ts';
import type { SampledProgram } from '../attribution/attribute.ts';
import type { KernelFault, SuspectLaunch } from '../calls/faults.ts';
import { siteText } from '../host/sites.ts';
import { analyseAddresses } from '../kernels/addresses/analyse-addresses.ts';
import { argumentValuesOf } from '../kernels/addresses/pointers.ts';
import { type FindingDraft, placeOf, type Rule } from './rule.ts';

export interface FaultEvidence extends KernelFault {
  shortNameOf(kernel: string): string;
  programOf(kernel: string): SampledProgram | undefined;
}

interface Overrun {
  launch: SuspectLaunch;
  /** How far the access strays from the nearer end of the allocation. */
  bytes: number;
  text: string;
  place: Pick<FindingDraft, 'file' | 'line'>;
}

const BUDGET = 200_000;
/** The GPU maps memory in pages of this size, so an access that strays less far may well succeed. */
const PAGE_BYTES = 2 ** 21;

/** How to find the line, as a sentence and as the end of one. */
const FIND_LINE = {
  assert: { sentence: "The assert's own message names its line.", clause: "the assert's own message names its line." },
  fault: { sentence: 'compute-sanitizer finds the line.', clause: 'compute-sanitizer finds the line.' },
};

function overrunsOf(launch: SuspectLaunch, { programOf, allocations }: FaultEvidence): Overrun[] {
  const sampled = launch.arguments && programOf(launch.name);
  if (!sampled || sampled.program.isTextOnly) return [];
  const values = argumentValuesOf(launch.arguments);
  const words = values.arguments;
  const { accesses } = analyseAddresses(sampled.program, { ...launch, ...values }, { budget: BUDGET });
  const holderOf = (byte: number): KernelFault['allocations'][number] | undefined =>
    allocations.find(({ address, bytes }) => byte >= address && byte < address + bytes);
  return accesses.flatMap(({ instruction, access, space, array, span, isPatternExact }) => {
    const pointer = ((words.get(array) ?? 0) >>> 0) + (words.get(array + 4) ?? 0) * 2 ** 32;
    if (space !== 'global' || !isPatternExact || !span) return [];
    const allocation = holderOf(pointer) ?? holderOf(span[0]);
    if (!allocation) return [];
    const before = allocation.address - span[0];
    const past = span[1] - allocation.address - allocation.bytes;
    const bytes = Math.max(before, past);
    const where = `${formatBytes(bytes)} ${past > before ? 'past the end' : 'before the start'}`;
    const text = `it ${access.action === 'load' ? 'reads' : 'writes'} as far as ${where} of an allocation of ${formatBytes(allocation.bytes)}`;
    return bytes > 0 ? [{ launch, bytes, text, place: placeOf(sampled.placeOf(instruction)) }] : [];
  });
}

/** A failed assert calls into the driver. */
function mayAssert(sampled: SampledProgram | undefined): boolean {
  if (!sampled) return true;
  const { instructions, calls } = sampled.program;
  return instructions.some(
    ({ kind }, instruction) => kind === 'call' && !calls.some((call) => call.instruction === instruction),
  );
}

function draftOf(fault: FaultEvidence): FindingDraft {
  const { call, error, shortNameOf, programOf } = fault;
  const isAssert = /assert/i.test(error);
  const asserting = fault.suspects.filter(({ name }) => isAssert && mayAssert(programOf(name)));
  const suspects = asserting.length > 0 ? asserting : fault.suspects;
  const overruns = /IllegalAddress|ILLEGAL_ADDRESS/.test(error)
    ? suspects.flatMap((suspect) => overrunsOf(suspect, fault))
    : [];
  const overrun = overruns.find(({ bytes }) => bytes >= PAGE_BYTES) ?? maxBy(overruns, ({ bytes }) => bytes);
  const described = (launch: SuspectLaunch): string =>
    `${shortNameOf(launch.name)}${launch.function ? `, launched from ${siteText(launch)},` : ''}`;
  const what = isAssert ? 'failed an assert' : 'faulted';
  const returned = `${call} returned ${error}, and no GPU work ran after it`;
  const names = unique(suspects.map(({ name }) => name));
  const tip = isAssert ? FIND_LINE.assert : FIND_LINE.fault;
  const evidence = { error, call };
  if (overrun) {
    const isSure = overrun.bytes >= PAGE_BYTES || names.length === 1;
    return {
      kernel: overrun.launch.name,
      ...overrun.place,
      summary: `${described(overrun.launch)} ${isSure ? '' : 'probably '}faulted: ${overrun.text}.`,
      advice: `${returned}. Check the index and the launch's sizes.`,
      confidence: isSure ? 'high' : 'low',
      evidence,
    };
  }
  if (names.length === 1) {
    const places = unique(suspects.map(described));
    const kernel = places.length === 1 ? places[0] : shortNameOf(names[0]);
    return { kernel: names[0], summary: `${kernel} ${what}.`, advice: `${returned}. ${tip.sentence}`, evidence };
  }
  const withSite = (launch: SuspectLaunch): string =>
    shortNameOf(launch.name) + (launch.function ? ` from ${siteText(launch)}` : '');
  const among = listed(unique(suspects.toReversed().map(withSite)));
  return {
    summary: `A kernel ${what}.${among ? ` Those in flight, latest first: ${among}.` : ''}`,
    advice: `${returned}. With CUDA_LAUNCH_BLOCKING=1 the launch itself fails, and ${tip.clause}`,
    evidence,
  };
}

export const kernelFault: Rule = {
  id: 'kernel-fault',
  urgency: 2,
  check: ({ fault }) => (fault ? [draftOf(fault)] : []),
};
