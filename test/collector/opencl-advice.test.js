import { expect, test } from 'vitest';
import { recordOpenCl } from '../support/opencl.js';
import { hasOpenCl } from '../support/tools.js';

test.skipIf(!hasOpenCl).for(['blocking-reads', 'repeated-builds', 'work-group-size', 'debug-build'])(
  '%s is found in the slow form alone',
  async (rule) => {
    const rulesOf = async (form) => (await recordOpenCl(`${form} ${rule}`)).report.findings.map((own) => own.rule);
    expect(await rulesOf('slow')).toContain(rule);
    expect(await rulesOf('mended')).not.toContain(rule);
  },
);
