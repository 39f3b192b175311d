import { expect, test } from 'vitest';
import { loadKernelAnalyses } from '../../../dist/analysis/kernels/analyses.js';
import { AnalysisPool } from '../../../dist/analysis/kernels/pool.js';
import { ensureProfile } from '../../../dist/import/locate.js';
import { SourceRoots } from '../../../dist/profile/source-files.js';
import { ProfileStore } from '../../../dist/profile/store.js';
import { fixture } from '../../support/fixtures.js';
import { scratchFolder } from '../../support/run.js';

test.for(['zoo', 'calls-rdc', 'deep-zoo', 'probed-zoo', 'softmax'])(
  'threads give %s the same reports',
  async (name) => {
    const roots = new SourceRoots();
    const store = await ProfileStore.open(
      [await ensureProfile({ spools: [fixture(name)] }, scratchFolder, roots)],
      roots,
    );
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
