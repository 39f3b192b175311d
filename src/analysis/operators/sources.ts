/** Where a profile says which operator each API call belongs to: in its tables, or else in XLA's NVTX ranges. */
import { sqlText } from '../../profile/sql.ts';
import type { ProfileStore } from '../../profile/store.ts';
import { xlaOperator } from '../../profile/xla-names.ts';

/** Two relations with the columns of the `operators` and `operator_calls` tables. The second may refer to `work`. */
export interface OperatorSource {
  operators: string;
  calls: string;
}

/** XLA opens a range around each instruction that it runs or puts into a graph: "Thunk:#name=…,hlo_op=fusion.3#". */
const THUNKS = `(FROM whole.ranges WHERE starts_with(name, 'Thunk:#') AND kind = 'thread')`;
const THUNK_ID = '(hash(name) >> 11)::BIGINT';
/** The largest models have a tenth as many instructions. */
const MOST_THUNKS = 200_000;

function thunkValues({ process, operator, name }: { process: number; operator: number; name: string }): string[] {
  const stack = /#name=(.*?)(,\w+=|#$)/.exec(name)?.[1] ?? '';
  const description = xlaOperator(/[#,]hlo_op=([^,#]*)/.exec(name)?.[1] ?? '', stack);
  if (!description) return [];
  const texts = [description.name, description.outermost, description.module].map((text) =>
    text === undefined ? 'NULL' : sqlText(text),
  );
  return [`(${Number(process)}, ${Number(operator)}, ${texts.join(', ')}, ${Boolean(description.is_backward)})`];
}

async function thunkSource(store: ProfileStore): Promise<OperatorSource | undefined> {
  const thunks = await store.rowsIfAny<{ process: number; operator: number; name: string }>(
    'ranges',
    `SELECT DISTINCT process, ${THUNK_ID} AS operator, name FROM ${THUNKS} WHERE process IS NOT NULL LIMIT ${MOST_THUNKS}`,
  );
  const values = thunks.flatMap(thunkValues);
  if (values.length === 0) return undefined;
  return {
    operators: `(
      SELECT process, operator, name::TEXT AS name, outermost::TEXT AS outermost, module::TEXT AS module, is_backward,
        NULL::TEXT AS inputs, NULL::TEXT AS module_class, NULL::TEXT AS file, NULL::INT AS line
      FROM (VALUES ${values.join(', ')}) AS thunks(process, operator, name, outermost, module, is_backward))`,
    // Ranges nest only where a loop or a branch holds instructions, so the latest one to have opened is the innermost.
    calls: `(
      WITH launches AS MATERIALIZED (
        SELECT process, thread, correlation, start_ns FROM whole.calls SEMI JOIN (
          SELECT process, unnest([correlation, capture_correlation]) AS correlation FROM work
        ) USING (process, correlation)
      )
      SELECT launches.process, correlation, operator, thunk.start_ns AS invocation
      FROM launches ASOF JOIN (
        SELECT process, thread, start_ns, start_ns + duration_ns AS end_ns, ${THUNK_ID} AS operator FROM ${THUNKS}
        WHERE end_ns >= (SELECT min(start_ns) FROM launches) AND start_ns <= (SELECT max(start_ns) FROM launches)
      ) AS thunk ON launches.process = thunk.process AND launches.thread = thunk.thread AND launches.start_ns >= thunk.start_ns
      WHERE launches.start_ns <= end_ns)`,
  };
}

export async function operatorSource(store: ProfileStore): Promise<OperatorSource | undefined> {
  if (store.rowCount('operator_calls') === 0) return thunkSource(store);
  return { operators: 'whole.operators', calls: 'whole.operator_calls' };
}
