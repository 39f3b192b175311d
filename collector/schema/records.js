// The spool's binary format, for the collector that writes it and for src/import/spool, which reads it.
// After a change, run `npm run generate`.
//
//   FileHeader | Header, body, tail, padding | Header, body, tail, padding | …      all little-endian
//
// A struct with a `type` is the body of a record. The others are parts of bodies, or the items of tails.
//
// Released bytes never move. A record without a `tail` may gain fields under `appended`: older readers ignore them,
// and newer readers take them as 0 in older records. Anything else needs a new type of record, which older readers
// skip. test/collector/schema.test.js holds the released layout.
//
// A field is `name: type` or `name: [type, comment]`. A type is u8, u16, u32, u64, i32, f64, char, TextId, an earlier
// struct or one of the struct's enums, and may end in a length, as in u32[3]. Padding must be written out.

export const MAGIC = 'HWSPOOL\n';
export const VERSION = 1;
/** In a 32-bit field, a value that is unknown or does not apply. */
export const NONE = 0xffffffff;

export const STRUCTS = {
  FileHeader: { fields: { magic: 'char[8]', version: 'u32', reserved: 'u32' } },
  Header: {
    fields: {
      size: ['u32', 'Header, body and tail together. The next record starts at a multiple of 8.'],
      type: 'u32',
    },
  },
  Text: { type: 1, doc: 'An interned string.', tail: 'the text', fields: { id: 'TextId' } },
  Fact: {
    type: 2,
    doc: 'Anything rare: the process, devices, problems, the end.',
    tail: 'a JSON object',
    fields: { timeNs: 'u64' },
  },
  Call: {
    type: 3,
    doc: 'A call to the CUDA or OpenCL API.',
    enums: { Flags: { captured: 1, stackWeightShift: 8 } },
    fields: {
      startNs: 'u64',
      endNs: 'u64',
      name: 'TextId',
      thread: 'u32',
      correlation: 'u32',
      error: 'i32',
      flags: ['u32', "The second byte is the log2 of how many calls this one's stack stands for."],
      stack: 'u32',
    },
  },
  Work: {
    doc: 'The start of every Kernel, Memcpy and Memset. A time of 0 is unknown.',
    fields: {
      startNs: 'u64',
      endNs: 'u64',
      queuedNs: 'u64',
      submittedNs: 'u64',
      graphNode: 'u64',
      device: 'u32',
      context: 'u32',
      stream: 'u32',
      correlation: 'u32',
      graph: 'u32',
      flags: 'u32',
    },
  },
  Kernel: {
    type: 4,
    doc: 'A launch as it ran. With the global-size flag its grid counts work-items, as OpenCL does, and not blocks.',
    enums: { Flags: { cooperative: 1, globalSize: 2 } },
    fields: {
      work: 'Work',
      name: 'TextId',
      grid: 'u32[3]',
      block: 'u32[3]',
      registers: 'u32',
      staticSharedBytes: 'u32',
      dynamicSharedBytes: 'u32',
      localBytes: 'u32',
      clusterBlocks: 'u32',
    },
  },
  Memcpy: {
    type: 5,
    doc: "Directions and kinds of memory are numbered as CUPTI numbers them. The directions from 32 are OpenCL's.",
    enums: { Direction: { unknown: 0, toDevice: 1, toHost: 2, withinDevice: 8, map: 32, unmap: 33, migrate: 34 } },
    enumType: 'u8',
    fields: {
      work: 'Work',
      bytes: 'u64',
      direction: 'u8',
      sourceMemory: 'u8',
      targetMemory: 'u8',
      reserved: 'u8',
      peerDevice: 'u32',
    },
  },
  Memset: { type: 6, fields: { work: 'Work', bytes: 'u64' } },
  Allocation: {
    type: 7,
    fields: {
      timeNs: 'u64',
      address: 'u64',
      bytes: 'u64',
      device: 'u32',
      stream: 'u32',
      correlation: 'u32',
      isRelease: 'u16',
      memory: 'u16',
    },
  },
  Synchronization: {
    type: 8,
    doc: 'Kinds are numbered as CUpti_ActivitySynchronizationType.',
    enums: { Kind: { forEvent: 1, streamForEvent: 2, forStream: 3, forDevice: 4 } },
    fields: {
      startNs: 'u64',
      endNs: 'u64',
      kind: 'u32',
      context: 'u32',
      stream: 'u32',
      event: 'u32',
      correlation: 'u32',
      reserved: 'u32',
    },
  },
  EventRecord: {
    type: 9,
    doc: 'A call to cudaEventRecord or cuEventRecord.',
    fields: { context: 'u32', stream: 'u32', event: 'u32', correlation: 'u32' },
  },
  RangeEdge: {
    type: 10,
    doc: 'One end of a range. Each is written as it happens, so a range that a crash leaves open is still seen.',
    enums: { Edge: { push: 0, pop: 1, start: 2, end: 3, mark: 4 } },
    fields: { timeNs: 'u64', id: 'u64', edge: 'u32', thread: 'u32', name: 'TextId', domain: 'TextId' },
  },
  Compilation: {
    type: 11,
    doc: "The driver's JIT compiling PTX, or using its cache. Operations are CUpti_ActivityJitOperationType.",
    fields: { startNs: 'u64', endNs: 'u64', operation: 'u32', correlation: 'u32' },
  },
  Module: { type: 12, tail: 'the cubin', fields: { crc: 'u64', loadedBy: 'TextId', reserved: 'u32' } },
  SampleBatch: {
    type: 13,
    doc: 'PC samples. They have no time of their own, only the window of their batch.',
    tail: 'SampleCounts, sorted by module, function and offset',
    fields: {
      startNs: 'u64',
      endNs: 'u64',
      total: 'u64',
      dropped: 'u64',
      outsideKernels: 'u64',
      device: 'u32',
      periodLog2: 'u32',
    },
  },
  SampleCount: { fields: { moduleCrc: 'u64', function: 'TextId', stall: 'TextId', offset: 'u32', samples: 'u32' } },
  GraphNode: {
    type: 14,
    doc: 'A graph node is made by a call, or is a clone of another node.',
    fields: { node: 'u64', original: 'u64', correlation: 'u32', reserved: 'u32' },
  },
  Stack: {
    type: 15,
    tail: "Frames, innermost first: the native ones, then Python's",
    fields: { id: 'u32', reserved: 'u32' },
  },
  Frame: {
    doc: "A native frame has its object's path and an address within it. A Python frame has a function and a line.",
    fields: { file: 'TextId', function: 'TextId', addressOrLine: 'u64' },
  },
  HostSample: {
    type: 16,
    enums: { State: { user: 0, kernel: 1, blocked: 2 } },
    fields: { startNs: 'u64', endNs: 'u64', thread: 'u32', stack: 'u32', state: 'u32', systemCall: 'TextId' },
  },
  ThreadTimes: {
    type: 17,
    doc: "A thread's CPU times since it began.",
    fields: { userNs: 'u64', kernelNs: 'u64', thread: 'u32', name: 'TextId' },
  },
  FileAccess: {
    type: 18,
    doc: 'One slow call, or the last of several quick ones on the same file, with their totals.',
    enums: { Operation: { read: 0, write: 1, sync: 2 } },
    fields: {
      startNs: 'u64',
      endNs: 'u64',
      bytes: 'u64',
      thread: 'u32',
      stack: 'u32',
      operation: 'u32',
      calls: 'u32',
      path: 'TextId',
      reserved: 'u32',
    },
  },
  Dependency: { type: 19, doc: 'An entry of an OpenCL wait list.', fields: { correlation: 'u32', awaited: 'u32' } },
  UnifiedMemory: {
    type: 20,
    doc: 'Kinds are numbered as CUPTI numbers its unified memory counters.',
    fields: { startNs: 'u64', endNs: 'u64', value: 'u64', address: 'u64', kind: 'u32', device: 'u32' },
  },
  GpuState: {
    type: 21,
    doc: "NVML's readings. One that the GPU does not give is NONE.",
    fields: {
      timeNs: 'u64',
      device: 'u32',
      busyPercent: 'u32',
      memoryBusyPercent: 'u32',
      smClockMhz: 'u32',
      memoryClockMhz: 'u32',
      powerMw: 'u32',
      celsius: 'u32',
      throttleReasons: 'u32',
    },
  },
  SerialisedLaunch: {
    type: 22,
    doc: 'Precedes the Kernel of a launch that ran alone, and perhaps patched or replayed, so not at its own speed.',
    enums: { Pass: { none: 0, sassMetrics: 1, hardwareCounters: 2, probes: 3 } },
    fields: { correlation: 'u32', pass: ['Pass', 'What was measured of the launch.'] },
  },
  SassMetrics: {
    type: 23,
    doc: "The SASS metrics of one function's instructions in one launch.",
    tail: 'SassMetricValues',
    fields: { moduleCrc: 'u64', function: 'TextId', correlation: 'u32' },
  },
  SassMetricValue: { fields: { metric: 'TextId', offset: 'u32', value: 'u64' } },
  HardwareCounter: { type: 24, fields: { value: 'f64', metric: 'TextId', correlation: 'u32' } },
  Probed: {
    type: 25,
    doc: 'What the probes of one launch counted.',
    tail: 'the 64-bit counters, and then by the Plan of src/import/spool/probe-plan.ts as JSON',
    fields: {
      correlation: 'u32',
      counters: 'u32',
      source: ['TextId', 'The source of an OpenCL program.'],
      launchedBy: ['TextId', 'The executable or library that made the launch.'],
    },
  },
  Arguments: {
    type: 26,
    doc: 'The arguments of one launch.',
    tail: 'its Parameters, and then by the arguments as the kernel sees them',
    fields: { correlation: 'u32', kernel: 'TextId', parameters: 'u32', reserved: 'u32' },
  },
  Parameter: { fields: { offset: 'u32', bytes: 'u32' } },
  Overhead: {
    type: 27,
    doc: "Time that one of the program's threads spent working for the collector, or waiting for it.",
    enums: { Kind: { setUp: 0, code: 1, measuring: 2, saving: 3 } },
    fields: { startNs: 'u64', endNs: 'u64', thread: 'u32', kind: 'Kind' },
  },
  Operator: {
    type: 28,
    doc: 'A PyTorch operator with its inputs and its nn.Module. It precedes its first OperatorCall.',
    fields: {
      id: 'u32',
      name: ['TextId', 'The innermost operator, if there is one.'],
      inputs: ['TextId', 'The JSON of src/profile/operator-inputs.ts.'],
      outermost: 'TextId',
      module: 'TextId',
      moduleClass: 'TextId',
      isBackward: 'u32',
      generatedFile: ['TextId', 'The code of TorchInductor that made the call, if any did.'],
      generatedLine: 'u32',
      latestGraph: ['u32', 'The number of the last graph that TorchDynamo had traced by then.'],
    },
  },
  OperatorCall: {
    type: 29,
    doc: 'Ties a Call to its Operator. The calls of one run of an operator share their invocation.',
    fields: { correlation: 'u32', operatorId: 'u32', invocation: 'u32', reserved: 'u32' },
  },
  Collective: {
    type: 30,
    doc: "A collective, send or receive in one of NCCL's kernels. The names are NCCL's. What it does not tell is NONE.",
    fields: {
      communicator: ['u64', 'The same in all of its ranks.'],
      count: ['u64', "Elements. In an all-gather or a reduce-scatter, those of one rank's part."],
      correlation: ['u32', "That of the kernel's launch."],
      sequence: ['u32', 'Counts the collectives of one function in one communicator, outside graphs.'],
      ranks: 'u32',
      rank: 'u32',
      peer: 'u32',
      function: 'TextId',
      dataType: 'TextId',
      algorithm: 'TextId',
      protocol: 'TextId',
      reserved: 'u32',
    },
  },
  TracedNode: {
    type: 31,
    doc: 'A node of a graph that TorchDynamo traced.',
    fields: {
      graph: 'u32',
      name: 'TextId',
      stack: ['TextId', 'As Python prints a traceback.'],
      module: ['TextId', "The expression that reaches its nn.Module, such as L['self'].blocks.0."],
      moduleClass: 'TextId',
      reserved: 'u32',
    },
  },
  OpenAccStart: {
    type: 32,
    doc: 'An OpenACC region begins. It has the source that the runtime gives, or else the stack that called the runtime.',
    enums: {
      Kind: {
        deviceInit: 0,
        deviceShutdown: 1,
        enterData: 2,
        exitData: 3,
        update: 4,
        compute: 5,
        launch: 6,
        upload: 7,
        download: 8,
        wait: 9,
      },
    },
    fields: {
      timeNs: 'u64',
      kind: 'Kind',
      thread: 'u32',
      stack: 'u32',
      function: 'TextId',
      file: 'TextId',
      line: 'u32',
    },
  },
  OpenAccEnd: {
    type: 33,
    doc: "Ends the thread's innermost OpenACC region of its kind.",
    fields: { timeNs: 'u64', kind: 'u32', thread: 'u32', isOnHost: 'u32', reserved: 'u32' },
  },
  CommandBufferRun: {
    type: 34,
    doc: 'One run of an OpenCL command buffer, as a whole. Its Kernels have the same correlation id, and no times.',
    fields: { work: 'Work' },
  },
  Segment: {
    type: 35,
    doc: 'The first record in each segment of a ring. The ranges that were open at its start follow, for a reader that begins here.',
    fields: {
      startNs: 'u64',
      awakeSinceNs: ['u64', 'When the collector last began to wake.'],
      number: 'u32',
      carriedBytes: ['u32', 'The size of the records of those ranges, with their texts and padding.'],
    },
  },
};
