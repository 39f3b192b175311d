/** All GPU work as CSV, with the columns of `nsys stats --report cuda_gpu_trace`, but sizes in exact bytes. */

import { csvCell } from '../base/escaping.ts';
import { deviceLabel, memoryKindLabel, nameOfWork } from '../import/gpu-work.ts';
import type { ProfileFacts } from '../profile/manifest.ts';
import type { EventSource, WorkEvent } from './events.ts';
import { bytesOf, encoderFor, TextBuffer } from './text-buffer.ts';

const COMMA = bytesOf(',');
const LINE_END = bytesOf('\n');

export async function* traceCsvText(
  { devices, processes }: ProfileFacts,
  source: EventSource,
): AsyncGenerator<Uint8Array> {
  const deviceLabels = devices.map(deviceLabel);
  const columns: Record<string, (work: WorkEvent) => string | number | undefined> = {
    'Start (ns)': (work) => work.start_ns ?? (work.duration_ns === undefined ? 0 : undefined),
    'Duration (ns)': (work) => work.duration_ns ?? 0,
    CorrId: (work) => work.correlation,
    GrdX: (work) => work.grid_x,
    GrdY: (work) => work.grid_y,
    GrdZ: (work) => work.grid_z,
    BlkX: (work) => work.block_x,
    BlkY: (work) => work.block_y,
    BlkZ: (work) => work.block_z,
    'Reg/Trd': (work) => work.registers,
    'StcSMem (B)': (work) => work.static_shared_bytes,
    'DymSMem (B)': (work) => work.dynamic_shared_bytes,
    'Bytes (B)': (work) => work.bytes,
    SrcMemKd: (work) => memoryKindLabel(work.source_memory),
    DstMemKd: (work) => memoryKindLabel(work.target_memory),
    Pid: (work) => processes[work.process ?? -1]?.pid,
    Device: (work) => deviceLabels[work.device ?? -1],
    Ctx: (work) => work.context,
    Strm: (work) => work.stream,
    Name: nameOfWork,
  };
  const cellReaders = Object.values(columns);
  const textCell = encoderFor(csvCell);
  const buffer = new TextBuffer();
  buffer.add(bytesOf(`${Object.keys(columns).join(',')}\n`));
  for await (const batch of source.work()) {
    for (const work of batch) {
      for (let column = 0; column < cellReaders.length; column++) {
        const cell = cellReaders[column](work);
        if (typeof cell === 'string') buffer.add(textCell(cell));
        else if (cell !== undefined) buffer.addNumber(cell);
        buffer.add(column + 1 < cellReaders.length ? COMMA : LINE_END);
      }
    }
    yield buffer.take();
  }
  yield buffer.take();
}
