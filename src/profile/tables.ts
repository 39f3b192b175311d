/** The tables of a profile. docs/formats.md explains them. Any value may be NULL: not measured. */

export type ColumnType = 'int' | 'long' | 'double' | 'bool' | 'text';

/** What the `process` and `device` columns hold: indices into the manifest's `processes` and `devices`. */
export type ProcessIndex = number;
export type DeviceIndex = number;

const INTERVAL = { start_ns: 'long', duration_ns: 'long' } as const;

const WORK = {
  process: 'int',
  device: 'int',
  context: 'long',
  stream: 'long',
  correlation: 'long',
  ...INTERVAL,
  queued_ns: 'long',
  submitted_ns: 'long',
  graph: 'long',
  graph_node: 'long',
  capture_correlation: 'long',
} as const;

const SHAPE = {
  grid_x: 'long',
  grid_y: 'long',
  grid_z: 'long',
  block_x: 'int',
  block_y: 'int',
  block_z: 'int',
} as const;

export const TABLES = {
  kernels: {
    ...WORK,
    name: 'text',
    symbol: 'text',
    ...SHAPE,
    cluster_blocks: 'int',
    global_x: 'long',
    global_y: 'long',
    global_z: 'long',
    registers: 'int',
    static_shared_bytes: 'int',
    dynamic_shared_bytes: 'int',
    local_bytes: 'int',
    cooperative: 'bool',
    pass: 'int',
    disturbed: 'bool',
    disturbed_ns: 'long',
  },
  copies: { ...WORK, kind: 'text', bytes: 'long', source_memory: 'text', target_memory: 'text', peer_device: 'int' },
  fills: { ...WORK, bytes: 'long' },
  graph_runs: WORK,
  calls: {
    process: 'int',
    thread: 'long',
    correlation: 'long',
    ...INTERVAL,
    name: 'text',
    kind: 'text',
    error: 'text',
    captured: 'bool',
    stack: 'long',
    stack_weight: 'int',
  },
  waits: {
    process: 'int',
    correlation: 'long',
    ...INTERVAL,
    kind: 'text',
    context: 'long',
    stream: 'long',
    event: 'long',
  },
  event_records: { process: 'int', correlation: 'long', context: 'long', stream: 'long', event: 'long' },
  allocations: {
    process: 'int',
    device: 'int',
    stream: 'long',
    correlation: 'long',
    start_ns: 'long',
    address: 'long',
    bytes: 'long',
    memory: 'text',
    released: 'bool',
  },
  ranges: {
    process: 'int',
    thread: 'long',
    ...INTERVAL,
    name: 'text',
    domain: 'text',
    kind: 'text',
    depth: 'int',
    unfinished: 'bool',
    partial: 'bool',
  },
  operators: {
    process: 'int',
    operator: 'long',
    name: 'text',
    inputs: 'text',
    outermost: 'text',
    module: 'text',
    module_class: 'text',
    is_backward: 'bool',
    file: 'text',
    line: 'int',
  },
  operator_calls: { process: 'int', correlation: 'long', operator: 'long', invocation: 'long' },
  collectives: {
    process: 'int',
    correlation: 'long',
    operation: 'text',
    input_bytes: 'long',
    output_bytes: 'long',
    data_type: 'text',
    communicator: 'text',
    ranks: 'int',
    rank: 'int',
    peer: 'int',
    sequence: 'long',
    algorithm: 'text',
    protocol: 'text',
  },
  compilations: { process: 'int', correlation: 'long', ...INTERVAL, kind: 'text' },
  graph_nodes: { process: 'int', node: 'long', original: 'long', correlation: 'long' },
  samples: {
    process: 'int',
    device: 'int',
    ...INTERVAL,
    period_cycles: 'long',
    module: 'text',
    symbol: 'text',
    pc: 'int',
    file: 'text',
    line: 'int',
    stall: 'text',
    samples: 'long',
    not_issued: 'long',
    pass: 'int',
  },
  sample_batches: {
    process: 'int',
    device: 'int',
    ...INTERVAL,
    period_cycles: 'long',
    samples: 'long',
    dropped: 'long',
    outside_kernels: 'long',
  },
  instruction_counts: {
    process: 'int',
    correlation: 'long',
    module: 'text',
    symbol: 'text',
    pc: 'int',
    file: 'text',
    line: 'int',
    executed: 'long',
    threads: 'long',
    threads_on: 'long',
    divergent: 'long',
    global_sectors: 'long',
    ideal_global_sectors: 'long',
    local_sectors: 'long',
    shared_wavefronts: 'long',
    ideal_shared_wavefronts: 'long',
    ideal_local_sectors: 'long',
    global_bytes: 'long',
    local_bytes: 'long',
    shared_bytes: 'long',
    cycles: 'double',
    active_histogram: 'text',
    on_histogram: 'text',
  },
  counters: { process: 'int', correlation: 'long', metric: 'text', value: 'double' },
  arguments: { process: 'int', correlation: 'long', parameter: 'int', byte_offset: 'int', value: 'long' },
  disturbances: { process: 'int', ...INTERVAL },
  overheads: { process: 'int', thread: 'long', ...INTERVAL, kind: 'text' },
  totals: {
    process: 'int',
    device: 'int',
    of: 'text',
    name: 'text',
    count: 'long',
    bytes: 'long',
    total_ns: 'long',
    median_ns: 'long',
    min_ns: 'long',
    max_ns: 'long',
    stddev_ns: 'long',
    ...SHAPE,
    flops: 'double',
  },
  metric_totals: {
    process: 'int',
    name: 'text',
    metric: 'text',
    launches: 'long',
    min: 'double',
    max: 'double',
    mean: 'double',
  },
  dependencies: { process: 'int', correlation: 'long', awaited: 'long' },
  programs: {
    process: 'int',
    ...INTERVAL,
    kernels: 'text',
    options: 'text',
    source: 'text',
    log: 'text',
    error: 'text',
  },
  unified_memory: {
    process: 'int',
    device: 'int',
    ...INTERVAL,
    kind: 'text',
    address: 'long',
    bytes: 'long',
    faults: 'long',
  },
  gpu_states: {
    process: 'int',
    device: 'int',
    start_ns: 'long',
    busy_percent: 'int',
    memory_busy_percent: 'int',
    sm_clock_mhz: 'int',
    memory_clock_mhz: 'int',
    power_mw: 'int',
    celsius: 'int',
    throttling: 'text',
  },
  threads: { process: 'int', thread: 'long', name: 'text', user_ns: 'long', kernel_ns: 'long' },
  host_samples: { process: 'int', thread: 'long', ...INTERVAL, stack: 'long', state: 'text', system_call: 'text' },
  host_calls: { process: 'int', thread: 'long', ...INTERVAL, kind: 'text', name: 'text', file: 'text', line: 'int' },
  file_accesses: {
    process: 'int',
    thread: 'long',
    ...INTERVAL,
    stack: 'long',
    operation: 'text',
    path: 'text',
    bytes: 'long',
    calls: 'long',
  },
  stacks: {
    process: 'int',
    stack: 'long',
    frame: 'long',
    function: 'text',
    file: 'text',
    line: 'int',
    is_users: 'bool',
    operator: 'text',
    activity: 'text',
    in_profiler: 'bool',
  },
  frames: {
    process: 'int',
    frame: 'long',
    caller: 'long',
    function: 'text',
    file: 'text',
    line: 'int',
    object: 'text',
  },
} as const satisfies Record<string, Record<string, ColumnType>>;

export type TableName = keyof typeof TABLES;
export type Columns<Table extends TableName> = (typeof TABLES)[Table];

type ValueOf<Type> = Type extends 'text' ? string : Type extends 'bool' ? boolean : number;
export type Row<Table extends TableName> = { -readonly [Name in keyof Columns<Table>]?: ValueOf<Columns<Table>[Name]> };

export const TABLE_NAMES = Object.keys(TABLES) as TableName[];

export function columnsOf(table: TableName): [string, ColumnType][] {
  return Object.entries(TABLES[table]);
}

export type CallKind =
  'launch' | 'graph-launch' | 'copy' | 'fill' | 'wait' | 'allocate' | 'release' | 'compile' | 'other';
export type RangeKind = 'thread' | 'process' | 'mark';

/** What was measured of a launch: the `pass` column. */
export const Pass = { none: 0, counts: 1, counters: 2, probes: 3 } as const;

/** What runs on a GPU. */
export const WORK_TABLES: readonly TableName[] = ['kernels', 'copies', 'fills', 'graph_runs'];
