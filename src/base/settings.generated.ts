// Generated from collector/schema/settings.js by `npm run generate`. Do not edit.

/** The environment variables that the collector reads. */
export const Setting = {
  /** The folder to record into. Without it the collector does nothing. */
  spool: "HOTWARP_SPOOL",
  /** The features that are switched off, with commas between them. */
  off: "HOTWARP_OFF",
  /** The paths of CUPTI to try, best first, with colons between them. */
  cuptiLibraries: "HOTWARP_CUPTI_LIBRARIES",
  /** A copy of the user's own OCL_ICD_FILENAMES, which a loader may cut short. */
  openClVendors: "HOTWARP_OPENCL_VENDORS",
  /** The collector's path, if the preloaded stub is to load it at once. */
  loadAtStart: "HOTWARP_LOAD_AT_START",
  /** A process id. Only its direct children record. */
  onlyChildOf: "HOTWARP_ONLY_CHILD_OF",
  /** The ordinals of the GPUs to sample and measure, with commas between them. */
  devices: "HOTWARP_DEVICES",
  /** A fixed period of PC sampling, as the log2 of GPU cycles. */
  samplingPeriodLog2: "HOTWARP_SAMPLING_PERIOD_LOG2",
  /** When the run began on the monotonic clock, so that all processes share one window. */
  startNs: "HOTWARP_START_NS",
  /** How long after the start the recording window opens. */
  delayNs: "HOTWARP_DELAY_NS",
  /** How long the recording window stays open. */
  durationNs: "HOTWARP_DURATION_NS",
  /** The name of an NVTX range. The window is open only within it. */
  range: "HOTWARP_RANGE",
  /** 1 to open the window only from cudaProfilerStart to cudaProfilerStop. */
  profilerApi: "HOTWARP_PROFILER_API",
  /** 1 to sleep until `attach` or `top` asks for a window. */
  standby: "HOTWARP_STANDBY",
  /** Where processes on standby have their sockets, in place of /tmp/hotwarp-UID. Only a user sets it. */
  standbyFolder: "HOTWARP_STANDBY_FOLDER",
  /** On standby: never sleep, and keep this much of the past in the ring. */
  keepLastNs: "HOTWARP_KEEP_LAST_NS",
  /** The most that the segments of one process's ring may take. */
  ringBytes: "HOTWARP_RING_BYTES",
  /** With a number after it, the folder in which a slow step is saved. */
  slowStepPrefix: "HOTWARP_SLOW_STEP_PREFIX",
  /** How many such folders there may be. */
  slowStepSaves: "HOTWARP_SLOW_STEP_SAVES",
  /** "probes", or a list of "counts" (SASS metrics) and "counters". A final * repeats the last for every launch. */
  passes: "HOTWARP_PASSES",
  /** The hardware counters to read, by CUPTI's names, with commas between them. */
  metrics: "HOTWARP_METRICS",
  /** Further counters, for kernels that have tensor core instructions. */
  tensorMetrics: "HOTWARP_MATRIX_METRICS",
  /** The metrics as the user named them. They are only copied into the spool. */
  askedMetrics: "HOTWARP_ASKED_METRICS",
  /** A POSIX extended pattern. Only kernels whose name or source file matches are measured. */
  kernels: "HOTWARP_KERNELS",
  /** 1 if the pattern of kernels ignores case. */
  kernelsAnyCase: "HOTWARP_KERNELS_ANY_CASE",
  /** The socket on which `hotwarp capture` is to be offered launches. */
  capture: "HOTWARP_CAPTURE",
  /** The Node that runs the PTX rewriter. */
  node: "HOTWARP_NODE",
  /** The PTX rewriter's script. */
  rewriter: "HOTWARP_REWRITER",
  /** The PTX rewriter's LD_LIBRARY_PATH. */
  rewriterLibraries: "HOTWARP_REWRITER_LIBRARIES",
  /** How long the PTX rewriter may take over one kernel. Only a user sets it. */
  rewriteMs: "HOTWARP_REWRITE_MS",
  /** hotwarp's cache folder, which the collector passes on to the PTX rewriter. */
  cache: "HOTWARP_CACHE",
  /** The text of --kernels, which the collector passes on to the PTX rewriter. */
  filter: "HOTWARP_FILTER",
  /** A file that gives the counters of each name in COMPUTE_PROFILE's config. */
  legacyCounters: "HOTWARP_LEGACY_COUNTERS",
  /** The Node that turns a spool into COMPUTE_PROFILE's log. */
  legacyNode: "HOTWARP_LEGACY_NODE",
  /** hotwarp's own script, for that Node to run. */
  legacyScript: "HOTWARP_LEGACY_SCRIPT",
} as const;

/** What is recorded unless switched off, with the help for its `--no-…` option. */
export const FEATURES = {
  sampling: 'sample device code: record the timeline only',
  arguments: "record the arguments of each kernel's first launches, which the address analysis needs",
  host: "sample the host's threads or time their file accesses",
  callSites: 'record the host stacks behind GPU calls',
  operators: "record PyTorch's operators, modules and record_function scopes",
  memory: 'record allocations',
  unifiedMemory: 'record faults and migrations of managed memory',
  peerCopies: 'record copies between GPUs',
  graphOrigins: 'tie graph nodes to where they were captured',
  openacc: 'record OpenACC regions',
  collectives: "record the sizes and algorithms of NCCL's collectives",
  gpuState: 'read utilisation, clocks and power',
  concurrentKernels: 'let kernels overlap: time each one alone',
  waitCheck: 'keep --deep and --instrument away from kernels that poll memory: you know that none waits for another',
  deepSleep: 'stop CUPTI on standby: launches cost more, but graphs have lines and a capture cannot be broken',
  children: 'record the processes that the program starts',
  preload: 'use LD_PRELOAD, which file accesses and sampling from the start need',
} as const;

/** The name of each feature in HOTWARP_OFF. */
export const FeatureName = {
  sampling: "sampling",
  arguments: "arguments",
  host: "host",
  callSites: "call-sites",
  operators: "operators",
  memory: "memory",
  unifiedMemory: "unified-memory",
  peerCopies: "peer-copies",
  graphOrigins: "graph-origins",
  openacc: "openacc",
  collectives: "collectives",
  gpuState: "gpu-state",
  concurrentKernels: "concurrent-kernels",
  waitCheck: "wait-check",
  deepSleep: "deep-sleep",
  children: "children",
  preload: "preload",
  cuda: "cuda",
  perfEvents: "perf-events",
  samplingClaim: "sampling-claim",
} as const;
