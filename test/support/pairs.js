// Predicts the mended form of each fault of faults.cu from the slow form's recording.

import { fixture } from './fixtures.js';
import { withProfile } from './run.js';

/** The factor is how much faster the mended kernel turned out. */
const fasterKernel = (slow, mended) => ({ kind: 'speed-up-kernels', factor: slow.kernelNs / mended.kernelNs });

/** What each mended form does. */
export const MENDINGS = {
  'off-critical-path': fasterKernel,
  'needless-waits': () => ({ kind: 'remove-waits' }),
  'allocation-churn': () => ({ kind: 'remove-allocations' }),
  'copy-overlap': () => ({ kind: 'overlap-copies' }),
  'small-copies': () => ({ kind: 'merge-copies' }),
  'pageable-copies': () => ({ kind: 'pin-copies' }),
  'launch-bound': () => ({ kind: 'use-graph' }),
  'idle-gpu': () => ({ kind: 'speed-up-host', factor: 100 }),
  'unified-memory-thrashing': () => undefined,
  'uncoalesced-access': fasterKernel,
  'bank-conflict': fasterKernel,
  divergence: fasterKernel,
  'accidental-fp64': fasterKernel,
  'atomic-contention': fasterKernel,
  'register-spill': fasterKernel,
  'barrier-imbalance': fasterKernel,
  'small-grid': fasterKernel,
  'low-occupancy': fasterKernel,
};

/** The range that the program times, less a first step that loads the kernel's code. */
async function timedLoop(profile) {
  const { rows } = await profile.sql(`
    SELECT *, (SELECT sum(duration_ns) FROM kernels WHERE start_ns >= from_ns) FROM (
      SELECT greatest(start_ns, (
        SELECT min(start_ns + duration_ns) FROM calls WHERE kind = 'wait' AND start_ns > (SELECT min(start_ns) FROM kernels)
      )) AS from_ns, start_ns + duration_ns AS to_ns FROM ranges WHERE name = 'work')`);
  const [fromNs, toNs, kernelNs] = rows[0].map(Number);
  return { selection: { fromNs, toNs }, timeNs: toNs - fromNs, kernelNs };
}

export async function predictPair(name) {
  const mended = await withProfile(fixture(`mended-${name}`), timedLoop);
  return withProfile(fixture(`slow-${name}`), async (profile) => {
    const slow = await timedLoop(profile);
    const change = MENDINGS[name](slow, mended);
    const whatif = change && (await profile.whatif([change], slow.selection));

    return {
      change,
      slowNs: slow.timeNs,
      measuredNs: mended.timeNs,
      predictedNs: whatif && slow.timeNs - whatif.predictions[0].savingNs,

      replay: whatif?.replay,
    };
  });
}
