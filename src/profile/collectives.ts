/** The words and sizes of the `collectives` table. */

import type { Row } from './tables.ts';

/** Each library spells them in its own way, as in `AllGather`, `_allgather_base` and `all_gather_into_tensor`. */
const OPERATIONS: [operation: string, spelling: RegExp][] = [
  ['all_reduce', /all_?reduce/i],
  ['all_gather', /all_?gather/i],
  ['reduce_scatter', /reduce_?scatter/i],
  ['all_to_all', /all_?(to|2)_?all|a2a/i],
  ['send_recv', /send_?recv/i],
  ['broadcast', /broadcast/i],
  ['barrier', /barrier/i],
  ['reduce', /reduce/i],
  ['gather', /gather/i],
  ['scatter', /scatter/i],
  ['send', /send/i],
  ['recv', /recv/i],
];

export function collectiveNamed(name: string): string | undefined {
  return OPERATIONS.find(([, spelling]) => spelling.test(name))?.[0];
}

/** The sizes of a rank's buffers. `bytes` is as NCCL's calls count: for an all-gather or reduce-scatter, one rank's part. */
export function sidesOf(
  operation: string | undefined,
  bytes: number,
  ranks: number,
): Pick<Row<'collectives'>, 'input_bytes' | 'output_bytes'> {
  switch (operation) {
    case 'all_gather':
      return { input_bytes: bytes, output_bytes: bytes * ranks };
    case 'reduce_scatter':
      return { input_bytes: bytes * ranks, output_bytes: bytes };
    case 'send':
      return { input_bytes: bytes };
    case 'recv':
      return { output_bytes: bytes };
    case 'all_reduce':
    case 'broadcast':
    case 'reduce':
      return { input_bytes: bytes, output_bytes: bytes };
    default:
      return {};
  }
}
