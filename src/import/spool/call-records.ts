import { errorName } from '../../gpu/api-errors.ts';
import { callKindOf, plainCallName } from '../../profile/api-calls.ts';
import type { CallKind } from '../../profile/tables.ts';
import type { RecordReaders, SpoolContext } from './spool-context.ts';
import { type RecordBody, RecordType } from './spool-file.ts';

const CAPTURED = 1;

export function callReaders(spool: SpoolContext): RecordReaders {
  const functions = new Map<number, { name: string; kind: CallKind }>();
  const describe = (id: number): { name: string; kind: CallKind } => {
    const name = plainCallName(spool.texts.get(id) ?? '(unnamed)');
    const described = { name, kind: callKindOf(name) };
    functions.set(id, described);
    return described;
  };

  const readCall = (body: RecordBody): void => {
    const batch = spool.sink.batch('calls');
    const [columns, row] = [batch.columns, batch.addEmpty()];
    const { name, kind } = functions.get(body.u32(16)) ?? describe(body.u32(16));
    const { start_ns, duration_ns } = spool.interval(body, 0);
    const error = body.u32(28) | 0;
    columns.process.set(row, spool.process);
    columns.start_ns.set(row, start_ns);
    columns.duration_ns.set(row, duration_ns);
    columns.name.set(row, name);
    columns.kind.set(row, kind);
    columns.thread.set(row, body.u32(20));
    columns.correlation.set(row, body.u32(24));
    if (error !== 0) columns.error.set(row, errorName(name, error));
    columns.captured.set(row, body.u32(32) & CAPTURED);
    columns.stack.set(row, body.u32(36) || NaN);
    if (body.u32(36)) columns.stack_weight.set(row, 2 ** (body.u8(33) & 15));
  };
  const readDependency = (body: RecordBody): void =>
    spool.sink.batch('dependencies').add({ process: spool.process, correlation: body.u32(0), awaited: body.u32(4) });
  return { [RecordType.call]: [40, readCall], [RecordType.dependency]: [8, readDependency] };
}
