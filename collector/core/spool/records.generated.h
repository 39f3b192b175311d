// Generated from collector/schema/records.js by `npm run generate`. Do not edit.
// clang-format off
#pragma once

#include <cstdint>

namespace hotwarp::record {

constexpr char kMagic[] = "HWSPOOL\n";
constexpr uint32_t kVersion = 1;
constexpr uint32_t kNone = 0xffffffff;

// Names a Text record. 0 is no text.
using TextId = uint32_t;

struct FileHeader {
  char magic[8];
  uint32_t version;
  uint32_t reserved;
};
static_assert(sizeof(FileHeader) == 16);

struct Header {
  // Header, body and tail together. The next record starts at a multiple of 8.
  uint32_t size;
  uint32_t type;
};
static_assert(sizeof(Header) == 8);

// An interned string.
// Followed by the text.
struct Text {
  static constexpr uint32_t kType = 1;
  TextId id;
};
static_assert(sizeof(Text) == 4);

// Anything rare: the process, devices, problems, the end.
// Followed by a JSON object.
struct Fact {
  static constexpr uint32_t kType = 2;
  uint64_t timeNs;
};
static_assert(sizeof(Fact) == 8);

// A call to the CUDA or OpenCL API.
struct Call {
  static constexpr uint32_t kType = 3;
  enum Flags : uint32_t { kCaptured = 1, kStackWeightShift = 8 };
  uint64_t startNs;
  uint64_t endNs;
  TextId name;
  uint32_t thread;
  uint32_t correlation;
  int32_t error;
  // The second byte is the log2 of how many calls this one's stack stands for.
  uint32_t flags;
  uint32_t stack;
};
static_assert(sizeof(Call) == 40);

// The start of every Kernel, Memcpy and Memset. A time of 0 is unknown.
struct Work {
  uint64_t startNs;
  uint64_t endNs;
  uint64_t queuedNs;
  uint64_t submittedNs;
  uint64_t graphNode;
  uint32_t device;
  uint32_t context;
  uint32_t stream;
  uint32_t correlation;
  uint32_t graph;
  uint32_t flags;
};
static_assert(sizeof(Work) == 64);

// A launch as it ran. With the global-size flag its grid counts work-items, as OpenCL does, and not blocks.
struct Kernel {
  static constexpr uint32_t kType = 4;
  enum Flags : uint32_t { kCooperative = 1, kGlobalSize = 2 };
  Work work;
  TextId name;
  uint32_t grid[3];
  uint32_t block[3];
  uint32_t registers;
  uint32_t staticSharedBytes;
  uint32_t dynamicSharedBytes;
  uint32_t localBytes;
  uint32_t clusterBlocks;
};
static_assert(sizeof(Kernel) == 112);

// Directions and kinds of memory are numbered as CUPTI numbers them. The directions from 32 are OpenCL's.
struct Memcpy {
  static constexpr uint32_t kType = 5;
  enum Direction : uint8_t { kUnknown = 0, kToDevice = 1, kToHost = 2, kWithinDevice = 8, kMap = 32, kUnmap = 33, kMigrate = 34 };
  Work work;
  uint64_t bytes;
  uint8_t direction;
  uint8_t sourceMemory;
  uint8_t targetMemory;
  uint8_t reserved;
  uint32_t peerDevice;
};
static_assert(sizeof(Memcpy) == 80);

struct Memset {
  static constexpr uint32_t kType = 6;
  Work work;
  uint64_t bytes;
};
static_assert(sizeof(Memset) == 72);

struct Allocation {
  static constexpr uint32_t kType = 7;
  uint64_t timeNs;
  uint64_t address;
  uint64_t bytes;
  uint32_t device;
  uint32_t stream;
  uint32_t correlation;
  uint16_t isRelease;
  uint16_t memory;
};
static_assert(sizeof(Allocation) == 40);

// Kinds are numbered as CUpti_ActivitySynchronizationType.
struct Synchronization {
  static constexpr uint32_t kType = 8;
  enum Kind : uint32_t { kForEvent = 1, kStreamForEvent = 2, kForStream = 3, kForDevice = 4 };
  uint64_t startNs;
  uint64_t endNs;
  uint32_t kind;
  uint32_t context;
  uint32_t stream;
  uint32_t event;
  uint32_t correlation;
  uint32_t reserved;
};
static_assert(sizeof(Synchronization) == 40);

// A call to cudaEventRecord or cuEventRecord.
struct EventRecord {
  static constexpr uint32_t kType = 9;
  uint32_t context;
  uint32_t stream;
  uint32_t event;
  uint32_t correlation;
};
static_assert(sizeof(EventRecord) == 16);

// One end of a range. Each is written as it happens, so a range that a crash leaves open is still seen.
struct RangeEdge {
  static constexpr uint32_t kType = 10;
  enum Edge : uint32_t { kPush = 0, kPop = 1, kStart = 2, kEnd = 3, kMark = 4 };
  uint64_t timeNs;
  uint64_t id;
  uint32_t edge;
  uint32_t thread;
  TextId name;
  TextId domain;
};
static_assert(sizeof(RangeEdge) == 32);

// The driver's JIT compiling PTX, or using its cache. Operations are CUpti_ActivityJitOperationType.
struct Compilation {
  static constexpr uint32_t kType = 11;
  uint64_t startNs;
  uint64_t endNs;
  uint32_t operation;
  uint32_t correlation;
};
static_assert(sizeof(Compilation) == 24);

// Followed by the cubin.
struct Module {
  static constexpr uint32_t kType = 12;
  uint64_t crc;
  TextId loadedBy;
  uint32_t reserved;
};
static_assert(sizeof(Module) == 16);

// PC samples. They have no time of their own, only the window of their batch.
// Followed by SampleCounts, sorted by module, function and offset.
struct SampleBatch {
  static constexpr uint32_t kType = 13;
  uint64_t startNs;
  uint64_t endNs;
  uint64_t total;
  uint64_t dropped;
  uint64_t outsideKernels;
  uint32_t device;
  uint32_t periodLog2;
};
static_assert(sizeof(SampleBatch) == 48);

struct SampleCount {
  uint64_t moduleCrc;
  TextId function;
  TextId stall;
  uint32_t offset;
  uint32_t samples;
};
static_assert(sizeof(SampleCount) == 24);

// A graph node is made by a call, or is a clone of another node.
struct GraphNode {
  static constexpr uint32_t kType = 14;
  uint64_t node;
  uint64_t original;
  uint32_t correlation;
  uint32_t reserved;
};
static_assert(sizeof(GraphNode) == 24);

// Followed by Frames, innermost first: the native ones, then Python's.
struct Stack {
  static constexpr uint32_t kType = 15;
  uint32_t id;
  uint32_t reserved;
};
static_assert(sizeof(Stack) == 8);

// A native frame has its object's path and an address within it. A Python frame has a function and a line.
struct Frame {
  TextId file;
  TextId function;
  uint64_t addressOrLine;
};
static_assert(sizeof(Frame) == 16);

struct HostSample {
  static constexpr uint32_t kType = 16;
  enum State : uint32_t { kUser = 0, kKernel = 1, kBlocked = 2 };
  uint64_t startNs;
  uint64_t endNs;
  uint32_t thread;
  uint32_t stack;
  uint32_t state;
  TextId systemCall;
};
static_assert(sizeof(HostSample) == 32);

// A thread's CPU times since it began.
struct ThreadTimes {
  static constexpr uint32_t kType = 17;
  uint64_t userNs;
  uint64_t kernelNs;
  uint32_t thread;
  TextId name;
};
static_assert(sizeof(ThreadTimes) == 24);

// One slow call, or the last of several quick ones on the same file, with their totals.
struct FileAccess {
  static constexpr uint32_t kType = 18;
  enum Operation : uint32_t { kRead = 0, kWrite = 1, kSync = 2 };
  uint64_t startNs;
  uint64_t endNs;
  uint64_t bytes;
  uint32_t thread;
  uint32_t stack;
  uint32_t operation;
  uint32_t calls;
  TextId path;
  uint32_t reserved;
};
static_assert(sizeof(FileAccess) == 48);

// An entry of an OpenCL wait list.
struct Dependency {
  static constexpr uint32_t kType = 19;
  uint32_t correlation;
  uint32_t awaited;
};
static_assert(sizeof(Dependency) == 8);

// Kinds are numbered as CUPTI numbers its unified memory counters.
struct UnifiedMemory {
  static constexpr uint32_t kType = 20;
  uint64_t startNs;
  uint64_t endNs;
  uint64_t value;
  uint64_t address;
  uint32_t kind;
  uint32_t device;
};
static_assert(sizeof(UnifiedMemory) == 40);

// NVML's readings. One that the GPU does not give is NONE.
struct GpuState {
  static constexpr uint32_t kType = 21;
  uint64_t timeNs;
  uint32_t device;
  uint32_t busyPercent;
  uint32_t memoryBusyPercent;
  uint32_t smClockMhz;
  uint32_t memoryClockMhz;
  uint32_t powerMw;
  uint32_t celsius;
  uint32_t throttleReasons;
};
static_assert(sizeof(GpuState) == 40);

// Precedes the Kernel of a launch that ran alone, and perhaps patched or replayed, so not at its own speed.
struct SerialisedLaunch {
  static constexpr uint32_t kType = 22;
  enum Pass : uint32_t { kNone = 0, kSassMetrics = 1, kHardwareCounters = 2, kProbes = 3 };
  uint32_t correlation;
  // What was measured of the launch.
  Pass pass;
};
static_assert(sizeof(SerialisedLaunch) == 8);

// The SASS metrics of one function's instructions in one launch.
// Followed by SassMetricValues.
struct SassMetrics {
  static constexpr uint32_t kType = 23;
  uint64_t moduleCrc;
  TextId function;
  uint32_t correlation;
};
static_assert(sizeof(SassMetrics) == 16);

struct SassMetricValue {
  TextId metric;
  uint32_t offset;
  uint64_t value;
};
static_assert(sizeof(SassMetricValue) == 16);

struct HardwareCounter {
  static constexpr uint32_t kType = 24;
  double value;
  TextId metric;
  uint32_t correlation;
};
static_assert(sizeof(HardwareCounter) == 16);

// What the probes of one launch counted.
// Followed by the 64-bit counters, and then by the Plan of src/import/spool/probe-plan.ts as JSON.
struct Probed {
  static constexpr uint32_t kType = 25;
  uint32_t correlation;
  uint32_t counters;
  // The source of an OpenCL program.
  TextId source;
  // The executable or library that made the launch.
  TextId launchedBy;
};
static_assert(sizeof(Probed) == 16);

// The arguments of one launch.
// Followed by its Parameters, and then by the arguments as the kernel sees them.
struct Arguments {
  static constexpr uint32_t kType = 26;
  uint32_t correlation;
  TextId kernel;
  uint32_t parameters;
  uint32_t reserved;
};
static_assert(sizeof(Arguments) == 16);

struct Parameter {
  uint32_t offset;
  uint32_t bytes;
};
static_assert(sizeof(Parameter) == 8);

// Time that one of the program's threads spent working for the collector, or waiting for it.
struct Overhead {
  static constexpr uint32_t kType = 27;
  enum Kind : uint32_t { kSetUp = 0, kCode = 1, kMeasuring = 2, kSaving = 3 };
  uint64_t startNs;
  uint64_t endNs;
  uint32_t thread;
  Kind kind;
};
static_assert(sizeof(Overhead) == 24);

// A PyTorch operator with its inputs and its nn.Module. It precedes its first OperatorCall.
struct Operator {
  static constexpr uint32_t kType = 28;
  uint32_t id;
  // The innermost operator, if there is one.
  TextId name;
  // The JSON of src/profile/operator-inputs.ts.
  TextId inputs;
  TextId outermost;
  TextId module;
  TextId moduleClass;
  uint32_t isBackward;
  // The code of TorchInductor that made the call, if any did.
  TextId generatedFile;
  uint32_t generatedLine;
  // The number of the last graph that TorchDynamo had traced by then.
  uint32_t latestGraph;
};
static_assert(sizeof(Operator) == 40);

// Ties a Call to its Operator. The calls of one run of an operator share their invocation.
struct OperatorCall {
  static constexpr uint32_t kType = 29;
  uint32_t correlation;
  uint32_t operatorId;
  uint32_t invocation;
  uint32_t reserved;
};
static_assert(sizeof(OperatorCall) == 16);

// A collective, send or receive in one of NCCL's kernels. The names are NCCL's. What it does not tell is NONE.
struct Collective {
  static constexpr uint32_t kType = 30;
  // The same in all of its ranks.
  uint64_t communicator;
  // Elements. In an all-gather or a reduce-scatter, those of one rank's part.
  uint64_t count;
  // That of the kernel's launch.
  uint32_t correlation;
  // Counts the collectives of one function in one communicator, outside graphs.
  uint32_t sequence;
  uint32_t ranks;
  uint32_t rank;
  uint32_t peer;
  TextId function;
  TextId dataType;
  TextId algorithm;
  TextId protocol;
  uint32_t reserved;
};
static_assert(sizeof(Collective) == 56);

// A node of a graph that TorchDynamo traced.
struct TracedNode {
  static constexpr uint32_t kType = 31;
  uint32_t graph;
  TextId name;
  // As Python prints a traceback.
  TextId stack;
  // The expression that reaches its nn.Module, such as L['self'].blocks.0.
  TextId module;
  TextId moduleClass;
  uint32_t reserved;
};
static_assert(sizeof(TracedNode) == 24);

// An OpenACC region begins. It has the source that the runtime gives, or else the stack that called the runtime.
struct OpenAccStart {
  static constexpr uint32_t kType = 32;
  enum Kind : uint32_t { kDeviceInit = 0, kDeviceShutdown = 1, kEnterData = 2, kExitData = 3, kUpdate = 4, kCompute = 5, kLaunch = 6, kUpload = 7, kDownload = 8, kWait = 9 };
  uint64_t timeNs;
  Kind kind;
  uint32_t thread;
  uint32_t stack;
  TextId function;
  TextId file;
  uint32_t line;
};
static_assert(sizeof(OpenAccStart) == 32);

// Ends the thread's innermost OpenACC region of its kind.
struct OpenAccEnd {
  static constexpr uint32_t kType = 33;
  uint64_t timeNs;
  uint32_t kind;
  uint32_t thread;
  uint32_t isOnHost;
  uint32_t reserved;
};
static_assert(sizeof(OpenAccEnd) == 24);

// One run of an OpenCL command buffer, as a whole. Its Kernels have the same correlation id, and no times.
struct CommandBufferRun {
  static constexpr uint32_t kType = 34;
  Work work;
};
static_assert(sizeof(CommandBufferRun) == 64);

// The first record in each segment of a ring. The ranges that were open at its start follow, for a reader that begins here.
struct Segment {
  static constexpr uint32_t kType = 35;
  uint64_t startNs;
  // When the collector last began to wake.
  uint64_t awakeSinceNs;
  uint32_t number;
  // The size of the records of those ranges, with their texts and padding.
  uint32_t carriedBytes;
};
static_assert(sizeof(Segment) == 24);

}  // namespace hotwarp::record
