/** The hardware counters behind a kernel's speed of light and limiter, by CUPTI's names. */

export const OF_PEAK = '.avg.pct_of_peak_sustained_elapsed';

/**
 * A kernel's compute, or memory, speed of light is the throughput of its busiest unit. CUPTI's own roll-ups over all
 * units take nine passes. These are the units that come out on top in practice, and take four together with the rest.
 */
export const COMPUTE_UNITS: Record<string, string> = {
  [`sm__issue_active${OF_PEAK}`]: 'instruction issue',
  [`sm__inst_executed_pipe_xu${OF_PEAK}`]: 'the special-function unit',
  [`sm__pipe_fp64_cycles_active${OF_PEAK}`]: 'the fp64 unit',
  [`sm__pipe_tensor_cycles_active${OF_PEAK}`]: 'the tensor cores',
  [`sm__pipe_alu_cycles_active${OF_PEAK}`]: 'the integer and logic unit',
  [`sm__pipe_fmaheavy_cycles_active${OF_PEAK}`]: 'the multiply-add unit',
  [`sm__inst_executed_pipe_lsu${OF_PEAK}`]: 'the load and store unit',
  [`sm__inst_executed_pipe_adu${OF_PEAK}`]: 'the address and branch unit',
};

/** The counters of each part of the memory system. The links between L1 and L2 belong to neither level. */
export const L1_UNITS: Record<string, string> = {
  [`l1tex__data_pipe_lsu_wavefronts${OF_PEAK}`]: 'L1 and shared memory',
  [`l1tex__lsuin_requests${OF_PEAK}`]: 'L1 and shared memory',
};

export const L2_UNITS: Record<string, string> = {
  [`lts__t_sectors${OF_PEAK}`]: 'L2',
  [`lts__t_tag_requests${OF_PEAK}`]: 'L2',
  [`lts__d_sectors${OF_PEAK}`]: 'L2',
  [`lts__xbar2lts_cycles_active${OF_PEAK}`]: 'L2',
  [`lts__lts2xbar_cycles_active${OF_PEAK}`]: 'L2',
};

export const DRAM_UNITS: Record<string, string> = { [`gpu__dram_throughput${OF_PEAK}`]: 'device memory' };

export const MEMORY_UNITS: Record<string, string> = {
  ...DRAM_UNITS,
  ...L1_UNITS,
  [`l1tex__m_xbar2l1tex_read_sectors${OF_PEAK}`]: 'the link from L2 to L1',
  [`l1tex__m_l1tex2xbar_req_cycles_active${OF_PEAK}`]: 'the link from L1 to L2',
  ...L2_UNITS,
};

/** Nsight Compute's files have the roll-ups. */
export const COMPUTE_ROLL_UP = `sm__throughput${OF_PEAK}`;
export const LEVEL_ROLL_UPS = {
  L1: 'l1tex__throughput.avg.pct_of_peak_sustained_active',
  L2: `lts__throughput${OF_PEAK}`,
} as const;
export const MEMORY_ROLL_UP = `gpu__compute_memory_throughput${OF_PEAK}`;

const MEASURED = {
  durationNs: 'gpu__time_duration.sum',
  cyclesPerSecond: 'sm__cycles_elapsed.avg.per_second',
  occupancyPercent: 'sm__warps_active.avg.pct_of_peak_sustained_active',
  dramReadBytes: 'dram__bytes_read.sum',
  dramWrittenBytes: 'dram__bytes_write.sum',
  l1HitPercent: 'l1tex__t_sector_hit_rate.pct',
  l1Sectors: 'l1tex__t_sectors.sum',
  l2HitPercent: 'lts__t_sector_hit_rate.pct',
  l2Sectors: 'lts__t_sectors.sum',
  instructions: 'sm__inst_executed.sum',
  busiestSmCycles: 'sm__cycles_active.max',
  meanSmCycles: 'sm__cycles_active.avg',
} as const;

export const Counter = {
  ...MEASURED,
  /** Nsight Compute works these two out, and CUPTI does not have them. */
  possibleOccupancyPercent: 'sm__maximum_warps_per_active_cycle_pct',
  waves: 'launch__waves_per_multiprocessor',
} as const;

/** Consumer Blackwell's names for the counters of DRAM bytes. */
export const COUNTER_ALIASES: Record<string, string> = {
  [Counter.dramReadBytes]: 'dram__bytes_op_read.sum',
  [Counter.dramWrittenBytes]: 'dram__bytes_op_write.sum',
};

export const TENSOR_COUNTERS: readonly string[] = ['bf16_dst_fp32', 'fp16', 'fp64', 'fp8', 'int8', 'tf32_dst_fp32'].map(
  (operands) => `sm__ops_path_tensor_src_${operands}.sum`,
);
export const PEAK_PER_CYCLE = '.peak_sustained';

export const LIMITER_COUNTERS: readonly string[] = [
  ...Object.values(MEASURED),
  ...Object.values(COUNTER_ALIASES),
  ...Object.keys(COMPUTE_UNITS),
  ...Object.keys(MEMORY_UNITS),
];
