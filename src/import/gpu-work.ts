/** The names that NVIDIA's tools give to memcpys, memsets and unified memory events. */

import type { DeviceInfo } from '../gpu/device.ts';
import type { Row } from '../profile/tables.ts';
import type { Trace } from './trace.ts';

export type WorkKind = { table: 'kernels' | 'fills' } | { table: 'copies' | 'unified_memory'; kind: string };

/** U+FFFD is what a no-break space or a dash becomes in a file that a spreadsheet saved in a Windows code page. */
const SPELLED_DIRECTION = /(host|device|array|peer)[\s\p{Pd}\ufffd]+to[\s\p{Pd}\ufffd]+(host|device|array|peer)/iu;
const BRACKETED = /^\[(CUDA|Unified[\s\ufffd]+Memory)[\s\ufffd].*\]$/i;

/** "HtoD" from "HtoD", "H2D" or "Host-to-Device". */
export function directionIn(name: string): string {
  const [, from, to] = /([HDAP])(?:to|2)([HDAP])/.exec(name) ?? SPELLED_DIRECTION.exec(name) ?? [];
  if (from) return `${from[0].toUpperCase()}to${to[0].toUpperCase()}`;
  return /\b(map|unmap|migrate)\b/.exec(name)?.[1] ?? 'unknown';
}

export function memoryKindIn(text = ''): string | undefined {
  return /^(pageable|pinned|device|array|managed)/i.exec(text)?.[1].toLowerCase();
}

function unifiedMemoryKindIn(name: string): string {
  const faulting = /([CG]PU)\W+page\W+fault/i.exec(name)?.[1];
  if (faulting) return `${faulting.toUpperCase()} fault`;
  if (/thrash/i.test(name)) return 'thrashing';
  if (/throttl/i.test(name)) return 'throttling';
  return /remote/i.test(name) ? 'remote map' : directionIn(name);
}

/** For nvprof's and Nsight Systems' names, where all but kernels are in square brackets. */
export function workNamed(name: string): WorkKind {
  const family = BRACKETED.exec(name)?.[1];
  if (!family) return { table: 'kernels' };
  if (/memset/i.test(name)) return { table: 'fills' };
  if (family.toUpperCase() === 'CUDA') return { table: 'copies', kind: directionIn(name) };
  return { table: 'unified_memory', kind: unifiedMemoryKindIn(name) };
}

/** Adds a row of a GPU trace to the table that its name calls for. */
export function addWork(trace: Trace, name: string, row: Row<'kernels'> & Row<'copies'> & Row<'unified_memory'>): void {
  const work = workNamed(name);
  if (work.table === 'kernels') trace.kernel(name, row);
  else trace.add(work.table, 'kind' in work ? { ...row, kind: work.kind } : row);
}

/** Adds a row of a summary. */
export function addTotal(trace: Trace, name: string, row: Row<'totals'>): void {
  const work = workNamed(name);
  if (work.table === 'kernels') trace.add('totals', { ...row, of: 'kernels', name: trace.demangle(name) });
  else if ('kind' in work) trace.add('totals', { ...row, of: work.table, name: work.kind });
  else trace.add('totals', { ...row, of: 'copies', name: 'fill' });
}

const UNIFIED_NAMES: Record<string, string> = {
  'CPU fault': 'CPU page faults',
  'GPU fault': 'GPU page faults',
  thrashing: 'page thrash',
  throttling: 'page throttle',
  'remote map': 'remote map',
};

/** The inverse of `workNamed`. */
export function nameOfWork({ of, name = '', kind = '' }: { of: string; name?: string; kind?: string }): string {
  if (of === 'unified_memory') return `[Unified Memory ${UNIFIED_NAMES[kind] ?? `Memcpy ${kind}`}]`;
  if (of === 'kernels') return name;
  return of === 'fills' ? '[CUDA memset]' : `[CUDA memcpy ${kind}]`;
}

export function deviceLabel(device: DeviceInfo | undefined): string | undefined {
  return device ? `${device.name} (${device.ordinal})` : undefined;
}

export function memoryKindLabel(kind: string | undefined): string | undefined {
  return kind ? kind[0].toUpperCase() + kind.slice(1).replace(' static', '') : kind;
}
