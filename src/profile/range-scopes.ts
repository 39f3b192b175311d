/** SQL that says which launches belong to an NVTX range. */
import { sqlText } from './sql.ts';

export const WHOLE_PROCESS = -1;
/** PyTorch's `emit_nvtx` appends each call's own numbers and shapes to its operator's name. */
const PLAIN_NAME = `if(contains(name, ' = '), regexp_replace(name, ', (op_id|seq|sizes|input_op_ids) = .*', ''), name)`;

/**
 * Each range with the `scope` of the launches that belong to it: its thread, or the whole process. A start/end
 * range spans threads. So does a push/pop range where only one thread has any, since frameworks launch from helper
 * threads on its behalf, as PyTorch does in the backward pass.
 */
export function scopedRanges(ranges = 'ranges'): string {
  return `(
  SELECT * REPLACE (${PLAIN_NAME} AS name), name AS full_name, start_ns + duration_ns AS end_ns,
    CASE WHEN kind = 'thread' AND process IN (
      SELECT process FROM ${ranges} WHERE kind = 'thread' GROUP BY process HAVING min(thread) < max(thread))
      THEN thread ELSE ${WHOLE_PROCESS} END AS scope
  FROM ${ranges} WHERE kind <> 'mark')`;
}

/** The ranges of a name, which may be written with or without what `emit_nvtx` appends. */
export function rangesNamed(name: string): string {
  return `(FROM ${scopedRanges('whole.ranges')} WHERE ${sqlText(name)} IN (name, full_name))`;
}
