/** How the tools name and number what is not a kernel. */

import type { DeviceInfo } from '../gpu/device.ts';
import type { Row } from '../profile/tables.ts';
import type { Trace } from './trace.ts';

const SIDES: Record<string, string> = { host: 'H', device: 'D', array: 'A', peer: 'P' };

export type WorkKind = { table: 'kernels' | 'fills' } | { table: 'copies' | 'unified_memory'; kind: string };

/** "HtoD" from "HtoD", "H2D" or "Host-to-Device". */
export function directionIn(name: string): string {
  const [, from, to] =
    /([HDAP])(?:to|2)([HDAP])/.exec(name) ??
    /(host|device|array|peer)[- ]to[- ](host|device|array|peer)/i.exec(name) ??
    [];
  return from
    ? `${SIDES[from.toLowerCase()] ?? from}to${SIDES[to.toLowerCase()] ?? to}`
    : (/\b(map|unmap|migrate)\b/.exec(name)?.[1] ?? 'unknown');
}

export function memoryKindIn(text = ''): string | undefined {
  return /^(pageable|pinned|device|array|managed)/i.exec(text)?.[1].toLowerCase();
}

/** For nvprof's and Nsight Systems' names, where all but kernels are in square brackets. */
export function workNamed(name: string): WorkKind {
  if (!/^\[(CUDA|Unified Memory) .*\]$/i.test(name)) return { table: 'kernels' };
  if (/memset/i.test(name)) return { table: 'fills' };
  if (!name.startsWith('[Unified')) return { table: 'copies', kind: directionIn(name) };
  const fault = /([CG]PU) page fault/i.exec(name)?.[1].toUpperCase();
  const kind = fault
    ? `${fault} fault`
    : /thrash/i.test(name)
      ? 'thrashing'
      : /throttl/i.test(name)
        ? 'throttling'
        : /remote/i.test(name)
          ? 'remote map'
          : directionIn(name);
  return { table: 'unified_memory', kind };
}

/** A row of a GPU trace, whichever table it belongs in. */
export function addWork(trace: Trace, name: string, row: Row<'kernels'> & Row<'copies'> & Row<'unified_memory'>): void {
  const work = workNamed(name);
  if (work.table === 'kernels') trace.kernel(name, row);
  else trace.add(work.table, 'kind' in work ? { ...row, kind: work.kind } : row);
}

/** A row of a summary. */
export function addTotal(trace: Trace, name: string, row: Row<'totals'>): void {
  const work = workNamed(name);
  const described = work.table === 'kernels' ? trace.demangle(name) : 'kind' in work ? work.kind : 'fill';
  trace.add('totals', { ...row, of: work.table === 'fills' ? 'copies' : work.table, name: described });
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
  return of === 'kernels' ? name : of === 'fills' ? '[CUDA memset]' : `[CUDA memcpy ${kind}]`;
}

export function deviceLabel(device: DeviceInfo | undefined): string | undefined {
  return device && `${device.name} (${device.ordinal})`;
}

export function memoryKindLabel(kind: string | undefined): string | undefined {
  return kind && kind[0].toUpperCase() + kind.slice(1).replace(' static', '');
}
