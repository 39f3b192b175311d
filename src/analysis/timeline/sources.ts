/** Every table that has a place on the timeline, as events of one shape. */

import type { ProfileStore } from '../../profile/store.ts';
import type { TableName } from '../../profile/tables.ts';
import type { LaneFamily } from './types.ts';

/** Each field but the first two is SQL. */
interface Source {
  table: TableName;
  family: LaneFamily;
  kind: string;
  name: string;
  relation?: string;
  owner?: string;
  slot?: string;
  variant?: string;
  duration?: string;
  correlation?: string;
  /** The columns of `EventFacts` that it has. */
  facts?: string;
}

const ON_STREAM = { family: 'stream', owner: 'device', slot: 'stream', correlation: 'correlation' } as const;
const directionOf = (
  kind: string,
): string => `CASE ${kind} WHEN 'HtoD' THEN 'Host to device' WHEN 'DtoH' THEN 'Device to host'
  WHEN 'DtoD' THEN 'Device to device' WHEN 'PtoP' THEN 'Peer to peer' ELSE ${kind} END`;

const SOURCES: Source[] = [
  {
    ...ON_STREAM,
    table: 'kernels',
    kind: "'kernel'",
    name: 'name',
    duration: 'coalesce(duration_ns, disturbed_ns)',
    facts: `disturbed, if(grid_x IS NULL, NULL, [grid_x, grid_y, grid_z]) AS grid,
      if(block_x IS NULL, NULL, [block_x, block_y, block_z]) AS block`,
  },
  { ...ON_STREAM, table: 'copies', kind: "'copy'", name: directionOf('kind'), facts: 'bytes' },
  { ...ON_STREAM, table: 'fills', kind: "'fill'", name: "'Fill'", facts: 'bytes' },
  { ...ON_STREAM, table: 'graph_runs', kind: "'graph'", name: "'Graph, traced as a whole'" },
  {
    table: 'unified_memory',
    family: 'migration',
    owner: 'device',
    variant: directionOf('kind'),
    kind: "if(kind LIKE '_to_', 'migration', 'fault')",
    name: directionOf('kind'),
    facts: 'bytes',
  },
  { table: 'programs', family: 'build', kind: "'build'", name: "'Build'", variant: "'Builds'", facts: 'error' },
  { table: 'compilations', family: 'build', kind: "'build'", name: "'Compile'", variant: "'Compiling'" },
  { table: 'disturbances', family: 'build', kind: "'measuring'", name: "'Measuring'", variant: "'Deep analysis'" },
  {
    table: 'overheads',
    family: 'build',
    kind: "'measuring'",
    name: "'hotwarp: ' || kind",
    variant: "'Profiler overhead'",
  },
  {
    table: 'ranges',
    relation: '(FROM ranges WHERE depth IS NOT NULL UNION ALL BY NAME FROM nested_ranges)',
    family: 'range',
    owner: 'thread',
    slot: 'depth',
    variant: 'domain',
    kind: "'range'",
    name: 'name',
  },
  {
    table: 'calls',
    family: 'call',
    owner: 'thread',
    kind: "CASE WHEN error IS NOT NULL THEN 'failure' WHEN kind = 'wait' THEN 'wait' ELSE 'call' END",
    name: 'name',
    correlation: 'correlation',
    facts: 'error, stack',
  },
  {
    table: 'file_accesses',
    family: 'file',
    owner: 'thread',
    kind: "'file'",
    name: "operation || ' ' || path",
    facts: 'bytes, stack',
  },
  {
    table: 'host_samples',
    relation: '(FROM host_samples LEFT JOIN stacks USING (process, stack))',
    family: 'sample',
    owner: 'thread',
    kind: "if(state = 'blocked', 'blocked', 'cpu')",
    name: "if(state = 'blocked', 'blocked in ' || system_call, function)",
    facts: 'stack',
  },
];

/** Imported ranges, and those that may overlap, come with no depth. Theirs is the number that are open as they start. */
export const NESTED_RANGES = `
  WITH loose AS (
    SELECT process, thread, start_ns, coalesce(duration_ns, 0) AS duration_ns, name, row_number() OVER () AS id,
      if(kind = 'thread', NULL, if(kind = 'mark', 'marks', 'start and end')) AS domain
    FROM ranges WHERE depth IS NULL AND start_ns IS NOT NULL
  ), edges AS (
    SELECT *, unnest([1, -1]) AS step, unnest([start_ns, start_ns + greatest(1, duration_ns)]) AS time_ns FROM loose
  )
  SELECT process, thread, start_ns, duration_ns, name, domain,
    least(63, sum(step) OVER (
      PARTITION BY process, thread, domain ORDER BY time_ns, step, duration_ns DESC, id ROWS UNBOUNDED PRECEDING) - 1)::INTEGER AS depth
  FROM edges QUALIFY step = 1`;

export const LANE_KEY = 'process, family, owner, slot, variant';

function eventsOf(source: Source, withFacts: boolean): string {
  const { table, family, kind, name, relation = table, duration = 'duration_ns', facts } = source;
  const { owner = 'NULL', slot = 'NULL', variant = 'NULL', correlation = 'NULL' } = source;
  return `SELECT process, '${family}' AS family, coalesce(${owner}, -1)::BIGINT AS owner, coalesce(${slot}, 0)::BIGINT AS slot,
      coalesce(${variant}, '') AS variant, ${kind} AS kind, coalesce(${name}, '') AS name, start_ns,
      greatest(0, ${duration}) AS duration_ns, ${correlation}::BIGINT AS correlation${withFacts && facts ? `, ${facts}` : ''}
    FROM ${relation} WHERE start_ns IS NOT NULL`;
}

/** A query for each table that has rows, and that `isWanted`. */
export function eventQueries(
  store: ProfileStore,
  isWanted: (family: LaneFamily) => boolean = () => true,
  withFacts = false,
): string[] {
  return SOURCES.filter(({ table, family }) => store.rowCount(table) > 0 && isWanted(family)).map((source) =>
    eventsOf(source, withFacts),
  );
}

export function unionOf(queries: string[]): string {
  return `(${queries.join(' UNION ALL BY NAME ')})`;
}
