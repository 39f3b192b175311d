/**
 * Says which kernel faulted. The error does not, since it reaches whichever call comes next. Of the launches that were in
 * flight, one with a failed assert must call out of its code, and one with a bad address may show it in its arguments.
 */

import { maxBy, unique } from '../../base/collections.ts';
import { formatBytes, listed } from '../../base/format.ts';
import type { SampledProgram } from '../attribution/attribute.ts';
import type { KernelFault, SuspectLaunch } from '../calls/faults.ts';
import { siteText } from '../host/sites.ts';
import { analyseAddresses } from '../kernels/addresses/analyse-addresses.ts';
import { argumentValuesOf } from '../kernels/addresses/pointers.ts';
import { type Draft, placeOf, type Rule } from './rule.ts';

export interface FaultEvidence extends KernelFault {
  shortNameOf(kernel: string): string;
  programOf(kernel: string): SampledProgram | undefined;
}

interface Overrun {
  launch: SuspectLaunch;
  /** From the nearer end of the allocation. */
  bytes: number;
  text: string;
  place: Pick<Draft, 'file' | 'line'>;
}

const BUDGET = 200_000;
/** The GPU maps memory in pages of this size, so an access that strays less far may well succeed. */
const PAGE_BYTES = 2 ** 21;

function overrunsOf(launch: SuspectLaunch, { programOf, allocations }: FaultEvidence): Overrun[] {
  const sampled = launch.arguments && programOf(launch.name);
  if (!sampled || sampled.program.isListed) return [];
  const values = argumentValuesOf(launch.arguments);
  const words = values.arguments;
  const { accesses } = analyseAddresses(sampled.program, { ...launch, ...values }, { budget: BUDGET });
  const holderOf = (byte: number): KernelFault['allocations'][number] | undefined =>
    allocations.find(({ address, bytes }) => byte >= address && byte < address + bytes);
  return accesses.flatMap(({ at, access, space, array, span, isPatternExact }) => {
    const pointer = ((words.get(array) ?? 0) >>> 0) + (words.get(array + 4) ?? 0) * 2 ** 32;
    if (space !== 'global' || !isPatternExact || !span) return [];
    const home = holderOf(pointer) ?? holderOf(span[0]);
    if (!home) return [];
    const [before, past] = [home.address - span[0], span[1] - home.address - home.bytes];
    const bytes = Math.max(before, past);
    const where = `${formatBytes(bytes)} ${past > before ? 'past the end' : 'before the start'}`;
    const text = `it ${access.action === 'load' ? 'reads' : 'writes'} as far as ${where} of an allocation of ${formatBytes(home.bytes)}`;
    return bytes > 0 ? [{ launch, bytes, text, place: placeOf(sampled.placeOf(at)) }] : [];
  });
}

/** A failed assert calls into the driver. */
function mayAssert(sampled: SampledProgram | undefined): boolean {
  if (!sampled) return true;
  const { instructions, calls } = sampled.program;
  return instructions.some(({ kind }, at) => kind === 'call' && !calls.some((call) => call.at === at));
}

function draftOf(fault: FaultEvidence): Draft {
  const { call, error, shortNameOf, programOf } = fault;
  const isAssert = /assert/i.test(error);
  const asserting = fault.suspects.filter(({ name }) => isAssert && mayAssert(programOf(name)));
  const suspects = asserting.length > 0 ? asserting : fault.suspects;
  const overruns = /IllegalAddress|ILLEGAL_ADDRESS/.test(error)
    ? suspects.flatMap((own) => overrunsOf(own, fault))
    : [];
  const overrun = overruns.find(({ bytes }) => bytes >= PAGE_BYTES) ?? maxBy(overruns, ({ bytes }) => bytes);
  const described = (launch: SuspectLaunch): string =>
    `${shortNameOf(launch.name)}${launch.function ? `, launched from ${siteText(launch)},` : ''}`;
  const what = isAssert ? 'failed an assert' : 'faulted';
  const returned = `${call} returned ${error}, and no GPU work ran after it`;
  const names = unique(suspects.map(({ name }) => name));
  const findLine = isAssert ? "The assert's own message names its line." : 'compute-sanitizer finds the line.';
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
    return { kernel: names[0], summary: `${kernel} ${what}.`, advice: `${returned}. ${findLine}`, evidence };
  }
  const withSite = (launch: SuspectLaunch): string =>
    shortNameOf(launch.name) + (launch.function ? ` from ${siteText(launch)}` : '');
  const among = listed(unique(suspects.toReversed().map(withSite)));
  return {
    summary: `A kernel ${what}.${among ? ` Those in flight, latest first: ${among}.` : ''}`,
    advice: `${returned}. With CUDA_LAUNCH_BLOCKING=1 the launch itself fails, and ${findLine[0].toLowerCase()}${findLine.slice(1)}`,
    evidence,
  };
}

export const kernelFault: Rule = { id: 'kernel-fault', check: ({ fault }) => (fault ? [draftOf(fault)] : []) };
