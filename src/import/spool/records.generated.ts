// Generated from collector/schema/records.js by `npm run generate`. Do not edit.
// Each struct gives its SIZE in bytes, its enums, and each field's offset in bytes.

export const SPOOL_MAGIC = "HWSPOOL\n";
export const SPOOL_VERSION = 1;
export const NONE = 0xffffffff;

export const RecordType = {
  text: 1,
  fact: 2,
  call: 3,
  kernel: 4,
  memcpy: 5,
  memset: 6,
  allocation: 7,
  synchronization: 8,
  eventRecord: 9,
  rangeEdge: 10,
  compilation: 11,
  module: 12,
  sampleBatch: 13,
  graphNode: 14,
  stack: 15,
  hostSample: 16,
  threadTimes: 17,
  fileAccess: 18,
  dependency: 19,
  unifiedMemory: 20,
  gpuState: 21,
  serialisedLaunch: 22,
  sassMetrics: 23,
  hardwareCounter: 24,
  probed: 25,
  arguments: 26,
  overhead: 27,
  operator: 28,
  operatorCall: 29,
  collective: 30,
  tracedNode: 31,
  openAccStart: 32,
  openAccEnd: 33,
  commandBufferRun: 34,
  segment: 35,
} as const;

/** By record type: the size of the body today, and when it was first released. */
export const BODY_SIZES: Record<number, { size: number; releasedSize: number }> = {
  1: { size: 4, releasedSize: 4 },
  2: { size: 8, releasedSize: 8 },
  3: { size: 40, releasedSize: 40 },
  4: { size: 112, releasedSize: 112 },
  5: { size: 80, releasedSize: 80 },
  6: { size: 72, releasedSize: 72 },
  7: { size: 40, releasedSize: 40 },
  8: { size: 40, releasedSize: 40 },
  9: { size: 16, releasedSize: 16 },
  10: { size: 32, releasedSize: 32 },
  11: { size: 24, releasedSize: 24 },
  12: { size: 16, releasedSize: 16 },
  13: { size: 48, releasedSize: 48 },
  14: { size: 24, releasedSize: 24 },
  15: { size: 8, releasedSize: 8 },
  16: { size: 32, releasedSize: 32 },
  17: { size: 24, releasedSize: 24 },
  18: { size: 48, releasedSize: 48 },
  19: { size: 8, releasedSize: 8 },
  20: { size: 40, releasedSize: 40 },
  21: { size: 40, releasedSize: 40 },
  22: { size: 8, releasedSize: 8 },
  23: { size: 16, releasedSize: 16 },
  24: { size: 16, releasedSize: 16 },
  25: { size: 16, releasedSize: 16 },
  26: { size: 16, releasedSize: 16 },
  27: { size: 24, releasedSize: 24 },
  28: { size: 40, releasedSize: 40 },
  29: { size: 16, releasedSize: 16 },
  30: { size: 56, releasedSize: 56 },
  31: { size: 24, releasedSize: 24 },
  32: { size: 32, releasedSize: 32 },
  33: { size: 24, releasedSize: 24 },
  34: { size: 64, releasedSize: 64 },
  35: { size: 24, releasedSize: 24 },
};

export const FileHeader = {
  SIZE: 16,
  magic: [0, 1, 2, 3, 4, 5, 6, 7],
  version: 8,
  reserved: 12,
} as const;

export const Header = {
  SIZE: 8,
  /** Header, body and tail together. The next record starts at a multiple of 8. */
  size: 0,
  type: 4,
} as const;

/** An interned string. Followed by the text. */
export const Text = {
  SIZE: 4,
  id: 0,
} as const;

/** Anything rare: the process, devices, problems, the end. Followed by a JSON object. */
export const Fact = {
  SIZE: 8,
  timeNs: 0,
} as const;

/** A call to the CUDA or OpenCL API. */
export const Call = {
  SIZE: 40,
  Flags: { captured: 1, stackWeightShift: 8 },
  startNs: 0,
  endNs: 8,
  name: 16,
  thread: 20,
  correlation: 24,
  error: 28,
  /** The second byte is the log2 of how many calls this one's stack stands for. */
  flags: 32,
  stack: 36,
} as const;

/** The start of every Kernel, Memcpy and Memset. A time of 0 is unknown. */
export const Work = {
  SIZE: 64,
  startNs: 0,
  endNs: 8,
  queuedNs: 16,
  submittedNs: 24,
  graphNode: 32,
  device: 40,
  context: 44,
  stream: 48,
  correlation: 52,
  graph: 56,
  flags: 60,
} as const;

/** A launch as it ran. With the global-size flag its grid counts work-items, as OpenCL does, and not blocks. */
export const Kernel = {
  SIZE: 112,
  Flags: { cooperative: 1, globalSize: 2 },
  work: 0,
  name: 64,
  grid: [68, 72, 76],
  block: [80, 84, 88],
  registers: 92,
  staticSharedBytes: 96,
  dynamicSharedBytes: 100,
  localBytes: 104,
  clusterBlocks: 108,
} as const;

