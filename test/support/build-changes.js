// What `diff` must say first of each build of builds.cu. The GPU suite checks new recordings, and CI saved ones.
import assert from 'node:assert/strict';

/** In each, B is the slower. */
export const BUILD_CHANGES = [
  { a: 'builds', b: 'builds-debug', kind: 'debug-build', kernel: 'mix', headline: /with -G/ },
  { a: 'builds-fast', b: 'builds', kind: 'maths', kernel: 'normalise', headline: /precise maths.*-prec-div=false/ },
  { a: 'builds', b: 'builds-old', kind: 'architecture', kernel: 'tally', headline: /-gencode.*compute_75/ },
  {
    a: 'builds',
    b: 'builds-spilling',
    kind: 'register-spill',
    kernel: 'mix',
    headline: /32 registers \(-maxrregcount/,
  },
  {
    a: 'builds',
    b: 'builds-strided',
    kind: 'code',
    kernel: 'gather',
    headline: /source of gather changed.*uncoalesced access at builds\.cu:49/,
    evidence: /builds\.cu:9: .*STRIDE = 1; → .*STRIDE = 33;/,
  },
];

/** @param {import('../../dist/analysis/compare/types.js').Comparison} comparison */
export function assertCause({ causes: [first], headline, times }, expected) {
  assert.deepEqual([times.work.trend, first.kind, first.kernels[0]], ['slower', expected.kind, expected.kernel]);
  assert.match(headline, expected.headline);
  assert.ok(first.deltaNs > 0.9 * times.work.deltaNs, 'The first cause accounts for the slowdown.');
  if (expected.evidence) assert.match(first.evidence[0], expected.evidence);
}
