// Imports point one way, from the front ends down to the model.

import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from './support/examples.js';

/** What each part may import besides itself and the model. "node" is Node's own modules but crypto, which only computes. */
const ALLOWED = {
  model: [],
  base: ['node'],
  gpu: [],
  binary: ['node'],
  analysis: ['gpu', 'binary'],
  display: ['gpu', 'analysis'],
  store: ['node', 'base'],
  record: ['node', 'base', 'binary', 'analysis', 'store'],
  formats: ['node', 'base', 'binary', 'analysis', 'record'],
  api: ['node', 'base', 'binary', 'analysis', 'store', 'record', 'formats'],
  editor: ['node', 'analysis', 'display', 'store', 'api'],
  web: ['node', 'base', 'record', 'api'],
  page: ['gpu', 'analysis', 'display'],
  cli: ['node', 'analysis', 'display', 'store', 'record', 'formats', 'api', 'editor', 'web'],
};

const SOURCE = join(ROOT, 'src');
const partOf = (path) => (path.startsWith('web/page/') ? 'page' : path.split('/')[0]);

test('no part imports one above it', () => {
  const files = readdirSync(SOURCE, { recursive: true }).filter((path) => /\/.*\.tsx?$/.test(path));
  const imports = files.flatMap((path) =>
    [...readFileSync(join(SOURCE, path), 'utf8').matchAll(/(?:from |import\()'(\.[^']+|node:(?!crypto))/g)].map(
      ([, name]) => ({
        path,
        target: name === 'node:' ? 'node' : partOf(relative(SOURCE, join(SOURCE, dirname(path), name))),
      }),
    ),
  );
  expect(imports.length).toBeGreaterThan(files.length);
  expect(
    imports.filter(({ path, target }) => !['model', partOf(path), ...ALLOWED[partOf(path)]].includes(target)),
  ).toEqual([]);
});
