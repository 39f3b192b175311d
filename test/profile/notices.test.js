import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { NOTICE_MEANINGS } from '../../dist/profile/notices.js';
import { ROOT } from '../support/examples.js';

test('the catalogue has every code that the source gives a notice', () => {
  // A comparison's warnings have codes of their own.
  const sources = readdirSync(join(ROOT, 'src'), { recursive: true }).filter(
    (path) => path.endsWith('.ts') && !path.startsWith('analysis/compare/'),
  );
  const codes = sources.flatMap((path) =>
    [...readFileSync(join(ROOT, 'src', path), 'utf8').matchAll(/(?:\bcode: |\.notice\(\s*)'([a-z-]+)'/g)].map(
      ([, code]) => code,
    ),
  );
  expect(codes.length).toBeGreaterThan(50);
  expect(codes.filter((code) => !(code in NOTICE_MEANINGS))).toEqual([]);
});
