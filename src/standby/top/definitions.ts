/** Follows the definitions of a process that is being watched. Each is read once, however long the watch lasts. */

import type { Demangler } from '../../binary/demangle.ts';
import { definitionsIn } from '../../import/ring/ring-folder.ts';
import { isOfEarlierTime } from '../../import/ring/window-spool.ts';
import { factReaders } from '../../import/spool/fact-records.ts';
import { RecordType, Text } from '../../import/spool/records.generated.ts';
import { SpoolContext } from '../../import/spool/spool-context.ts';
import { dispatchTo, type RecordReaders, SpoolFile } from '../../import/spool/spool-file.ts';
import type { ProcessInfo, ProfileFacts } from '../../profile/manifest.ts';
import { RowBatch, type RowSink } from '../../profile/row-batch.ts';

/** What is being watched. Times count from `startNs`. */
export interface Watched {
  /** Each waking of each process has its own. */
  id: number;
  pid: number;
  ring: string;
  startNs: bigint;
  awakeSinceNs: bigint;
}

const NOWHERE: RowSink = { batch: (table) => new RowBatch(table, 1), drain: async () => {} };

export class Definitions {
  readonly file: SpoolFile;
  readonly spool: SpoolContext;
  readonly facts: ProfileFacts;
  private readonly ownReaders: RecordReaders;
  private sink = NOWHERE;

  constructor(
    private readonly watched: Watched,
    demangle: Demangler,
  ) {
    const { pid, ring, startNs } = watched;
    const info: ProcessInfo = { host: '', pid, command: [], ending: { how: 'unknown' }, dropped: 0, threadNames: {} };
    this.file = new SpoolFile(definitionsIn(ring));
    // Like any other trigger, this one tells the analyses that the run's start is missing.
    this.facts = { source: { format: 'hotwarp' }, processes: [info], devices: [], notices: [], trigger: {} };
    const sink: RowSink = { batch: (table) => this.sink.batch(table), drain: () => this.sink.drain() };
    this.spool = new SpoolContext(sink, demangle, 0, info, this.facts.devices, startNs);
    this.ownReaders = {
      ...factReaders(this.spool, this.facts),
      [RecordType.text]: (body) => this.spool.texts.set(body.u32(Text.id), body.tail(Text.SIZE).toString()),
    };
  }

  /** The rows that the spool's readers make meanwhile go to `sink`. At other times they are dropped. */
  async writingTo(sink: RowSink, read: () => Promise<void>): Promise<void> {
    this.sink = sink;
    await read().finally(() => {
      this.sink = NOWHERE;
    });
  }

  /** Reads the texts and facts that are new, and hands the other new records to `readers`. */
  catchUp(readers: RecordReaders = {}): void {
    const read = dispatchTo({ ...readers, ...this.ownReaders });
    this.file.remeasure();
    for (const _ of this.file.scanNew((body) => isOfEarlierTime(body, this.watched) || read(body)));
  }
}
