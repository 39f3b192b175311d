// A report that fails closes its database while its other queries are still on their way.

import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { ROOT } from '../support/examples.js';
import { run } from '../support/run.js';

const PROGRAM = `
  import { Database } from '${pathToFileURL(join(ROOT, 'dist/profile/duckdb/database.js'))}';
  let settled = 0;
  for (let round = 0; round < 150; round++) {
    const database = await Database.open();
    const pending = Array.from({ length: 20 }, () => database.rows('SELECT 1'));
    pending.push(database.run('SELECT 1'), database.stream('SELECT 1').next());
    database.close();
    settled += (await Promise.allSettled([...pending, database.rows('SELECT 1')])).length;
  }
  console.log(settled);`;

test('closing a database under its queries does not crash the process', async () => {
  const result = await run([process.execPath, '--input-type=module', '-e', PROGRAM], {
    env: { MALLOC_PERTURB_: '165' },
  });
  expect(result).toMatchObject({ status: 0, signal: null, stdout: `${150 * 23}\n` });
});
