/** Phrases that several screens share. */

import { printable } from '../../base/escaping.ts';
import { baseName, counted, formatCount, formatDuration, formatShare, type Place } from '../../base/format.ts';
import { clip, type Screen } from '../../base/terminal.ts';
import { sizeOf } from '../../gpu/dimensions.ts';
import { causeInWords } from '../attribution/causes.ts';
import { functionText } from '../attribution/stacks.ts';
import type { LineCost } from '../attribution/types.ts';
import type { Report } from '../report/types.ts';
import type { KernelReport } from './types.ts';
import { clippedRowName, rowsOfKernel } from './variant-rows.ts';

/** "line 21" within the file of `from`, else "math.cuh:21". */
export function placeText({ file, line }: Place, from?: Place): string {
  return file === from?.file ? `line ${line}` : `${baseName(file)}:${line}`;
}

export function shapeText({ grid, block, globalSize }: KernelReport): string | undefined {
  if (globalSize)
    return `${counted(sizeOf(globalSize), 'work-item')}${block ? ` in work-groups of ${formatCount(sizeOf(block))}` : ''}`;
  if (!grid || !block) return undefined;
  return `${counted(sizeOf(grid), 'block')} of ${counted(sizeOf(block), 'thread')}`;
}

export function isOpenCl({ devices }: Pick<Report, 'devices'>): boolean {
  return devices.length > 0 && devices.every(({ api }) => api === 'opencl');
}

/** A line's or an instruction's share of its kernel, marked where it is an estimate. */
export function codeShareText({ sharesFromCounts }: KernelReport, share: number): string {
  return `${sharesFromCounts ? '~' : ''}${formatShare(share)}`;
}

/** Why a line costs, where that is felt, and how the kernel gets there. */
export function lineExplanation(line: LineCost): string[] {
  const { cause, confidence, stalls, feltAt, within, function: holder, calledAt } = line;
  const why = cause ? causeInWords(cause, confidence) : stalls[0]?.meaning;
  const parts = why ? [why] : [];
  if (within) parts.push(`inside ${functionText(within)}`);
  if (feltAt) parts.push(`felt at ${placeText(feltAt, line)}`);
  if (holder) parts.push(`in ${functionText(holder)}`);
  if (holder && calledAt) parts.push(`${calledAt.inlined ? 'inlined' : 'called'} at ${placeText(calledAt, line)}`);
  return parts;
}

export function kernelHeading(kernel: KernelReport, screen: Screen): string {
  const row = rowsOfKernel(kernel).find(({ isMain }) => isMain) ?? kernel;
  const { totalNs, share, launches, samples, library } = row;
  const figures: string[] = [];
  if (totalNs !== undefined) figures.push(`${kernel.timing ? '~' : ''}${formatDuration(totalNs)}`);
  if (share !== undefined) figures.push(`${formatShare(share)} of kernel time`);
  figures.push(counted(launches, 'launch', 'launches'));
  if (kernel.sharesFromCounts) figures.push(`estimated from ${kernel.counts ? 'counts' : 'its code'}`);
  else figures.push(samples === undefined ? 'no samples' : counted(samples, 'sample'));
  if (library) figures.push(`from ${printable(library)}`);
  const rest = ` · ${figures.join(' · ')}`;
  // A variant's label may be all that tells two headings apart, so it is the figures that give way.
  const name = clippedRowName(row, Math.max('label' in row && row.label ? 56 : 32, screen.width - rest.length));
  return screen.bold(name) + screen.dim(clip(rest, screen.width - name.length));
}

/** A share in a fixed width, blank for none. */
export function shareCell(share: number | undefined): string {
  return (share ? formatShare(share, 1) : '').padStart(6);
}

export function omittedLines(omitted: number, screen: Screen): string[] {
  return omitted > 0
    ? [screen.dim(`… and ${counted(omitted, 'more kernel')}: choose with --kernels, or add --all.`)]
    : [];
}

/** A PC as nvdisasm prints it. */
export function pcText(pc: number): string {
  return pc.toString(16).padStart(4, '0');
}
