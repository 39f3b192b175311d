import { sqlText } from '../../profile/duckdb/database.ts';
import type { ProfileStore } from '../../profile/store.ts';

export async function kernelNames(store: ProfileStore): Promise<string[]> {
  const rows = await store.database.rows<{ name: string }>(
    `SELECT DISTINCT name FROM kernels WHERE name IS NOT NULL UNION SELECT name FROM totals WHERE "of" = 'kernels'`,
  );
  return rows.map(({ name }) => name);
}

/** The source of the last OpenCL program that was built with this kernel. */
export async function programSourceOf(store: ProfileStore, kernel: string): Promise<string | undefined> {
  const [program] = await store.rowsIfAny<{ source: string }>(
    'programs',
    `SELECT source FROM whole.programs WHERE source <> '' AND list_contains(string_split(kernels, ';'), ${sqlText(kernel)})
    ORDER BY start_ns DESC LIMIT 1`,
  );
  return program?.source;
}
