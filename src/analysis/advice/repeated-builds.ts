import { counted, formatDuration } from '../../base/format.ts';
import { inSite, LEAST_SAVING_NS, placeOf, type Rule } from './rule.ts';

const FEWEST_REPEATS = 2;

export const repeatedBuilds: Rule = {
  id: 'repeated-builds',
  check({ rebuilds }) {
    if (!rebuilds || rebuilds.count < FEWEST_REPEATS || rebuilds.timeNs < LEAST_SAVING_NS) return [];
    const { count, timeNs, kernels = '', ...site } = rebuilds;
    return [
      {
        summary: `The same OpenCL source is built ${counted(count, 'more time')}${inSite(site)}, which takes ${formatDuration(timeNs)}.`,
        advice: 'Build it once, and keep the cl_program.',
        kernel: kernels.split(';')[0] || undefined,
        ...placeOf(site),
        savingNs: timeNs,
        evidence: { builds: count, timeNs },
      },
    ];
  },
};
