import { errorName } from '../../gpu/api-errors.ts';
import { callKindOf, plainCallName } from '../../profile/api-calls.ts';
import type { CallKind } from '../../profile/tables.ts';
import { Call, Dependency, RecordType } from './records.generated.ts';
import type { SpoolContext } from './spool-context.ts';
import type { RecordBody, RecordReaders } from './spool-file.ts';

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
    const { columns } = batch;
    const row = batch.addEmpty();
    const nameId = body.u32(Call.name);
    const { name, kind } = functions.get(nameId) ?? describe(nameId);
    const { start_ns, duration_ns } = spool.interval(body, Call.startNs);
    const error = body.i32(Call.error);
    const flags = body.u32(Call.flags);
    const stack = body.u32(Call.stack);
    columns.process.set(row, spool.process);
    columns.start_ns.set(row, start_ns);
    columns.duration_ns.set(row, duration_ns);
    columns.name.set(row, name);
    columns.kind.set(row, kind);
    columns.thread.set(row, body.u32(Call.thread));
    columns.correlation.set(row, body.u32(Call.correlation));
    if (error !== 0) columns.error.set(row, errorName(name, error));
    columns.captured.set(row, flags & Call.Flags.captured);
    columns.stack.set(row, stack || NaN);
    if (stack) columns.stack_weight.set(row, 2 ** ((flags >> Call.Flags.stackWeightShift) & 15));
  };
  const readDependency = (body: RecordBody): void =>
    spool.sink.batch('dependencies').add({
      process: spool.process,
      correlation: body.u32(Dependency.correlation),
      awaited: body.u32(Dependency.awaited),
    });
  return { [RecordType.call]: readCall, [RecordType.dependency]: readDependency };
}
