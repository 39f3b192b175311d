// Fake CUPTIs of other versions than the collector was compiled with.
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { findCupti } from '../../dist/record/cupti-search.js';
import { ROOT } from './examples.js';
import { run, scratchFolder } from './run.js';
import { FAKE_CUPTI_SOURCES } from './tools.js';

/** Compiles the fake with the headers under `root`, into a folder that has no headers. Returns the library's path. */
export async function fakeCuptiOf(root, soname = 'libcupti.so.12') {
  const folder = join(scratchFolder(), 'lib');
  mkdirSync(folder);
  const { folders } = findCupti({ HOTWARP_CUPTI: root }).headers;
  const includes = [join(ROOT, 'collector/backends/cuda/fallback-include'), ...folders].map(
    (include) => `-I${include}`,
  );
  const library = join(folder, soname);
  const flags = ['-std=c++17', '-shared', '-fPIC', `-Wl,-soname,${soname}`, ...includes];
  expect((await run(['g++', ...flags, ...FAKE_CUPTI_SOURCES, '-o', library])).stderr).toBe('');
  return library;
}
