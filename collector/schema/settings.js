// What hotwarp tells the collector, through the environment. After a change, run `npm run generate`.
// The variables' names are released, so they stay. An empty variable means the same as an unset one.

/** Each is [the variable, what it holds]. */
export const SETTINGS = {
  spool: ['HOTWARP_SPOOL', 'The folder to record into. Without it the collector does nothing.'],
  off: ['HOTWARP_OFF', 'The features that are switched off, with commas between them.'],
  cuptiLibraries: ['HOTWARP_CUPTI_LIBRARIES', 'The paths of CUPTI to try, best first, with colons between them.'],
  openClVendors: [
    'HOTWARP_OPENCL_VENDORS',
    "A copy of the user's own OCL_ICD_FILENAMES, which a loader may cut short.",
  ],
  loadAtStart: ['HOTWARP_LOAD_AT_START', "The collector's path, if the preloaded stub is to load it at once."],
  onlyChildOf: ['HOTWARP_ONLY_CHILD_OF', 'A process id. Only its direct children record.'],
  devices: ['HOTWARP_DEVICES', 'The ordinals of the GPUs to sample and measure, with commas between them.'],
  samplingPeriodLog2: ['HOTWARP_SAMPLING_PERIOD_LOG2', 'A fixed period of PC sampling, as the log2 of GPU cycles.'],

  startNs: ['HOTWARP_START_NS', 'When the run began on the monotonic clock, so that all processes share one window.'],
  delayNs: ['HOTWARP_DELAY_NS', 'How long after the start the recording window opens.'],
  durationNs: ['HOTWARP_DURATION_NS', 'How long the recording window stays open.'],
  range: ['HOTWARP_RANGE', 'The name of an NVTX range. The window is open only within it.'],
  profilerApi: ['HOTWARP_PROFILER_API', '1 to open the window only from cudaProfilerStart to cudaProfilerStop.'],

  standby: ['HOTWARP_STANDBY', '1 to sleep until `attach` or `top` asks for a window.'],
  standbyFolder: [
    'HOTWARP_STANDBY_FOLDER',
    'Where processes on standby have their sockets, in place of /tmp/hotwarp-UID. Only a user sets it.',
  ],
  keepLastNs: ['HOTWARP_KEEP_LAST_NS', 'On standby: never sleep, and keep this much of the past in the ring.'],
  ringBytes: ['HOTWARP_RING_BYTES', "The most that the segments of one process's ring may take."],
  slowStepPrefix: ['HOTWARP_SLOW_STEP_PREFIX', 'With a number after it, the folder in which a slow step is saved.'],
  slowStepSaves: ['HOTWARP_SLOW_STEP_SAVES', 'How many such folders there may be.'],

  passes: [
    'HOTWARP_PASSES',
    '"probes", or a list of "counts" (SASS metrics) and "counters". A final * repeats the last for every launch.',
  ],
  metrics: ['HOTWARP_METRICS', "The hardware counters to read, by CUPTI's names, with commas between them."],
  tensorMetrics: ['HOTWARP_MATRIX_METRICS', 'Further counters, for kernels that have tensor core instructions.'],
  askedMetrics: ['HOTWARP_ASKED_METRICS', 'The metrics as the user named them. They are only copied into the spool.'],
  kernels: [
    'HOTWARP_KERNELS',
    'A POSIX extended pattern. Only kernels whose name or source file matches are measured.',
  ],
  kernelsAnyCase: ['HOTWARP_KERNELS_ANY_CASE', '1 if the pattern of kernels ignores case.'],

  capture: ['HOTWARP_CAPTURE', 'The socket on which `hotwarp capture` is to be offered launches.'],

  node: ['HOTWARP_NODE', 'The Node that runs the PTX rewriter.'],
  rewriter: ['HOTWARP_REWRITER', "The PTX rewriter's script."],
  rewriterLibraries: ['HOTWARP_REWRITER_LIBRARIES', "The PTX rewriter's LD_LIBRARY_PATH."],
  rewriteMs: ['HOTWARP_REWRITE_MS', 'How long the PTX rewriter may take over one kernel. Only a user sets it.'],
  cache: ['HOTWARP_CACHE', "hotwarp's cache folder, which the collector passes on to the PTX rewriter."],
  filter: ['HOTWARP_FILTER', 'The text of --kernels, which the collector passes on to the PTX rewriter.'],

  legacyCounters: [
    'HOTWARP_LEGACY_COUNTERS',
    "A file that gives the counters of each name in COMPUTE_PROFILE's config.",
  ],
  legacyNode: ['HOTWARP_LEGACY_NODE', "The Node that turns a spool into COMPUTE_PROFILE's log."],
  legacyScript: ['HOTWARP_LEGACY_SCRIPT', "hotwarp's own script, for that Node to run."],
};

/** What is recorded unless switched off, with the help for its `--no-…` option. HOTWARP_OFF has the dashed names. */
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
};

/** Features that have no option, and are switched off only through HOTWARP_OFF. */
export const HIDDEN_FEATURES = {
  cuda: 'record CUDA',
  perfEvents: 'sample the host with perf_event_open',
  samplingClaim: 'agree with other processes on which of them samples a GPU',
};