/** Directions and kinds of memory are numbered as CUPTI numbers them. The directions from 32 are OpenCL's. */
export const Memcpy = {
  SIZE: 80,
  Direction: { unknown: 0, toDevice: 1, toHost: 2, withinDevice: 8, map: 32, unmap: 33, migrate: 34 },
  work: 0,
  bytes: 64,
  direction: 72,
  sourceMemory: 73,
  targetMemory: 74,
  reserved: 75,
  peerDevice: 76,
} as const;

export const Memset = {
  SIZE: 72,
  work: 0,
  bytes: 64,
} as const;

export const Allocation = {
  SIZE: 40,
  timeNs: 0,
  address: 8,
  bytes: 16,
  device: 24,
  stream: 28,
  correlation: 32,
  isRelease: 36,
  memory: 38,
} as const;

/** Kinds are numbered as CUpti_ActivitySynchronizationType. */
export const Synchronization = {
  SIZE: 40,
  Kind: { forEvent: 1, streamForEvent: 2, forStream: 3, forDevice: 4 },
  startNs: 0,
  endNs: 8,
  kind: 16,
  context: 20,
  stream: 24,
  event: 28,
  correlation: 32,
  reserved: 36,
} as const;

/** A call to cudaEventRecord or cuEventRecord. */
export const EventRecord = {
  SIZE: 16,
  context: 0,
  stream: 4,
  event: 8,
  correlation: 12,
} as const;

/** One end of a range. Each is written as it happens, so a range that a crash leaves open is still seen. */
export const RangeEdge = {
  SIZE: 32,
  Edge: { push: 0, pop: 1, start: 2, end: 3, mark: 4 },
  timeNs: 0,
  id: 8,
  edge: 16,
  thread: 20,
  name: 24,
  domain: 28,
} as const;

/** The driver's JIT compiling PTX, or using its cache. Operations are CUpti_ActivityJitOperationType. */
export const Compilation = {
  SIZE: 24,
  startNs: 0,
  endNs: 8,
  operation: 16,
  correlation: 20,
} as const;

/** Followed by the cubin. */
export const Module = {
  SIZE: 16,
  crc: 0,
  loadedBy: 8,
  reserved: 12,
} as const;

/** PC samples. They have no time of their own, only the window of their batch. Followed by SampleCounts, sorted by module, function and offset. */
export const SampleBatch = {
  SIZE: 48,
  startNs: 0,
  endNs: 8,
  total: 16,
  dropped: 24,
  outsideKernels: 32,
  device: 40,
  periodLog2: 44,
} as const;

export const SampleCount = {
  SIZE: 24,
  moduleCrc: 0,
  function: 8,
  stall: 12,
  offset: 16,
  samples: 20,
} as const;

/** A graph node is made by a call, or is a clone of another node. */
export const GraphNode = {
  SIZE: 24,
  node: 0,
  original: 8,
  correlation: 16,
  reserved: 20,
} as const;

/** Followed by Frames, innermost first: the native ones, then Python's. */
export const Stack = {
  SIZE: 8,
  id: 0,
  reserved: 4,
} as const;

/** A native frame has its object's path and an address within it. A Python frame has a function and a line. */
export const Frame = {
  SIZE: 16,
  file: 0,
  function: 4,
  addressOrLine: 8,
} as const;

export const HostSample = {
  SIZE: 32,
  State: { user: 0, kernel: 1, blocked: 2 },
  startNs: 0,
  endNs: 8,
  thread: 16,
  stack: 20,
  state: 24,
  systemCall: 28,
} as const;

/** A thread's CPU times since it began. */
export const ThreadTimes = {
  SIZE: 24,
  userNs: 0,
  kernelNs: 8,
  thread: 16,
  name: 20,
} as const;

/** One slow call, or the last of several quick ones on the same file, with their totals. */
export const FileAccess = {
  SIZE: 48,
  Operation: { read: 0, write: 1, sync: 2 },
  startNs: 0,
  endNs: 8,
  bytes: 16,
  thread: 24,
  stack: 28,
  operation: 32,
  calls: 36,
  path: 40,
  reserved: 44,
} as const;

/** An entry of an OpenCL wait list. */
export const Dependency = {
  SIZE: 8,
  correlation: 0,
  awaited: 4,
} as const;

/** Kinds are numbered as CUPTI numbers its unified memory counters. */
export const UnifiedMemory = {
  SIZE: 40,
  startNs: 0,
  endNs: 8,
  value: 16,
  address: 24,
  kind: 32,
  device: 36,
} as const;

/** NVML's readings. One that the GPU does not give is NONE. */
export const GpuState = {
  SIZE: 40,
  timeNs: 0,
  device: 8,
  busyPercent: 12,
  memoryBusyPercent: 16,
  smClockMhz: 20,
  memoryClockMhz: 24,
  powerMw: 28,
  celsius: 32,
  throttleReasons: 36,
} as const;

