/** What NCCL has told its plug-in of each collective, send and receive. */

import { collectiveNamed, sidesOf } from '../../profile/collectives.ts';
import { Collective, RecordType } from './records.generated.ts';
import type { SpoolContext } from './spool-context.ts';
import type { RecordBody, RecordReaders } from './spool-file.ts';

/** NCCL has no name for its unsigned bytes, so it calls them "Unknown". */
function dataTypeOf(name: string | undefined): { type?: string; bytes: number } {
  if (name === 'Unknown') return { type: 'uint8', bytes: 1 };
  const bits = Number(/^nccl\D+(\d+)/.exec(name ?? '')?.[1]);
  return { type: name?.replace(/^nccl/, '').toLowerCase(), bytes: bits / 8 };
}

export function collectiveReaders(spool: SpoolContext): RecordReaders {
  let isSendNext = true;
  const read = (body: RecordBody): void => {
    let operation = collectiveNamed(spool.text(body, Collective.function) ?? '');
    // The call ncclAlltoAll is told as a send and a receive for each peer in turn, all under its own name.
    if (operation === 'all_to_all') {
      operation = isSendNext ? 'send' : 'recv';
      isSendNext = !isSendNext;
    }
    const { type, bytes } = dataTypeOf(spool.text(body, Collective.dataType));
    const ranks = body.optional(Collective.ranks);
    // NCCL schedules what it only copies as signed bytes.
    const isTypeLost = type === 'int8' && (operation === 'all_gather' || operation === 'broadcast');
    spool.sink.batch('collectives').add({
      process: spool.process,
      correlation: body.u32(Collective.correlation),
      operation,
      ...sidesOf(operation, body.u64(Collective.count) * bytes, ranks),
      data_type: isTypeLost ? undefined : type,
      communicator: body.bigU64(Collective.communicator).toString(16),
      ranks,
      rank: body.optional(Collective.rank),
      peer: body.optional(Collective.peer),
      sequence: body.optional(Collective.sequence),
      algorithm: spool.text(body, Collective.algorithm),
      protocol: spool.text(body, Collective.protocol),
    });
  };
  return { [RecordType.collective]: read };
}
