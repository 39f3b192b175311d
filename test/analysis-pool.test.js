import { expect, test } from 'vitest';
import { AnalysisPool } from '../dist/api/analysis-pool.js';
import { loadKernelAnalyses } from '../dist/api/kernel-analyses.js';
import { finished } from '../dist/api/locate.js';
import { ProfileStore } from '../dist/store/profile-store.js';
import { SourceRoots } from '../dist/store/source-files.js';
import { fixture } from './support/fixtures.js';
import { scratchFolder } from './support/run.js';

test.for(['zoo', 'calls-rdc', 'deep-zoo', 'probed-zoo', 'softmax'])(
  'threads give %s the same reports',
  async (name) => {
    const roots = new SourceRoots();
    const store = await ProfileStore.open([await finished({ spools: [fixture(name)] }, scratchFolder, roots)], roots);
    const pool = new AnalysisPool(2);
    try {
      const { summaries, analyse, reportsOn } = await loadKernelAnalyses(store);
      expect(await reportsOn(pool, summaries)).toEqual(summaries.map((summary) => analyse(summary).report));
      expect(await reportsOn(pool, [])).toEqual([]);
    } finally {
      pool.close();
      store.close();
    }
  },
);
