// Imports point one way, from the front ends down to `base`, and the page needs nothing of Node's.

import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from './support/examples.js';

/** From the top down. A folder may import those on later lines, and not those on its own. */
const LAYERS = [
  ['cli'],
  ['viewer/server', 'viewer/page', 'lsp', 'mcp', 'self-test'],
  ['library'],
  ['viewer/queries', 'compat'],
  ['viewer/protocol', 'export'],
  ['capture', 'standby'],
  ['record'],
  ['import'],
  ['analysis'],
  ['profile'],
  ['gpu'],
  ['binary'],
  ['base'],
];

const SOURCE = join(ROOT, 'src');
const IMPORT = /^(?:import|export) (type )?[^;'(]*?from '([^']+)'|await import\('([^']+)'\)/gm;
const files = readdirSync(SOURCE, { recursive: true }).filter((path) => /\/.*\.tsx?$/.test(path));
const folderOf = (path) => LAYERS.flat().find((folder) => path.startsWith(`${folder}/`));
const depthOf = (path) => LAYERS.findIndex((folders) => folders.includes(folderOf(path)));

function importsOf(path) {
  return [...readFileSync(join(SOURCE, path), 'utf8').matchAll(IMPORT)].map(([, typeOnly, plain, dynamic]) => {
    const name = plain ?? dynamic;
    const isOurs = name.startsWith('.');
    return { path, target: isOurs ? join(dirname(path), name) : name, isOurs, isTypeOnly: Boolean(typeOnly) };
  });
}

test('every file is in a layer', () => {
  expect(files.filter((path) => folderOf(path) === undefined)).toEqual([]);
});

test('no folder imports one above it or beside it', () => {
  const imports = files.flatMap(importsOf).filter(({ isOurs }) => isOurs);
  const isAllowed = ({ path, target }) => folderOf(path) === folderOf(target) || depthOf(target) > depthOf(path);
  expect(imports.length).toBeGreaterThan(files.length);
  expect(imports.filter((own) => !isAllowed(own)).map(({ path, target }) => `${path} -> ${target}`)).toEqual([]);
});

test("nothing that the page loads imports Node's modules", () => {
  const loaded = new Set(['viewer/page/main.tsx']);
  const needingNode = [];
  for (const path of loaded)
    for (const { target, isOurs } of importsOf(path).filter(({ isTypeOnly }) => !isTypeOnly)) {
      if (isOurs) loaded.add(target);
      else if (target.startsWith('node:')) needingNode.push(`${path} -> ${target}`);
    }
  expect(loaded).toContain('analysis/report/sections.ts');
  expect(needingNode).toEqual([]);
});
