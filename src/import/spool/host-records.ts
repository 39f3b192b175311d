import type { OverheadKind } from '../../analysis/utilization/overhead.ts';
import type { ProcessInfo } from '../../profile/manifest.ts';
import type { RowSink } from '../../profile/row-batch.ts';
import type { Row } from '../../profile/tables.ts';
import { FileAccess, HostSample, Overhead, RecordType, ThreadTimes } from './records.generated.ts';
import type { SpoolContext } from './spool-context.ts';
import type { RecordBody, RecordReaders } from './spool-file.ts';

const STATES: Record<number, string> = {
  [HostSample.State.user]: 'user',
  [HostSample.State.kernel]: 'kernel',
  [HostSample.State.blocked]: 'blocked',
};
const OPERATIONS: Record<number, string> = {
  [FileAccess.Operation.read]: 'read',
  [FileAccess.Operation.write]: 'write',
  [FileAccess.Operation.sync]: 'sync',
};
const OVERHEAD_KINDS: Record<number, OverheadKind> = {
  [Overhead.Kind.setUp]: 'set-up',
  [Overhead.Kind.code]: 'code',
  [Overhead.Kind.measuring]: 'measuring',
  [Overhead.Kind.saving]: 'saving',
};

function readSample(spool: SpoolContext, body: RecordBody): void {
  spool.sink.batch('host_samples').add({
    process: spool.process,
    ...spool.interval(body, HostSample.startNs),
    thread: body.u32(HostSample.thread),
    stack: body.u32(HostSample.stack) || NaN,
    state: STATES[body.u32(HostSample.state)],
    system_call: spool.text(body, HostSample.systemCall),
  });
}

function readAccess(spool: SpoolContext, body: RecordBody): void {
  spool.sink.batch('file_accesses').add({
    process: spool.process,
    ...spool.interval(body, FileAccess.startNs),
    bytes: body.u64(FileAccess.bytes),
    thread: body.u32(FileAccess.thread),
    stack: body.u32(FileAccess.stack) || NaN,
    operation: OPERATIONS[body.u32(FileAccess.operation)],
    calls: body.u32(FileAccess.calls),
    path: spool.text(body, FileAccess.path),
  });
}

function readOverhead(spool: SpoolContext, body: RecordBody): void {
  spool.sink.batch('overheads').add({
    process: spool.process,
    ...spool.interval(body, Overhead.startNs),
    thread: body.u32(Overhead.thread),
    kind: OVERHEAD_KINDS[body.u32(Overhead.kind)],
  });
}

type ThreadRow = Row<'threads'> & { user_ns: number; kernel_ns: number };

/** What a thread used between two of its totals. One total alone says nothing of a window. */
function timesBetween(first: ThreadRow, last: ThreadRow): Row<'threads'> {
  if (first === last) return { ...last, user_ns: undefined, kernel_ns: undefined };
  const cpuNs = last.user_ns + last.kernel_ns - first.user_ns - first.kernel_ns;
  // User time is counted in ticks, so either part alone can seem to shrink.
  const userNs = Math.min(cpuNs, Math.max(0, last.user_ns - first.user_ns));
  return { ...last, user_ns: userNs, kernel_ns: cpuNs - userNs };
}

/** Reads the samples, file accesses and CPU times of one process's threads, and the collector's overhead in them. */
export class HostReader {
  private readonly threads = new Map<number, { first: ThreadRow; last: ThreadRow }>();

  constructor(
    private readonly sink: RowSink,
    private readonly info: ProcessInfo,
  ) {}

  readers(spool: SpoolContext): RecordReaders {
    return {
      [RecordType.hostSample]: (body) => readSample(spool, body),
      [RecordType.threadTimes]: (body) => this.readTimes(spool, body),
      [RecordType.fileAccess]: (body) => readAccess(spool, body),
      [RecordType.overhead]: (body) => readOverhead(spool, body),
    };
  }

  finish(): void {
    const { window, threadNames } = this.info;
    for (const [thread, { first, last }] of this.threads)
      this.sink
        .batch('threads')
        .add({ ...(window ? timesBetween(first, last) : last), name: threadNames[thread] ?? last.name });
  }

  /** The times are totals, and the process's two spools may be read in either order. */
  private readTimes(spool: SpoolContext, body: RecordBody): void {
    const thread = body.u32(ThreadTimes.thread);
    const user_ns = body.u64(ThreadTimes.userNs);
    const kernel_ns = body.u64(ThreadTimes.kernelNs);
    const previous = this.threads.get(thread);
    if (previous && previous.last.user_ns + previous.last.kernel_ns > user_ns + kernel_ns) return;
    const last = { process: spool.process, thread, user_ns, kernel_ns, name: spool.text(body, ThreadTimes.name) };
    this.threads.set(thread, { first: previous?.first ?? last, last });
  }
}
