import type { OverheadKind } from '../../analysis/utilization/overhead.ts';
import type { ProcessInfo } from '../../profile/manifest.ts';
import type { RowSink } from '../../profile/row-batch.ts';
import type { Row } from '../../profile/tables.ts';
import type { RecordReaders, SpoolContext } from './spool-context.ts';
import { type RecordBody, RecordType } from './spool-file.ts';

const STATES = ['user', 'kernel', 'blocked'];
const OPERATIONS = ['read', 'write', 'sync'];
const OVERHEAD_KINDS: OverheadKind[] = ['set-up', 'code', 'measuring', 'saving'];

function readSample(spool: SpoolContext, body: RecordBody): void {
  spool.sink.batch('host_samples').add({
    process: spool.process,
    ...spool.interval(body, 0),
    thread: body.u32(16),
    stack: body.u32(20) || NaN,
    state: STATES[body.u32(24)],
    system_call: spool.text(body, 28),
  });
}

function readAccess(spool: SpoolContext, body: RecordBody): void {
  spool.sink.batch('file_accesses').add({
    process: spool.process,
    ...spool.interval(body, 0),
    bytes: body.u64(16),
    thread: body.u32(24),
    stack: body.u32(28) || NaN,
    operation: OPERATIONS[body.u32(32)],
    calls: body.u32(36),
    path: spool.text(body, 40),
  });
}

function readOverhead(spool: SpoolContext, body: RecordBody): void {
  spool.sink.batch('overheads').add({
    process: spool.process,
    ...spool.interval(body, 0),
    thread: body.u32(16),
    kind: OVERHEAD_KINDS[body.u32(20)],
  });
}

/** Of one process's threads: their samples, file accesses and CPU times, and the time that they spent for us. */
export class HostReader {
  private readonly threads = new Map<number, Row<'threads'> & { user_ns: number; kernel_ns: number }>();

  constructor(
    private readonly sink: RowSink,
    private readonly info: ProcessInfo,
  ) {}

  readers(spool: SpoolContext): RecordReaders {
    return {
      [RecordType.hostSample]: [32, (body) => readSample(spool, body)],
      [RecordType.threadTimes]: [24, (body) => this.readTimes(spool, body)],
      [RecordType.fileAccess]: [48, (body) => readAccess(spool, body)],
      [RecordType.overhead]: [24, (body) => readOverhead(spool, body)],
    };
  }

  finish(): void {
    for (const [thread, row] of this.threads)
      this.sink.batch('threads').add({ ...row, name: this.info.threadNames[thread] ?? row.name });
  }

  /** The times are totals, and the process's two spools may be read in either order. */
  private readTimes(spool: SpoolContext, body: RecordBody): void {
    const [thread, user_ns, kernel_ns] = [body.u32(16), body.u64(0), body.u64(8)];
    const known = this.threads.get(thread);
    if (known && known.user_ns + known.kernel_ns > user_ns + kernel_ns) return;
    this.threads.set(thread, { process: spool.process, thread, user_ns, kernel_ns, name: spool.text(body, 20) });
  }
}
