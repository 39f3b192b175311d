/** CUPTI's numbers, which spools and NVIDIA's databases share. */
export const MEMCPY_KINDS = ['unknown', 'HtoD', 'DtoH', 'HtoA', 'AtoH', 'AtoA', 'AtoD', 'DtoA', 'DtoD', 'HtoH', 'PtoP'];
export const MEMORY_KINDS = [
  undefined,
  'pageable',
  'pinned',
  'device',
  'array',
  'managed',
  'device static',
  'managed static',
];
export const SYNCHRONIZATION_KINDS = [undefined, 'event', 'stream waits for event', 'stream', 'device'];
const UNIFIED_KINDS = [
  undefined,
  'HtoD',
  'DtoH',
  'CPU fault',
  'GPU fault',
  'thrashing',
  'throttling',
  'remote map',
  'DtoD',
];

/**
 * Decodes a unified-memory counter. Its value is a number of faults or bytes, but for a CPU fault it is the address.
 */
export function unifiedMemoryEvent(code: number, value: number): { kind?: string; bytes?: number; faults?: number } {
  const kind = UNIFIED_KINDS[code];
  if (kind === 'CPU fault') return { kind, faults: 1 };
  if (kind === 'GPU fault') return { kind, faults: value };
  return { kind, bytes: value };
}
