/** What `--deep` measured of single launches. */

import { getOrCreate } from '../../base/collections.ts';
import type { Row } from '../../profile/tables.ts';
import type { CodeCollector } from './code-collector.ts';
import { HardwareCounter, RecordType, SassMetrics, SassMetricValue, SerialisedLaunch } from './records.generated.ts';
import { moduleIdAt } from './sample-records.ts';
import type { SpoolContext } from './spool-context.ts';
import type { RecordBody, RecordReaders } from './spool-file.ts';

/** The column of `instruction_counts` for each SASS metric. */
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

function readSassMetrics(spool: SpoolContext, code: CodeCollector, body: RecordBody): void {
  const module = moduleIdAt(body, SassMetrics.moduleCrc);
  const symbol = spool.text(body, SassMetrics.function) ?? '';
  const correlation = body.u32(SassMetrics.correlation);
  const rows = new Map<number, Row<'instruction_counts'>>();
  for (let item: number = SassMetrics.SIZE; item + SassMetricValue.SIZE <= body.length; item += SassMetricValue.SIZE) {
    const column = COLUMNS.get(spool.text(body, item + SassMetricValue.metric) ?? '');
    const pc = body.u32(item + SassMetricValue.offset);
    const row = getOrCreate(rows, pc, () => ({
      process: spool.process,
      correlation,
      module,
      symbol,
      pc,
      ...code.onSample(module, symbol, pc),
    }));
    if (column) row[column] = (row[column] ?? 0) + body.u64(item + SassMetricValue.value);
  }
  for (const row of rows.values()) spool.sink.batch('instruction_counts').add(row);
}

function readHardwareCounter(spool: SpoolContext, body: RecordBody): void {
  spool.sink.batch('counters').add({
    process: spool.process,
    value: body.f64(HardwareCounter.value),
    metric: spool.text(body, HardwareCounter.metric),
    correlation: body.u32(HardwareCounter.correlation),
  });
}

export function deepReaders(spool: SpoolContext, code: CodeCollector): RecordReaders {
  return {
    [RecordType.serialisedLaunch]: (body) =>
      spool.serialisedPasses.set(body.u32(SerialisedLaunch.correlation), body.u32(SerialisedLaunch.pass)),
    [RecordType.sassMetrics]: (body) => readSassMetrics(spool, code, body),
    [RecordType.hardwareCounter]: (body) => readHardwareCounter(spool, body),
  };
}
