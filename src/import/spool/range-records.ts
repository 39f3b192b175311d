import { getOrCreate } from '../../base/collections.ts';
import type { Row } from '../../profile/tables.ts';
import { RangeEdge, RecordType } from './records.generated.ts';
import type { SpoolContext } from './spool-context.ts';
import type { RecordBody, RecordReaders } from './spool-file.ts';

type OpenRange = Row<'ranges'> & { start_ns: number };

const { Edge } = RangeEdge;

/** Pairs the edges of NVTX ranges. Each thread has a stack for each domain; start/end ranges go by their ids. */
export class RangeReader {
  private readonly stacks = new Map<string, OpenRange[]>();
  private readonly started = new Map<number, OpenRange>();
  readonly readers: RecordReaders = { [RecordType.rangeEdge]: (body) => this.read(body) };

  /** Ranges that began before this were carried into a window, or over a gap in it. */
  private cutNs: number;

  constructor(private readonly spool: SpoolContext) {
    this.cutNs = spool.windowStartNs;
  }

  finish(): void {
    for (const range of this.takeOpen()) this.close(range, this.spool.lastNs, true);
  }

  /** Ends all open ranges where a window ends or has a gap. */
  closeAll(endNs: number): void {
    for (const range of this.takeOpen())
      if (range.start_ns <= endNs) this.close({ ...range, partial: true }, endNs, true);
  }

  cutAt(timeNs: number): void {
    this.cutNs = timeNs;
  }

  private takeOpen(): OpenRange[] {
    const open = [...[...this.stacks.values()].flat(), ...this.started.values()];
    this.stacks.clear();
    this.started.clear();
    return open;
  }

  private read(body: RecordBody): void {
    const { spool } = this;
    const timeNs = spool.time(body, RangeEdge.timeNs);
    const id = body.u64(RangeEdge.id);
    const edge = body.u32(RangeEdge.edge);
    const thread = body.u32(RangeEdge.thread);
    const domain = spool.text(body, RangeEdge.domain);
    const range = {
      process: spool.process,
      thread,
      start_ns: Math.max(timeNs, this.cutNs),
      partial: timeNs < this.cutNs,
      name: spool.text(body, RangeEdge.name) ?? '',
      domain,
    };
    const stack = (): OpenRange[] => getOrCreate(this.stacks, `${thread}:${domain}`, () => []);
    if (edge === Edge.push) stack().push({ ...range, kind: 'thread', depth: stack().length });
    else if (edge === Edge.pop) this.close(stack().pop(), timeNs);
    else if (edge === Edge.start) this.started.set(id, { ...range, kind: 'process' });
    else if (edge === Edge.mark) this.close({ ...range, kind: 'mark' }, timeNs);
    else if (edge === Edge.end) {
      this.close(this.started.get(id), timeNs);
      this.started.delete(id);
    }
  }

  private close(range: OpenRange | undefined, endNs: number, unfinished = false): void {
    if (range && !(endNs < this.cutNs))
      this.spool.sink.batch('ranges').add({ ...range, duration_ns: endNs - range.start_ns, unfinished });
  }
}
