import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../support/examples.js';

const pages = ['README.md', 'CONTRIBUTING.md', ...readdirSync(join(ROOT, 'docs')).map((name) => `docs/${name}`)].filter(
  (path) => path.endsWith('.md'),
);
const anchorsIn = (path) =>
  readFileSync(path, 'utf8')
    .match(/^#+ .*/gm)
    .map((heading) =>
      heading
        .replace(/^#+ |[^\w -]/g, '')
        .toLowerCase()
        .replaceAll(' ', '-'),
    );

test('every link in the manual leads somewhere, and every page is linked to', () => {
  const links = pages.flatMap((page) =>
    [...readFileSync(join(ROOT, page), 'utf8').matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].map(
      ([, path, anchor]) => ({
        page,
        target: join(ROOT, path ? join(dirname(page), path) : page),
        anchor,
      }),
    ),
  );
  expect(
    links.filter(({ target, anchor }) => !existsSync(target) || (anchor && !anchorsIn(target).includes(anchor))),
  ).toEqual([]);
  expect(pages.slice(1).filter((page) => !links.some(({ target }) => target === join(ROOT, page)))).toEqual([]);
});
