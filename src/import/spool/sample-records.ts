import { getOrCreate } from '../../base/collections.ts';
import { partOf } from '../../binary/byte-source.ts';
import type { CodeCollector } from './code-collector.ts';
import type { RecordReaders, SpoolContext } from './spool-context.ts';
import { type RecordBody, RecordType, type SpoolFile } from './spool-file.ts';

const BATCH_BYTES = 48;
const COUNT_BYTES = 24;
const MODULE_BYTES = 16;
/** CUPTI also lists totals that are not stall reasons. The not-issued count is a part of the plain one. */
const STALL_METRIC = /^smsp__pcsamp_warps_issue_stalled_(.+?)(_not_issued)?$/;

export function moduleIdAt(body: RecordBody, offset: number): string {
  return body.big(offset).toString(16).padStart(16, '0');
}

function readBatch(
  spool: SpoolContext,
  code: CodeCollector,
  metrics: Map<number, RegExpExecArray | null>,
  body: RecordBody,
): void {
  const window = {
    process: spool.process,
    device: spool.device(body.u32(40)),
    ...spool.interval(body, 0),
    period_cycles: 2 ** Math.min(body.u32(44), 31),
  };
  spool.sink
    .batch('sample_batches')
    .add({ ...window, samples: body.u64(16), dropped: body.u64(24), outside_kernels: body.u64(32) });

  // A count starts with its module and function, and has its PC at 16. The collector sorts by these, so
  // each instruction's counts lie together.
  const isSameFunction = (a: number, b: number): boolean =>
    body.u32(a) === body.u32(b) && body.u32(a + 4) === body.u32(b + 4) && body.u32(a + 8) === body.u32(b + 8);
  const isSameInstruction = (a: number, b: number): boolean =>
    body.u32(a + 16) === body.u32(b + 16) && isSameFunction(a, b);
  let [module, symbol] = ['', ''];
  const end = body.length - ((body.length - BATCH_BYTES) % COUNT_BYTES);
  for (let first = BATCH_BYTES, next = first; first < end; first = next) {
    const counts = new Map<string, number[]>();
    for (; next < end && isSameInstruction(first, next); next += COUNT_BYTES) {
      const metric = getOrCreate(metrics, body.u32(next + 12), () =>
        STALL_METRIC.exec(spool.text(body, next + 12) ?? ''),
      );
      if (metric) getOrCreate(counts, metric[1], () => [0, 0])[metric[2] ? 1 : 0] += body.u32(next + 20);
    }
    if (first === BATCH_BYTES || !isSameFunction(first, first - COUNT_BYTES))
      [module, symbol] = [moduleIdAt(body, first), spool.text(body, first + 8) ?? ''];
    const pc = body.u32(first + 16);
    const place = code.onSample(module, symbol, pc);
    const batch = spool.sink.batch('samples');
    for (const [stall, [samples, notIssued]] of counts) {
      const [columns, row] = [batch.columns, batch.addEmpty()];
      columns.process.set(row, window.process);
      columns.device.set(row, window.device);
      columns.start_ns.set(row, window.start_ns);
      columns.duration_ns.set(row, window.duration_ns);
      columns.period_cycles.set(row, window.period_cycles);
      columns.module.set(row, module);
      columns.symbol.set(row, symbol);
      columns.pc.set(row, pc);
      columns.file.set(row, place?.file);
      columns.line.set(row, place?.line ?? NaN);
      columns.stall.set(row, stall);
      columns.samples.set(row, samples);
      columns.not_issued.set(row, notIssued);
      columns.pass.set(row, 0);
    }
  }
}

export function sampleReaders(spool: SpoolContext, file: SpoolFile, code: CodeCollector): RecordReaders {
  const metrics = new Map<number, RegExpExecArray | null>();
  const readModule = (body: RecordBody): void => {
    const image = partOf(file, body.position + MODULE_BYTES, body.length - MODULE_BYTES);
    code.add(moduleIdAt(body, 0), spool.text(body, 8) || undefined, image);
  };
  return {
    [RecordType.module]: [MODULE_BYTES, readModule],
    [RecordType.sampleBatch]: [BATCH_BYTES, (body) => readBatch(spool, code, metrics, body)],
  };
}
