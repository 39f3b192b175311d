// A short run of scripts/fuzz.js.
import { afterAll, describe, expect, test } from 'vitest';
import { hasFakes, nvcc } from '../support/tools.js';
import { Fuzzer } from './fuzzer.js';
import { TARGETS } from './targets.js';

const FILES = {
  spool: 30,
  elf: 40,
  'host-elf': 40,
  dwarf: 40,
  'fat-binary': 60,
  ptx: 20,
  text: 50,
  json: 50,
  manifest: 4,
  code: 4,
};

describe.skipIf(!hasFakes || !nvcc)('a damaged file is read or refused, and nothing else', () => {
  const fuzzer = new Fuzzer();
  afterAll(() => fuzzer.close());

  test.for(Object.keys(TARGETS))('%s', async (target) => {
    const findings = [];
    for (let index = 0; index < (FILES[target] ?? 2); index++) {
      const { kind, detail } = await fuzzer.run(target, 'ci', index);
      if (kind !== 'read' && kind !== 'refused') findings.push({ index, kind, detail });
    }
    expect(findings, `To keep the files: node scripts/fuzz.js --seed ci ${target}`).toEqual([]);
  });
});
