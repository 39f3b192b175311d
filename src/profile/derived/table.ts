/** How a feature declares what it derives from every event. `derived-tables.ts` says when that is computed. */
import type { Member } from '../merge.ts';
import type { ProfileStore } from '../store.ts';

/** What one of several profiles has stored. Its processes, devices and times are numbered as in that profile alone. */
export interface MemberValue<Value> {
  member: Member;
  value: Value;
}

/** Combines what several profiles have stored, or gives `undefined` where only their events can tell. */
export type Merge<Value> = (
  parts: MemberValue<Value>[],
  store: ProfileStore,
) => Value | undefined | Promise<Value | undefined>;

/** A table that is small enough to hold as a value, which may be anything that `structuredClone` copies. */
export interface DerivedTable<Value> {
  name: string;
  compute: (store: ProfileStore) => Promise<Value>;
  merge?: Merge<Value>;
}

/** A table that further queries read. It is stored as Parquet. */
export interface DerivedRelation {
  /** Its name in SQL. */
  name: string;
  query: string;
  /** Given where the rows of several profiles may be put together: the columns that hold moments, which are then shifted. */
  momentColumns?: string[];
}

/** Returns the function that gets the table of a profile. */
export function derivedTable<Value>(
  name: string,
  compute: DerivedTable<Value>['compute'],
  merge?: Merge<Value>,
): (store: ProfileStore) => Promise<Value> {
  return (store) => store.derived.value({ name, compute, merge });
}

/** A merge for lists of rows that each belong to one process. */
export function concatenateByProcess<Row extends { process: number }>(parts: MemberValue<Row[]>[]): Row[] {
  return parts.flatMap(({ member, value }) =>
    value.map((row) => ({ ...row, process: row.process + member.firstProcess })),
  );
}
