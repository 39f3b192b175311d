/** Writes the `operators` and `operator_calls` tables of one process. */
import { getOrCreate } from '../../base/collections.ts';
import type { Row } from '../../profile/tables.ts';
import type { Trace } from '../trace.ts';

export type OperatorDescription = Omit<Row<'operators'>, 'process' | 'operator'>;

export class OperatorRows {
  private readonly byDescription = new Map<string, number>();

  constructor(
    private readonly trace: Trace,
    private readonly process: number,
  ) {}

  /** Equal descriptions get one row. */
  idOf(description: OperatorDescription): number {
    return getOrCreate(this.byDescription, JSON.stringify(description), () => {
      const operator = this.byDescription.size;
      this.trace.add('operators', { process: this.process, operator, ...description });
      return operator;
    });
  }

  addCall(correlation: number, operator: number, invocation: number): void {
    this.trace.add('operator_calls', { process: this.process, correlation, operator, invocation });
  }
}
