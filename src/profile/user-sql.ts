import { HotwarpError, messageOf } from '../base/errors.ts';
import { Database } from './duckdb/database.ts';
import { sqlText } from './sql.ts';
import type { ProfileStore } from './store.ts';
import { TABLE_NAMES, type TableName } from './tables.ts';
import { literalPattern, partsOf } from './views.ts';

export type SqlValue = string | number | boolean | null;

export interface SqlResult {
  columns: string[];
  rows: SqlValue[][];
}

/** An integer that a double cannot hold comes as text, and so does any structured value. */
function sqlValue(value: unknown): SqlValue {
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  if (value === null || typeof value === 'number' || typeof value === 'boolean') return value;
  return typeof value === 'object' && 'scale' in value ? Number(String(value)) : String(value);
}

async function confine(database: Database, store: ProfileStore): Promise<void> {
  const parts = store.members.flatMap((member) => TABLE_NAMES.flatMap((table) => partsOf(member, table)));
  const allowed = [...parts, ...parts.map(literalPattern)].map(sqlText);
  await database.run(`
    SET allowed_paths = [${allowed.join(', ')}];
    SET enable_external_access = false;
    SET lock_configuration = true`);
}

/** Runs one SELECT in a database of its own, which can reach no file but the profile's tables. */
export async function runUserSql(
  store: ProfileStore,
  query: string,
  conditions: Partial<Record<TableName, string>>,
): Promise<SqlResult> {
  const database = await Database.open();
  try {
    await store.createViews(database, conditions);
    await confine(database, store);
    const statements = query.replace(/[\s;]/g, '') ? await database.connection.extractStatements(query) : undefined;
    const statement = statements?.count === 1 ? await statements.prepare(0) : undefined;
    // Even confined, COPY could overwrite the profile's own files.
    if (statement?.statementType !== database.duckdb.StatementType.SELECT)
      throw new HotwarpError('sql runs exactly one SELECT statement. Try: SHOW TABLES');
    const reader = await statement.runAndReadAll();
    return { columns: reader.deduplicatedColumnNames(), rows: reader.getRows().map((row) => row.map(sqlValue)) };
  } catch (error) {
    if (error instanceof HotwarpError) throw error;
    const reason = messageOf(error).replace(/^Failed to extract statements: /, '');
    throw new HotwarpError(`${reason}\nSHOW TABLES lists the tables, and DESCRIBE kernels the columns of one.`);
  } finally {
    database.close();
  }
}