/** Precedes the Kernel of a launch that ran alone, and perhaps patched or replayed, so not at its own speed. */
export const SerialisedLaunch = {
  SIZE: 8,
  Pass: { none: 0, sassMetrics: 1, hardwareCounters: 2, probes: 3 },
  correlation: 0,
  /** What was measured of the launch. */
  pass: 4,
} as const;

/** The SASS metrics of one function's instructions in one launch. Followed by SassMetricValues. */
export const SassMetrics = {
  SIZE: 16,
  moduleCrc: 0,
  function: 8,
  correlation: 12,
} as const;

export const SassMetricValue = {
  SIZE: 16,
  metric: 0,
  offset: 4,
  value: 8,
} as const;

export const HardwareCounter = {
  SIZE: 16,
  value: 0,
  metric: 8,
  correlation: 12,
} as const;

/** What the probes of one launch counted. Followed by the 64-bit counters, and then by the Plan of src/import/spool/probe-plan.ts as JSON. */
export const Probed = {
  SIZE: 16,
  correlation: 0,
  counters: 4,
  /** The source of an OpenCL program. */
  source: 8,
  /** The executable or library that made the launch. */
  launchedBy: 12,
} as const;

/** The arguments of one launch. Followed by its Parameters, and then by the arguments as the kernel sees them. */
export const Arguments = {
  SIZE: 16,
  correlation: 0,
  kernel: 4,
  parameters: 8,
  reserved: 12,
} as const;

export const Parameter = {
  SIZE: 8,
  offset: 0,
  bytes: 4,
} as const;

/** Time that one of the program's threads spent working for the collector, or waiting for it. */
export const Overhead = {
  SIZE: 24,
  Kind: { setUp: 0, code: 1, measuring: 2, saving: 3 },
  startNs: 0,
  endNs: 8,
  thread: 16,
  kind: 20,
} as const;

/** A PyTorch operator with its inputs and its nn.Module. It precedes its first OperatorCall. */
export const Operator = {
  SIZE: 40,
  id: 0,
  /** The innermost operator, if there is one. */
  name: 4,
  /** The JSON of src/profile/operator-inputs.ts. */
  inputs: 8,
  outermost: 12,
  module: 16,
  moduleClass: 20,
  isBackward: 24,
  /** The code of TorchInductor that made the call, if any did. */
  generatedFile: 28,
  generatedLine: 32,
  /** The number of the last graph that TorchDynamo had traced by then. */
  latestGraph: 36,
} as const;

/** Ties a Call to its Operator. The calls of one run of an operator share their invocation. */
export const OperatorCall = {
  SIZE: 16,
  correlation: 0,
  operatorId: 4,
  invocation: 8,
  reserved: 12,
} as const;

/** A collective, send or receive in one of NCCL's kernels. The names are NCCL's. What it does not tell is NONE. */
export const Collective = {
  SIZE: 56,
  /** The same in all of its ranks. */
  communicator: 0,
  /** Elements. In an all-gather or a reduce-scatter, those of one rank's part. */
  count: 8,
  /** That of the kernel's launch. */
  correlation: 16,
  /** Counts the collectives of one function in one communicator, outside graphs. */
  sequence: 20,
  ranks: 24,
  rank: 28,
  peer: 32,
  function: 36,
  dataType: 40,
  algorithm: 44,
  protocol: 48,
  reserved: 52,
} as const;

/** A node of a graph that TorchDynamo traced. */
export const TracedNode = {
  SIZE: 24,
  graph: 0,
  name: 4,
  /** As Python prints a traceback. */
  stack: 8,
  /** The expression that reaches its nn.Module, such as L['self'].blocks.0. */
  module: 12,
  moduleClass: 16,
  reserved: 20,
} as const;

/** An OpenACC region begins. It has the source that the runtime gives, or else the stack that called the runtime. */
export const OpenAccStart = {
  SIZE: 32,
  Kind: { deviceInit: 0, deviceShutdown: 1, enterData: 2, exitData: 3, update: 4, compute: 5, launch: 6, upload: 7, download: 8, wait: 9 },
  timeNs: 0,
  kind: 8,
  thread: 12,
  stack: 16,
  function: 20,
  file: 24,
  line: 28,
} as const;

/** Ends the thread's innermost OpenACC region of its kind. */
export const OpenAccEnd = {
  SIZE: 24,
  timeNs: 0,
  kind: 8,
  thread: 12,
  isOnHost: 16,
  reserved: 20,
} as const;

/** One run of an OpenCL command buffer, as a whole. Its Kernels have the same correlation id, and no times. */
export const CommandBufferRun = {
  SIZE: 64,
  work: 0,
} as const;

/** The first record in each segment of a ring. The ranges that were open at its start follow, for a reader that begins here. */
export const Segment = {
  SIZE: 24,
  startNs: 0,
  /** When the collector last began to wake. */
  awakeSinceNs: 8,
  number: 16,
  /** The size of the records of those ranges, with their texts and padding. */
  carriedBytes: 20,
} as const;
