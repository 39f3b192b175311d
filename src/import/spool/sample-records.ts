import { getOrCreate } from '../../base/collections.ts';
import { partOf } from '../../binary/byte-source.ts';
import { Pass } from '../../profile/tables.ts';
import type { CodeCollector } from './code-collector.ts';
import { Module, RecordType, SampleBatch, SampleCount } from './records.generated.ts';
import type { SpoolContext } from './spool-context.ts';
import type { RecordBody, RecordReaders, SpoolFile } from './spool-file.ts';

/** CUPTI also lists totals that are not stall reasons. The not-issued count is a part of the plain one. */
const STALL_METRIC = /^smsp__pcsamp_warps_issue_stalled_(.+?)(_not_issued)?$/;

export function moduleIdAt(body: RecordBody, offset: number): string {
  return body.bigU64(offset).toString(16).padStart(16, '0');
}

function readBatch(
  spool: SpoolContext,
  code: CodeCollector,
  metrics: Map<number, RegExpExecArray | null>,
  body: RecordBody,
): void {
  const window = {
    process: spool.process,
    device: spool.device(body.u32(SampleBatch.device)),
    ...spool.interval(body, SampleBatch.startNs),
    period_cycles: 2 ** Math.min(body.u32(SampleBatch.periodLog2), 31),
  };
  spool.sink.batch('sample_batches').add({
    ...window,
    samples: body.u64(SampleBatch.total),
    dropped: body.u64(SampleBatch.dropped),
    outside_kernels: body.u64(SampleBatch.outsideKernels),
  });

  // The collector sorts the counts by module, function and PC, so each instruction's counts lie together.
  // `first`, `next`, `a` and `b` are the byte offsets of counts within the body.
  const agreeIn = (field: number, a: number, b: number): boolean => body.u32(a + field) === body.u32(b + field);
  const isSameFunction = (a: number, b: number): boolean =>
    agreeIn(SampleCount.moduleCrc, a, b) &&
    agreeIn(SampleCount.moduleCrc + 4, a, b) &&
    agreeIn(SampleCount.function, a, b);
  const isSameInstruction = (a: number, b: number): boolean =>
    agreeIn(SampleCount.offset, a, b) && isSameFunction(a, b);
  let module = '';
  let symbol = '';
  const end = body.length - ((body.length - SampleBatch.SIZE) % SampleCount.SIZE);
  for (let first: number = SampleBatch.SIZE, next = first; first < end; first = next) {
    const countsByStall = new Map<string, { samples: number; notIssued: number }>();
    for (; next < end && isSameInstruction(first, next); next += SampleCount.SIZE) {
      const metricId = body.u32(next + SampleCount.stall);
      const metric = getOrCreate(metrics, metricId, () => STALL_METRIC.exec(spool.texts.get(metricId) ?? ''));
      if (!metric) continue;
      const counts = getOrCreate(countsByStall, metric[1], () => ({ samples: 0, notIssued: 0 }));
      const samples = body.u32(next + SampleCount.samples);
      if (metric[2]) counts.notIssued += samples;
      else counts.samples += samples;
    }
    if (first === SampleBatch.SIZE || !isSameFunction(first, first - SampleCount.SIZE)) {
      module = moduleIdAt(body, first + SampleCount.moduleCrc);
      symbol = spool.text(body, first + SampleCount.function) ?? '';
    }
    const pc = body.u32(first + SampleCount.offset);
    const place = code.onSample(module, symbol, pc);
    const batch = spool.sink.batch('samples');
    for (const [stall, { samples, notIssued }] of countsByStall) {
      const { columns } = batch;
      const row = batch.addEmpty();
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
      columns.pass.set(row, Pass.none);
    }
  }
}

export function sampleReaders(spool: SpoolContext, file: SpoolFile, code: CodeCollector): RecordReaders {
  const metrics = new Map<number, RegExpExecArray | null>();
  const readModule = (body: RecordBody): void => {
    const image = partOf(file, body.position + Module.SIZE, body.length - Module.SIZE);
    code.add(moduleIdAt(body, Module.crc), spool.text(body, Module.loadedBy) || undefined, image);
  };
  return {
    [RecordType.module]: readModule,
    [RecordType.sampleBatch]: (body) => readBatch(spool, code, metrics, body),
  };
}
