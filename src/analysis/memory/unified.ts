/** Page faults and migrations of unified memory. */
import { derivedTable } from '../../profile/derived/table.ts';
import type { ProfileStore } from '../../profile/store.ts';
import { copyKindText } from './transfers.ts';

export interface UnifiedMemoryTotal {
  /** "HtoD", "DtoH", "DtoD", "CPU fault", "GPU fault" or "thrashing". */
  kind: string;
  count: number;
  bytes?: number;
  faults?: number;
  totalNs?: number;
}

/** The unified-memory events of one kind on one device. */
export interface MigrationSizes {
  device?: number;
  kind: string;
  count: number;
  bytes?: number;
  minBytes?: number;
  maxBytes?: number;
  totalNs?: number;
}

/** Managed memory that went back to the host at least three times. */
export interface Thrashing {
  bytes: number;
  migratedBytes: number;
  timeNs: number;
}

const PAGE_BYTES = 65536;

export const thrashingOf = derivedTable<Thrashing | undefined>('thrashing', async (store) => {
  const [found] = await store.rowsIfAny<Partial<Thrashing>>(
    'unified_memory',
    `WITH pages AS (
      SELECT sum(bytes) AS moved, count(DISTINCT address) AS parts, count(*) AS moves FROM unified_memory
      WHERE kind = 'DtoH' GROUP BY process, address // ${PAGE_BYTES} HAVING moves >= 3 * parts
    ), moved AS (SELECT sum(moved * parts / moves) AS once, sum(moved) AS again FROM pages)
    SELECT once AS bytes, 2 * again AS migratedBytes,
      (SELECT sum(duration_ns) FILTER (kind IN ('GPU fault', 'DtoH')) / sum(bytes) FILTER (kind LIKE '_to_') FROM unified_memory) * 2 * (again - once) AS timeNs
    FROM moved`,
  );
  return found?.bytes ? { timeNs: 0, migratedBytes: 0, ...found, bytes: found.bytes } : undefined;
});

/** A migration's kind is a direction, such as "HtoD". The others are page faults and thrashing. */
export function isMigration({ kind }: Pick<UnifiedMemoryTotal, 'kind'>): boolean {
  return /^.to.$/.test(kind);
}

export function unifiedKindText({ kind }: UnifiedMemoryTotal): string {
  return isMigration({ kind }) ? copyKindText({ kind, count: 0 }) : kind;
}

export function migrationSizes(store: ProfileStore): Promise<MigrationSizes[]> {
  return store.rowsIfAny(
    'unified_memory',
    `SELECT device, kind, count(*) AS count, sum(bytes) AS bytes, min(bytes) AS minBytes, max(bytes) AS maxBytes, sum(duration_ns) AS totalNs
    FROM unified_memory GROUP BY ALL`,
  );
}
