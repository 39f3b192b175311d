import { getOrCreate } from '../../base/collections.ts';
import type { Row } from '../../profile/tables.ts';
import type { RecordReaders, SpoolContext } from './spool-context.ts';
import { type RecordBody, RecordType } from './spool-file.ts';

type OpenRange = Row<'ranges'> & { start_ns: number };

const Edge = { push: 0, pop: 1, start: 2, end: 3, mark: 4 } as const;

/** Pairs the edges of NVTX ranges. Each thread has a stack for each domain; start/end ranges go by their ids. */
export class RangeReader {
  private readonly stacks = new Map<string, OpenRange[]>();
  private readonly started = new Map<number, OpenRange>();
  readonly readers: RecordReaders = { [RecordType.rangeEdge]: [32, (body) => this.read(body)] };

  constructor(private readonly spool: SpoolContext) {}

  finish(): void {
    for (const range of [...[...this.stacks.values()].flat(), ...this.started.values()])
      this.close(range, this.spool.lastNs, true);
  }

  private read(body: RecordBody): void {
    const { spool } = this;
    const [timeNs, id, edge, thread] = [spool.time(body, 0), body.u64(8), body.u32(16), body.u32(20)];
    const domain = spool.text(body, 28);
    const range = { process: spool.process, thread, start_ns: timeNs, name: spool.text(body, 24) ?? '', domain };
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
    if (range) this.spool.sink.batch('ranges').add({ ...range, duration_ns: endNs - range.start_ns, unfinished });
  }
}
