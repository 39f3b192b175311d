/** What `--deep` measured of single launches. */

import { getOrCreate } from '../../base/collections.ts';
import type { Row } from '../../profile/tables.ts';
import type { CodeCollector } from './code-collector.ts';
import { moduleIdAt } from './sample-records.ts';
import type { RecordReaders, SpoolContext } from './spool-context.ts';
import { type RecordBody, RecordType } from './spool-file.ts';

const COUNTS_BYTES = 16;
const COUNT_BYTES = 16;
const COLUMNS = new Map(
  Object.entries({
    inst_executed: 'executed',
    thread_inst_executed: 'threads',
    thread_inst_executed_pred_on: 'threads_on',
    branch_targets_threads_divergent: 'divergent',
    sectors_mem_global: 'global_sectors',
    sectors_mem_global_ideal: 'ideal_global_sectors',
    sectors_mem_local: 'local_sectors',
    l1tex_pipe_lsu_wavefronts_mem_shared: 'shared_wavefronts',
    l1tex_pipe_lsu_wavefronts_mem_shared_ideal: 'ideal_shared_wavefronts',
  } as const).map(([metric, column]) => [`smsp__sass_${metric}`, column]),
);

function readCounts(spool: SpoolContext, code: CodeCollector, body: RecordBody): void {
  const [module, symbol, correlation] = [moduleIdAt(body, 0), spool.text(body, 8) ?? '', body.u32(12)];
  const rows = new Map<number, Row<'instruction_counts'>>();
  for (let at = COUNTS_BYTES; at + COUNT_BYTES <= body.length; at += COUNT_BYTES) {
    const [column, pc] = [COLUMNS.get(spool.text(body, at) ?? ''), body.u32(at + 4)];
    const row = getOrCreate(rows, pc, () => ({
      process: spool.process,
      correlation,
      module,
      symbol,
      pc,
      ...code.onSample(module, symbol, pc),
    }));
    if (column) row[column] = (row[column] ?? 0) + body.u64(at + 8);
  }
  for (const row of rows.values()) spool.sink.batch('instruction_counts').add(row);
}

export function deepReaders(spool: SpoolContext, code: CodeCollector): RecordReaders {
  return {
    [RecordType.disturbed]: [8, (body) => spool.disturbed.set(body.u32(0), body.u32(4))],
    [RecordType.counts]: [COUNTS_BYTES, (body) => readCounts(spool, code, body)],
    [RecordType.counter]: [
      16,
      (body) =>
        spool.sink
          .batch('counters')
          .add({ process: spool.process, value: body.f64(0), metric: spool.text(body, 8), correlation: body.u32(12) }),
    ],
  };
}
