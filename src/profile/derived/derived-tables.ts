/**
 * What depends on every event is computed once and stored, so that a report takes the same time for a run of any length.
 * A table comes from the first of these that has it:
 *
 *   1. the profile's own `derived` folder, which `record` and `import` fill;
 *   2. the cache, for a profile that has no such folder or is read-only, and for several profiles opened as one;
 *   3. a merge of what each of those several has stored;
 *   4. the events.
 *
 * The last two are then stored, in the first folder that can be written. A selection of time, range, device or rank
 * always starts from the events that it leaves, and stores nothing.
 */

import { deserialize, serialize } from 'node:v8';
import { getOrCreate, once } from '../../base/collections.ts';
import { digestOf } from '../../base/digest.ts';
import { type Anomalies, hasAnomalies } from '../anomalies.ts';
import type { Member } from '../merge.ts';
import { sqlText } from '../sql.ts';
import type { ProfileStore } from '../store.ts';
import { literalPattern, mergedRelation } from '../views.ts';
import { DerivedFolder, keyOfProfile } from './folder.ts';
import type { DerivedRelation, DerivedTable, MemberValue } from './table.ts';

/** Where the tables of one profile, or of one set of profiles, are kept. */
class Storage {
  /** Most profiles never need the cache, so it is not looked for until one does. */
  private readonly cache: () => DerivedFolder | undefined;
  private readonly inProfile?: DerivedFolder;
  private written?: DerivedFolder;

  constructor(
    folders: string[],
    readonly key: string,
  ) {
    this.inProfile = folders.length === 1 ? DerivedFolder.inProfile(folders[0], key) : undefined;
    this.cache = once(() => DerivedFolder.inCache(folders, key));
  }

  read(name: string): Uint8Array | undefined {
    return this.inProfile?.read(name) ?? this.fallback?.read(name);
  }

  findRelation(name: string): string | undefined {
    return this.inProfile?.findRelation(name) ?? this.fallback?.findRelation(name);
  }

  get writable(): DerivedFolder | undefined {
    this.written ??= this.inProfile?.isWritable ? this.inProfile : this.cache();
    return this.written;
  }

  save(): void {
    this.written?.save();
  }

  private get fallback(): DerivedFolder | undefined {
    return this.inProfile?.isWritable ? undefined : this.cache();
  }
}

/** A value that an older Node cannot deserialise counts as missing. */
function isReadable(serialised: Uint8Array | undefined): serialised is Uint8Array {
  try {
    return serialised !== undefined && Array.isArray(deserialize(serialised));
  } catch {
    return false;
  }
}

/** Values are kept in a list of one, which tells a stored `undefined` from none. */
function unpack<Value>(serialised: Uint8Array): Value {
  return deserialize(serialised)[0];
}

export class DerivedTables {
  private readonly values = new Map<string, Promise<Uint8Array>>();
  private readonly relations = new Map<string, Promise<void>>();
  /** What counts as an anomaly depends on the whole, so the tables of a member that has any may rest on other rows. */
  private readonly canMerge = once(
    (): boolean => this.readMembers<Anomalies>('anomalies')?.every(({ value }) => !hasAnomalies(value)) ?? false,
  );

  private constructor(
    private readonly store: ProfileStore,
    private readonly storage?: Storage,
    private readonly prefix = '',
    private readonly memberStorage?: Map<Member, Storage>,
  ) {}

  /** For a profile that is converted for one use, and for a selection. */
  static unstored(store: ProfileStore): DerivedTables {
    return new DerivedTables(store);
  }

  static stored(store: ProfileStore): DerivedTables {
    const { members } = store;
    const each = members.map((member) => new Storage([member.folder], keyOfProfile(member)));
    if (members.length === 1) return new DerivedTables(store, each[0]);
    const folders = members.map(({ folder }) => folder);
    const together = new Storage(folders, digestOf(each.map(({ key }) => key).join()));
    return new DerivedTables(store, together, '', new Map(members.map((member, index) => [member, each[index]])));
  }

  /** The tables of a narrowing that is the same on every opening, such as a filter that the profile was recorded with. */
  storedBeside(store: ProfileStore, label: string): DerivedTables {
    return new DerivedTables(store, this.storage, `${this.prefix}${label}.`);
  }

  /** Each caller gets a copy of its own. */
  async value<Value>(table: DerivedTable<Value>): Promise<Value> {
    return unpack(await getOrCreate(this.values, table.name, () => this.obtain(table)));
  }

  isStored(name: string): boolean {
    return this.storage?.read(this.prefix + name) !== undefined || this.memberValues(name) !== undefined;
  }

  /** Absent unless several profiles are open, and each has stored the table. */
  memberValues<Value>(name: string): MemberValue<Value>[] | undefined {
    return this.canMerge() ? this.readMembers(name) : undefined;
  }

  /** Adds a relation to the store's database. */
  load(relation: DerivedRelation): Promise<void> {
    return getOrCreate(this.relations, relation.name, () => this.create(relation));
  }

  save(): void {
    this.storage?.save();
  }

  private readMembers<Value>(name: string): MemberValue<Value>[] | undefined {
    if (!this.memberStorage) return undefined;
    const parts: MemberValue<Value>[] = [];
    for (const [member, storage] of this.memberStorage) {
      const serialised = storage.read(name);
      if (!isReadable(serialised)) return undefined;
      parts.push({ member, value: unpack(serialised) });
    }
    return parts;
  }

  private async obtain<Value>({ name, compute, merge }: DerivedTable<Value>): Promise<Uint8Array> {
    const stored = this.storage?.read(this.prefix + name);
    if (isReadable(stored)) return stored;
    try {
      const parts = merge && this.memberValues<Value>(name);
      const merged = parts && (await merge(parts, this.store));
      const serialised = serialize([merged ?? (await compute(this.store))]);
      this.storage?.writable?.add(this.prefix + name, serialised);
      return serialised;
    } catch (error) {
      // A failure such as a full temporary folder may pass, so the next caller tries again.
      this.values.delete(name);
      throw error;
    }
  }

  private async create(relation: DerivedRelation): Promise<void> {
    const { name } = relation;
    const { database } = this.store;
    const path = this.storage?.findRelation(this.prefix + name);
    const stored = path && `FROM read_parquet(${sqlText(literalPattern(path))}, hive_partitioning = false)`;
    await database.rows(`CREATE TABLE ${name} AS ${stored ?? this.mergedQuery(relation) ?? relation.query}`);
    if (stored) return;
    await this.storage?.writable?.addRelation(this.prefix + name, (to) =>
      database.rows(`COPY ${name} TO ${sqlText(to)} (FORMAT parquet, COMPRESSION zstd)`),
    );
  }

  private mergedQuery({ name, momentColumns }: DerivedRelation): string | undefined {
    if (!this.memberStorage || !momentColumns || !this.canMerge()) return undefined;
    const files = [...this.memberStorage].flatMap(([member, storage]) => {
      const path = storage.findRelation(name);
      return path === undefined ? [] : [{ member, path }];
    });
    return files.length === this.memberStorage.size ? mergedRelation(files, momentColumns) : undefined;
  }
}
