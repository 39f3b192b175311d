/** PyTorch's operators, and the calls that they made. */

import { getOrCreate, groupBy } from '../../base/collections.ts';
import type { Row } from '../../profile/tables.ts';
import { GeneratedCode, type TracedGraph } from './compiled-code.ts';
import { isThisHost } from './facts.ts';
import { Operator, OperatorCall, RecordType, TracedNode } from './records.generated.ts';
import type { SpoolContext } from './spool-context.ts';
import type { RecordBody, RecordReaders } from './spool-file.ts';

/** An operator that code from `torch.compile` called. It waits for the traced graphs, which may come later. */
interface GeneratedOperator {
  row: Row<'operators'>;
  file: string;
  line: number;
  latestGraph: number;
}

export class OperatorReader {
  private readonly generated: GeneratedOperator[] = [];
  private readonly graphs = new Map<number, TracedGraph>();
  readonly readers: RecordReaders = {
    [RecordType.operator]: (body) => this.readOperator(body),
    [RecordType.operatorCall]: (body) => this.readCall(body),
    [RecordType.tracedNode]: (body) => this.readNode(body),
  };

  constructor(private readonly spool: SpoolContext) {}

  finish(): void {
    const isLocal = isThisHost(this.spool.info.host);
    for (const [file, operators] of groupBy(this.generated.splice(0), (operator) => operator.file)) {
      const earlier = [...this.graphs].filter(([number]) => number <= operators[0].latestGraph);
      const graphs = earlier.sort(([a], [b]) => b - a).map(([, graph]) => graph);
      const code = isLocal ? GeneratedCode.read(file, graphs, operators[0].row.is_backward === true) : undefined;
      for (const { row, line } of operators)
        this.spool.sink.batch('operators').add({ ...row, ...code?.originOf(line, row.module) });
    }
  }

  private readOperator(body: RecordBody): void {
    const { spool } = this;
    const row = {
      process: spool.process,
      operator: body.u32(Operator.id),
      name: spool.text(body, Operator.name),
      inputs: spool.text(body, Operator.inputs),
      outermost: spool.text(body, Operator.outermost),
      module: spool.text(body, Operator.module),
      module_class: spool.text(body, Operator.moduleClass),
      is_backward: body.u32(Operator.isBackward) !== 0,
    };
    const file = spool.text(body, Operator.generatedFile);
    if (file === undefined) spool.sink.batch('operators').add(row);
    else {
      const line = body.u32(Operator.generatedLine);
      this.generated.push({ row, file, line, latestGraph: body.u32(Operator.latestGraph) });
    }
  }

  private readCall(body: RecordBody): void {
    const batch = this.spool.sink.batch('operator_calls');
    const { columns } = batch;
    const row = batch.addEmpty();
    columns.process.set(row, this.spool.process);
    columns.correlation.set(row, body.u32(OperatorCall.correlation));
    columns.operator.set(row, body.u32(OperatorCall.operatorId));
    columns.invocation.set(row, body.u32(OperatorCall.invocation));
  }

  private readNode(body: RecordBody): void {
    const { spool } = this;
    const graph = getOrCreate(this.graphs, body.u32(TracedNode.graph), () => new Map());
    graph.set(spool.text(body, TracedNode.name) ?? '', {
      stack: spool.text(body, TracedNode.stack) ?? '',
      module: spool.text(body, TracedNode.module),
      moduleClass: spool.text(body, TracedNode.moduleClass),
    });
  }
}
