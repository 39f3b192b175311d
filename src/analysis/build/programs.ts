/** Device code that was compiled while the program ran: OpenCL builds and the driver's JIT. */

import { type Table, table } from '../../base/table.ts';
import { derivedTable } from '../../profile/derived/table.ts';
import { sqlText } from '../../profile/sql.ts';
import type { ProfileStore } from '../../profile/store.ts';
import type { Site } from '../host/sites.ts';
import { durationColumn, textColumn } from '../report/columns.ts';
import { defineSection } from '../report/section.ts';
import type { Report } from '../report/types.ts';

/** One build of an OpenCL program. */
export interface ProgramBuild {
  startNs: number;
  durationNs: number;
  /** The names of its kernels, separated by semicolons. */
  kernels?: string;
  options?: string;
  log?: string;
  error?: string;
}

/** Builds of an OpenCL source that had been built before with the same options. */
export interface Rebuilds extends Site {
  count: number;
  timeNs: number;
  kernels?: string;
}

/** The time that the driver spent compiling PTX, and fetching what it had compiled before. */
export const jitTimes = derivedTable<{ kind: string; count: number; timeNs: number }[]>('jit-times', (store) =>
  store.rowsIfAny(
    'compilations',
    'SELECT kind, count(*) AS count, sum(duration_ns) AS timeNs FROM compilations GROUP BY kind',
  ),
);

export const repeatedBuilds = derivedTable<Rebuilds | undefined>('repeated-builds', async (store) => {
  const [found] = await store.rowsIfAny<Rebuilds>(
    'programs',
    `SELECT count(*) AS count, sum(again.duration_ns) AS timeNs, mode(kernels) AS kernels,
      mode(function) AS function, mode(file) AS file, mode(line) AS line
    FROM (
      FROM programs WHERE error IS NULL AND source <> ''
      QUALIFY row_number() OVER (PARTITION BY process, source, options ORDER BY start_ns) > 1
        -- A window has the builds from before it too, for their sources.
        AND start_ns >= 0
    ) AS again
    ASOF LEFT JOIN (FROM whole.calls WHERE kind = 'compile') AS calls
      ON again.process = calls.process AND again.start_ns + again.duration_ns >= calls.start_ns
    LEFT JOIN stacks ON stacks.process = calls.process AND stacks.stack = calls.stack`,
  );
  return found?.count ? found : undefined;
});

const programBuilds = derivedTable<ProgramBuild[]>('program-builds', (store) =>
  store.rowsIfAny(
    'programs',
    `
    SELECT start_ns AS startNs, duration_ns AS durationNs, kernels, nullif(options, '') AS options,
      nullif(trim(log, e' \\n'), '') AS log, error
    FROM programs ORDER BY start_ns`,
  ),
);

function programsTable({ programs }: Pick<Report, 'programs'>): Table {
  return table<ProgramBuild>(
    [
      durationColumn('Start', 'start_ns', (build) => build.startNs),
      durationColumn('Build time', 'duration_ns', (build) => build.durationNs),
      textColumn('Result', 'error', (build) => build.error ?? 'built'),
      textColumn('Options', 'options', (build) => build.options),
      textColumn('Kernels', 'kernels', (build) => build.kernels?.replaceAll(';', ', ')),
      { key: 'log', value: (build) => build.log },
    ],
    programs,
  );
}

/** The source of the last OpenCL program that was built with this kernel. */
export async function programSourceOf(store: ProfileStore, kernel: string): Promise<string | undefined> {
  const [program] = await store.rowsIfAny<{ source: string }>(
    'programs',
    `SELECT source FROM whole.programs WHERE source <> '' AND list_contains(string_split(kernels, ';'), ${sqlText(kernel)})
    ORDER BY start_ns DESC LIMIT 1`,
  );
  return program?.source;
}

export const programsSection = defineSection({
  heading: 'OpenCL programs',
  provides: { programs: ({ store }) => programBuilds(store) },
  reads: ['programs'],
  tables: (report) => [programsTable(report)],
  whenEmpty: 'No OpenCL program was built.',
  footnote: ({ programs }) =>
    programs.flatMap(({ log }, index) => (log ? [`Log of build ${index + 1}:\n${log}`] : [])).join('\n\n'),
});
