import { type Columns, type ColumnType, columnsOf, type Row, type TableName } from './tables.ts';

const FIRST_CAPACITY = 256;

/** What a column can store. A long leaves room for a time to be shifted, and a duration added to it. */
const LARGEST: Partial<Record<ColumnType, number>> = { int: 2 ** 31 - 1, long: 2 ** 61 };

/** Numbers and truth values. NaN stands for NULL, and so for a damaged number that is beyond the column. */
export class NumberColumn {
  values: Float64Array<ArrayBuffer>;

  constructor(
    capacity: number,
    private readonly largest = Number.MAX_VALUE,
  ) {
    this.values = new Float64Array(capacity).fill(NaN);
  }

  set(row: number, value: number): void {
    this.values[row] = Math.abs(value) <= this.largest ? value : NaN;
  }

  grow(): void {
    const grown = new Float64Array(this.values.length * 2).fill(NaN, this.values.length);
    grown.set(this.values);
    this.values = grown;
  }
}

/** Text as indices into a dictionary, since a million launches share a few very long names. */
export class TextColumn {
  readonly indices: NumberColumn;
  readonly dictionary = new Map<string, number>();

  constructor(capacity: number) {
    this.indices = new NumberColumn(capacity);
  }

  set(row: number, text: string | undefined): void {
    if (text === undefined) return;
    let index = this.dictionary.get(text);
    if (index === undefined) {
      index = this.dictionary.size;
      this.dictionary.set(text, index);
    }
    this.indices.set(row, index);
  }

  grow(): void {
    this.indices.grow();
  }
}

export type BatchColumns<Table extends TableName> = {
  [Name in keyof Columns<Table>]: Columns<Table>[Name] extends 'text' ? TextColumn : NumberColumn;
};

/** Rows on their way to one table, held as columns. */
export class RowBatch<Table extends TableName = TableName> {
  readonly columns: BatchColumns<Table>;
  readonly byName: ReadonlyMap<string, NumberColumn | TextColumn>;
  length = 0;

  /** `capacity` is the number of rows that fit before the columns must grow. */
  constructor(
    readonly table: Table,
    public capacity = FIRST_CAPACITY,
  ) {
    this.byName = new Map(
      columnsOf(table).map(([name, type]) => [
        name,
        type === 'text' ? new TextColumn(capacity) : new NumberColumn(capacity, LARGEST[type]),
      ]),
    );
    this.columns = Object.fromEntries(this.byName) as BatchColumns<Table>;
  }

  /** Adds a row of NULLs and returns its index, for callers too hot to make an object for each row. */
  addEmpty(): number {
    if (this.length === this.capacity) {
      for (const column of this.byName.values()) column.grow();
      this.capacity *= 2;
    }
    return this.length++;
  }

  add(values: Row<Table>): void {
    const row = this.addEmpty();
    for (const name in values) {
      const value = values[name];
      const column = this.byName.get(name);
      if (value === undefined) continue;
      if (column instanceof TextColumn) column.set(row, String(value));
      else column?.set(row, Number(value));
    }
  }
}

/** Where readers of spools and foreign files put their rows. */
export interface RowSink {
  /** The batch that is being filled. Ask again after `drain`. */
  batch<Table extends TableName>(table: Table): RowBatch<Table>;
  /** Stores the batches that have grown large. Call it between chunks of input. */
  drain(): Promise<void>;
}
