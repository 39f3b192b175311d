/** SQL that many queries share. */
import { WORK_TABLES } from './tables.ts';

export const GPU_WORK = `(
  SELECT process, device, correlation, start_ns, start_ns + duration_ns AS end_ns FROM (
    ${WORK_TABLES.map((table) => `SELECT process, device, correlation, start_ns, duration_ns FROM ${table}`).join(' UNION ALL ')}
  ) WHERE start_ns IS NOT NULL AND duration_ns IS NOT NULL)`;

/** Gives each interval `covered_ns`: how far all that started before it in its group reach. */
export function withRunningEnd(intervals: string, group: string): string {
  return `(
    SELECT *, max(end_ns) OVER (
      PARTITION BY ${group} ORDER BY start_ns ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS covered_ns
    FROM ${intervals})`;
}

/** The length of the union of intervals that have been through `withRunningEnd`. */
export const UNION_NS = 'sum(greatest(0, end_ns - greatest(start_ns, covered_ns)))';

export function sqlText(text: string): string {
  return `'${text.replaceAll("'", "''").replaceAll('\0', '')}'`;
}

/** A number from a derived table is anyone's to write, like all else in a profile, and must not become SQL. */
export function sqlNumber(value: number | undefined): string {
  return Number.isFinite(value) ? String(value) : 'NULL';
}
