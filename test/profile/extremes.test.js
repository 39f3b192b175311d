// Damaged recordings hold numbers that no GPU gives, and DuckDB fails a query whose integers overflow.

import { existsSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Database, SQL_TYPES } from '../../dist/profile/duckdb/database.js';
import { layout } from '../../dist/profile/layout.js';
import { sqlText } from '../../dist/profile/sql.js';
import { columnsOf, TABLE_NAMES } from '../../dist/profile/tables.js';
import { fixture } from '../support/fixtures.js';
import { reportOf, scratchFolder, withProfile } from '../support/run.js';

const LARGEST = { int: 2n ** 31n - 1n, long: 2n ** 61n };
/** Rows would no longer find each other. */
const KEYS =
  /^(process|\w*device|\w*correlation|context|stream|thread|stack|frame|caller|pc|pass|start_ns|\w*graph\w*)$/;

test.for(['deep-zoo', 'slow-unified-memory-thrashing', 'slow-allocation-churn', 'softmax'])(
  '%s is reported with every quantity at its largest',
  async (name) => {
    const path = join(scratchFolder(), 'p.hotwarp');
    const { totals } = await withProfile(fixture(name), async (profile) => {
      await profile.export('profile', path);
      return profile.report();
    });
    const database = await Database.open();
    for (const table of TABLE_NAMES) {
      const part = layout.part(path, table, 0);
      const columns = columnsOf(table).map(([column, type]) =>
        LARGEST[type] && !KEYS.test(column)
          ? `if("${column}" IS NULL, NULL, ${LARGEST[type]})::${SQL_TYPES[type]} AS "${column}"`
          : `"${column}"`,
      );
      if (!existsSync(part)) continue;
      await database.run(
        `COPY (SELECT ${columns} FROM ${sqlText(part)}) TO ${sqlText(`${part}.new`)} (FORMAT parquet)`,
      );
      renameSync(`${part}.new`, part);
    }
    database.close();
    expect((await reportOf(path)).totals.kernelLaunches).toBe(totals.kernelLaunches);
  },
);
