import { mkdirSync, readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { afterAll, describe, expect, test } from 'vitest';
import { pairKernels } from '../../../dist/analysis/compare/kernel-pairs.js';
import { mapLines } from '../../../dist/analysis/compare/line-map.js';
import { intervalText } from '../../../dist/analysis/compare/wording.js';
import { Profile } from '../../../dist/index.js';
import { checkComparison, compare, compareProfiles } from '../../../dist/library/compare.js';
import { assertCause, BUILD_CHANGES } from '../../support/build-changes.js';
import { compileCubin } from '../../support/cubins.js';
import { ROOT } from '../../support/examples.js';
import { fixture } from '../../support/fixtures.js';
import { hotwarp, scratchFolder, unwrapped } from '../../support/run.js';
import { MS, SpoolBuilder } from '../../support/spool-builder.js';
import { nvcc } from '../../support/tools.js';

const SOURCE = join(ROOT, 'examples/builds.cu');

/** Both forms of builds.cu, dated before they were compiled. */
function sourceRoot() {
  const [root, text] = [scratchFolder(), readFileSync(SOURCE, 'utf8')];
  const strided = `// An edit that moves every line.\n${text.replace('STRIDE = 1', 'STRIDE = 33')}`;
  for (const [name, content] of Object.entries({ 'hotwarp-examples/builds.cu': text, 'strided/builds.cu': strided })) {
    mkdirSync(dirname(join(root, name)));
    writeFileSync(join(root, name), content);
    utimesSync(join(root, name), 1, 1);
  }
  return root;
}

const SOURCE_ROOT = sourceRoot();
const profiles = new Map();

async function compared(...names) {
  for (const name of names)
    if (!profiles.has(name)) profiles.set(name, await Profile.open(fixture(name), { sourceRoots: [SOURCE_ROOT] }));
  return compareProfiles(...names.map((name) => profiles.get(name)));
}

afterAll(() => {
  for (const profile of profiles.values()) profile.close();
});

describe('recordings on an H100', () => {
  test.for(BUILD_CHANGES)('$kind is named first', async (change) => {
    assertCause(await compared(change.a, change.b), change);
  });

  test('a gain is explained too, and needs no advice', async () => {
    const { causes, headline } = await compared('builds-spilling', 'builds');
    expect(headline).toMatch(/^B is 11× faster\. B spills no registers in mix, which A limits to 32/);
    expect(causes[0].advice).toBeUndefined();
  });

  test('lines are followed across an edit, and kernels that it left alone are not blamed', async () => {
    const comparison = await compared('builds', 'builds-strided');
    const [gather, ...others] = comparison.kernels;
    expect(gather.lines[0]).toMatchObject({ before: { line: 48 }, after: { line: 49, cause: 'uncoalesced-access' } });
    expect(gather.edits).toHaveLength(1);
    for (const { time, edits, lines } of others) {
      expect([time.trend, edits]).toEqual(['same', []]);
      expect(lines.map(({ before, after }) => after.line - before.line)).toEqual(lines.map(() => 1));
    }
    expect(JSON.parse(JSON.stringify(comparison))).toEqual(comparison);
  });

  test('device functions show what another architecture runs', async () => {
    const [tally] = (await compared('builds', 'builds-old')).kernels;
    const trends = Object.fromEntries(tally.functions.map(({ name, time }) => [name, time.trend]));
    expect(trends).toMatchObject({ __shfl_xor_sync: 'slower', __reduce_add_sync: 'faster' });
  });

  test.for([
    ['accidental-fp64', 'accidental-fp64', /doubles and back/],
    ['bank-conflict', 'code', /tile_sums<Slow> changed: more time goes to bank conflicts at fault_kernels\.cuh:58/],

    ['small-grid', 'launch-shape', /grid 1056 → 16/],
    ['pageable-copies', 'copies', /pinned → pageable/],
    ['copy-overlap', 'overlap', /overlap kernels less/],
    ['needless-waits', 'waits', /after the host has waited/],

    ['idle-gpu', 'host', /while the host works/],
  ])('the fault %s is put down to %s', async ([fault, kind, words]) => {
    const { causes, headline } = await compare(fixture(`mended-${fault}`), fixture(`slow-${fault}`));
    expect(causes[0].kind).toBe(kind);
    expect(headline).toMatch(words);
  });

  test('the screen starts with the cause and fits 100 columns', async () => {
    const args = ['diff', fixture('builds'), fixture('builds-spilling'), '--source-root', SOURCE_ROOT];
    const { stdout, status } = await hotwarp(args);
    expect(status).toBe(0);
    expect(stdout).toMatch(/^B is 11× slower\. B's limit of 32 registers/);
    expect(stdout).toMatch(/10\.1 ms +283 ms +\+273 ms +28× ±0\.3 +30 +mix/);
    expect(stdout).toMatch(/mix +builds\.cu:25 +for \(int k/);
    expect(Math.max(...stdout.split('\n').map(({ length }) => length))).toBeLessThanOrEqual(100);
  });
});

describe('other causes', () => {
  const run = (durationMs, { name = 'step', launches = 20, device } = {}) => {
    const spool = new SpoolBuilder({ gpus: 0 });
    spool.fact({ kind: 'device', id: 0, api: 'cuda', name: 'Test GPU', smCount: 132, ...device });
    for (let at = 0; at < launches; at++) spool.kernel(name, at * durationMs * MS, (at + 1) * durationMs * MS);
    return spool.save();
  };

  test.for([
    ['gpu', run(10, { device: { name: 'Small GPU', smCount: 20 } }), /another GPU: Small GPU, not Test GPU/],
    ['clocks', run(10, { device: { clockKhz: 1e6 } }), /about 1,000 MHz in B, not 2,000 MHz/],
    ['launch-count', run(5, { launches: 40 }), /more often \(20 → 40 launches\)/],
    ['unexplained', run(10), /Each launch of step takes longer, in the same shape \(5\.00 ms → 10\.0 ms\)/],
  ])('%s', async ([kind, after, words]) => {
    const { causes, headline } = await compare(run(5, { device: { clockKhz: 2e6 } }), after);
    expect([causes[0].kind, causes[0].deltaNs]).toEqual([kind, 100 * MS]);
    expect(headline).toMatch(words);
  });

  test("users' names stay text in the terminal and in Markdown", async () => {
    const name = '\x1b[2J<img src=x>|*k*';
    const paths = [run(5, { name }), run(10, { name })];
    const [screen, markdown] = await Promise.all([
      hotwarp(['diff', ...paths]),
      hotwarp(['diff', '--markdown', ...paths]),
    ]);
    expect(screen.stdout).toContain('\\x1b[2J<img src=x>|*k*');
    expect(markdown.stdout).toContain('&lt;img src=x&gt;\\|\\*k\\*');
    expect(screen.stdout + markdown.stdout).not.toContain('\x1b');
    expect(markdown.stdout).not.toContain('<img');
  });
});

describe('matching', () => {
  const kernel = (name, more) => ({ name, shortName: name, launches: 1, ...more });
  const lines = (...texts) => ({ lines: texts.map((text) => ({ text })) });

  test('kernels are matched across renames and template changes', () => {
    const shape = { launches: 7, grid: [9, 1, 1], block: [32, 1, 1] };
    const before = [
      kernel('void tile<float, 16>(float*)'),
      kernel('void tile<double, 16>(double*)'),
      kernel('old_name()', { build: { codeDigest: 'abc' } }),
      kernel('blur()', lines('a = b;', 'c = d;', 'e = f;')),
      kernel('sgemm_128', shape),
      kernel('dropped()', lines('x = y;')),
    ];
    const after = [
      kernel('void ns::tile<double, 32>(double*)'),
      kernel('void ns::tile<float, 32>(float*)'),
      kernel('added()', lines('p = q;')),
      kernel('sgemm_256', shape),
      kernel('smooth()', lines('a = b;', 'c = d;', 'e = g;')),
      kernel('new_name()', { build: { codeDigest: 'abc' } }),
    ];
    const pairs = pairKernels({ before, after });
    expect(pairs.map((pair) => [before.indexOf(pair.before), after.indexOf(pair.after), pair.matchedBy])).toEqual([
      [0, 1, 'signature'],
      [1, 0, 'signature'],
      [2, 5, 'code'],
      [3, 4, 'source'],
      [4, 3, 'launches'],
      [-1, 2, undefined],
      [5, -1, undefined],
    ]);
  });

  test('a rewritten line is paired with its like among added ones', () => {
    const { kept, edits } = mapLines(['a', 'x = in[i];', 'z'], ['  a', 'check();', 'x = in[i * 2];', 'z']);
    expect(Object.fromEntries(kept)).toEqual({ 1: 1, 3: 4 });
    expect(edits).toEqual([{ after: 2 }, { before: 2, after: 3 }]);
  });

  test('every line of both versions is accounted for once', () => {
    const file = fc.array(fc.constantFrom('a', 'b', 'a b', 'a b c', ''));
    const numbers = (list) => list.filter(Boolean).sort((a, b) => a - b);
    fc.assert(
      fc.property(file, file, (before, after) => {
        const { kept, edits } = mapLines(before, after);
        expect(numbers([...kept.keys(), ...edits.map((edit) => edit.before)])).toEqual(before.map((_, at) => at + 1));
        expect(numbers([...kept.values(), ...edits.map((edit) => edit.after)])).toEqual(after.map((_, at) => at + 1));
        for (const [from, to] of kept) expect(after[to - 1]).toBe(before[from - 1]);
      }),
    );
  });
});

describe.skipIf(!nvcc)('binaries', () => {
  let release;
  const baseline = () => (release ??= compileCubin(SOURCE).path);

  test.for([
    [['-G'], 'debug-build', 'regression'],
    [['-maxrregcount=32'], 'register-spill', 'regression'],
    [['--use_fast_math'], 'maths', 'pass'],
    [['-arch=compute_75', '-code=sm_90'], 'architecture', 'pass'],
  ])('%s is found with no GPU', async ([flags, kind, outcome]) => {
    const comparison = await compare(baseline(), compileCubin(SOURCE, ...flags).path);
    expect([comparison.of, comparison.times, comparison.causes[0].kind]).toEqual(['binaries', {}, kind]);
    expect(checkComparison(comparison).outcome).toBe(outcome);
    expect(checkComparison(comparison, { allowDebug: true, allowSpills: true }).outcome).toBe('pass');
  });

  test('the same build has no differences', async () => {
    expect(await compare(baseline(), baseline())).toMatchObject({
      causes: [],
      headline: expect.stringMatching(/built alike/),
    });
  });

  test('a binary is not compared with a profile', async () => {
    const { status, stderr } = await hotwarp(['diff', baseline(), fixture('builds')]);
    expect(status).toBe(2);
    expect(unwrapped(stderr)).toMatch(/kernel\.cubin is a binary, and the other side is a profile/);
  });
});

test.for([
  [40, '50× ±0.04'],
  [2500, '50× ±2.5'],
  [12_300, '50× ±12'],
])('a margin of %i ns on a factor reads %s', ([marginNs, text]) => {
  expect(intervalText({ beforeNs: 1000, afterNs: 50_000, deltaNs: 49_000, relative: 49, marginNs })).toBe(text);
});
