import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { ROOT } from '../../support/examples.js';
import { hotwarp, run, scratchFolder, unwrapped } from '../../support/run.js';
import { nvcc } from '../../support/tools.js';

async function built(...flags) {
  const path = join(scratchFolder(), 'built');
  const architecture = flags.join().includes('-arch') ? [] : ['-arch=sm_90'];
  const { status, stderr } = await run([nvcc, ...architecture, ...flags, join(ROOT, 'examples/builds.cu'), '-o', path]);
  expect(status, stderr).toBe(0);
  return path;
}

async function inspected(...flags) {
  const { kernels, findings } = JSON.parse(
    (await hotwarp(['inspect', '--json', '--arch', 'sm_90', await built(...flags)])).stdout,
  );
  return {
    kernels,
    findings,
    rules: findings.map(({ rule }) => rule),
    has: (fact) => kernels.some((kernel) => kernel[fact]),
  };
}

describe.skipIf(!nvcc)('inspect', () => {
  test('a release executable has none of the faults of the other builds', async () => {
    const { has, rules } = await inspected('-O3', '-lineinfo');
    expect(['debug', 'fastMath', 'spills', 'lineInfo'].map(has)).toEqual([false, false, false, true]);
    expect(rules.filter((rule) => rule !== 'precise-division')).toEqual([]);
  });

  test('-G is the first finding', async () => {
    const { rules, findings } = await inspected('-c', '-G');
    expect(rules[0]).toBe('debug-build');
    expect(findings[0].advice).toContain("An IDE's Debug configuration adds -G");
  });

  test('fast maths is marked as inferred', async () => {
    const { kernels } = await inspected('-cubin', '--use_fast_math');
    expect(kernels.find(({ fastMath }) => fastMath).inferred).toContain('fastMath');
  });

  test('a register limit shows as spills', async () => {
    const { kernels, rules } = await inspected('-cubin', '-maxrregcount=32');
    expect(kernels.find(({ spills }) => spills).registerLimit).toBe(32);
    expect(rules).toEqual(expect.arrayContaining(['register-spill', 'missing-lineinfo']));
  });

  test.for(['-c', '-ptx'])('code for another architecture is named, with %s', async (form) => {
    expect((await inspected(form, '-arch=sm_75')).rules).toContain('no-code-for-gpu');
  });

  test('a compressed fat binary gives what a plain one does', async () => {
    const [plain, ...packed] = await Promise.all(
      ['none', 'speed', 'size'].map((mode) =>
        inspected('-fatbin', '-Xfatbin', '-compress-all', `--compress-mode=${mode}`),
      ),
    );
    expect(plain.kernels.length).toBeGreaterThan(0);
    for (const { kernels } of packed) expect(kernels).toEqual(plain.kernels);
  });

  test('a cut-off or foreign file gets a clear error', async () => {
    const path = await built('-c');
    writeFileSync(path, readFileSync(path).subarray(0, 9000));
    for (const [file, reason] of [
      [path, /cut off/],
      [join(ROOT, 'LICENSE'), /is no executable/],
      ['/bin/sh', /no CUDA kernels/],
    ]) {
      const { status, stderr } = await hotwarp(['inspect', file]);
      expect([status > 0, unwrapped(stderr)]).toEqual([true, expect.stringMatching(reason)]);
    }
  });
});
