// The spool's records, the only thing that the collector and its reader share.
// Fields are appended, never moved: a record's header gives its size. See docs/formats.md.
#pragma once

#include <cstdint>

namespace hotwarp::record {

constexpr char kMagic[8] = {'H', 'W', 'S', 'P', 'O', 'O', 'L', '\n'};
constexpr uint32_t kVersion = 1;
constexpr uint32_t kNone = 0xffffffff;

// Names a Text record. 0 is no text.
using TextId = uint32_t;

struct FileHeader {
  char magic[8];
  uint32_t version;
  uint32_t reserved;
};

struct Header {
  uint32_t size;  // of header, body and tail; the next record starts at a multiple of 8
  uint32_t type;
};

// Followed by the text.
struct Text {
  static constexpr uint32_t kType = 1;
  TextId id;
};

// Followed by a JSON object. For whatever is rare: the process, devices, problems, the end.
struct Fact {
  static constexpr uint32_t kType = 2;
  uint64_t timeNs;
};

struct Call {
  static constexpr uint32_t kType = 3;
  // The second byte is the log2 of how many calls this one's stack stands for.
  enum Flags : uint32_t { kCaptured = 1, kStackWeightShift = 8 };
  uint64_t startNs, endNs;
  TextId name;
  uint32_t thread, correlation;
  int32_t error;
  uint32_t flags, stack;
};

// What kernels, copies and fills have in common. A time of 0 is unknown.
struct Work {
  uint64_t startNs, endNs, queuedNs, submittedNs, graphNode;
  uint32_t device, context, stream, correlation, graph, flags;
};

struct Kernel {
  static constexpr uint32_t kType = 4;
  // With kGlobalSize the grid counts work-items, as OpenCL does, and not blocks.
  enum Flags : uint32_t { kCooperative = 1, kGlobalSize = 2 };
  Work work;
  TextId name;
  uint32_t grid[3], block[3];
  uint32_t registers, staticSharedBytes, dynamicSharedBytes, localBytes, clusterBlocks;
};

// Directions and kinds of memory are numbered as CUPTI numbers them.
struct Copy {
  static constexpr uint32_t kType = 5;
  enum Direction : uint8_t { kUnknown = 0, kToDevice = 1, kToHost = 2, kWithinDevice = 8, kMap = 32, kUnmap, kMigrate };
  Work work;
  uint64_t bytes;
  uint8_t direction, sourceMemory, targetMemory, reserved;
  uint32_t peerDevice;
};

struct Fill {
  static constexpr uint32_t kType = 6;
  Work work;
  uint64_t bytes;
};

struct Allocation {
  static constexpr uint32_t kType = 7;
  uint64_t timeNs, address, bytes;
  uint32_t device, stream, correlation;
  uint16_t isRelease, memory;
};

struct Wait {
  static constexpr uint32_t kType = 8;
  enum Kind : uint32_t { kForEvent = 1, kStreamForEvent = 2, kForStream = 3, kForDevice = 4 };
  uint64_t startNs, endNs;
  uint32_t kind, context, stream, event, correlation, reserved;
};

struct EventRecord {
  static constexpr uint32_t kType = 9;
  uint32_t context, stream, event, correlation;
};

// Each edge is written as it happens, so a range that a crash leaves open is still seen.
struct RangeEdge {
  static constexpr uint32_t kType = 10;
  enum Edge : uint32_t { kPush, kPop, kStart, kEnd, kMark };
  uint64_t timeNs, id;
  uint32_t edge, thread;
  TextId name, domain;
};

// The driver compiling PTX, or using its cache of that.
struct Compilation {
  static constexpr uint32_t kType = 11;
  uint64_t startNs, endNs;
  uint32_t operation, correlation;
};

// Followed by the cubin.
struct Module {
  static constexpr uint32_t kType = 12;
  uint64_t crc;
  TextId loadedBy;
  uint32_t reserved;
};

// Followed by SampleCounts. Samples have no time of their own, only the window of their batch.
struct SampleBatch {
  static constexpr uint32_t kType = 13;
  uint64_t startNs, endNs, total, dropped, outsideKernels;
  uint32_t device, periodLog2;
};

struct SampleCount {
  uint64_t moduleCrc;
  TextId function, stall;
  uint32_t offset, samples;
};

// A node is made by a call, or is a copy of another node.
struct GraphNode {
  static constexpr uint32_t kType = 14;
  uint64_t node, original;
  uint32_t correlation, reserved;
};

// Followed by Frames, innermost first: the native ones, then Python's.
struct Stack {
  static constexpr uint32_t kType = 15;
  uint32_t id, reserved;
};

// A native frame has its object's path and an address within it. A Python frame has a function and a line.
struct Frame {
  TextId file, function;
  uint64_t addressOrLine;
};

struct HostSample {
  static constexpr uint32_t kType = 16;
  enum State : uint32_t { kUser, kKernel, kBlocked };
  uint64_t startNs, endNs;
  uint32_t thread, stack, state;
  TextId systemCall;
};

// Totals since the thread began.
struct ThreadTimes {
  static constexpr uint32_t kType = 17;
  uint64_t userNs, kernelNs;
  uint32_t thread;
  TextId name;
};

// One slow call, or the last of several quick ones on the same file, with their totals.
struct FileAccess {
  static constexpr uint32_t kType = 18;
  enum Operation : uint32_t { kRead, kWrite, kSync };
  uint64_t startNs, endNs, bytes;
  uint32_t thread, stack, operation, calls;
  TextId path;
  uint32_t reserved;
};

// An entry of an OpenCL wait list.
struct Dependency {
  static constexpr uint32_t kType = 19;
  uint32_t correlation, awaited;
};

// Kinds are numbered as CUPTI numbers its unified memory counters.
struct UnifiedMemory {
  static constexpr uint32_t kType = 20;
  uint64_t startNs, endNs, value, address;
  uint32_t kind, device;
};

// kNone is a reading that the GPU does not give.
struct GpuState {
  static constexpr uint32_t kType = 21;
  uint64_t timeNs;
  uint32_t device, busyPercent, memoryBusyPercent, smClockMhz, memoryClockMhz, powerMw, celsius, throttleReasons;
};

// Precedes the record of a kernel that ran patched, replayed or alone, and so not at its own speed.
struct Disturbed {
  static constexpr uint32_t kType = 22;
  enum Pass : uint32_t { kNone, kCounts, kCounters, kProbes };
  uint32_t correlation;
  Pass pass;  // what was measured of it
};

// One function's part in one launch. Followed by InstructionCounts.
struct Counts {
  static constexpr uint32_t kType = 23;
  uint64_t moduleCrc;
  TextId function;
  uint32_t correlation;
};

struct InstructionCount {
  TextId metric;
  uint32_t offset;
  uint64_t value;
};

struct Counter {
  static constexpr uint32_t kType = 24;
  double value;
  TextId metric;
  uint32_t correlation;
};

// What the probes of one launch counted. Followed by that many 64-bit counters, and then by the JSON that says what
// each stands for: the Plan of src/import/spool/probe-plan.ts.
struct Probed {
  static constexpr uint32_t kType = 25;
  uint32_t correlation, counters;
  TextId source;      // of an OpenCL program
  TextId launchedBy;  // the executable or library
};

// What one launch was given. Followed by that many Parameters, and then by the arguments as the kernel sees them.
struct Arguments {
  static constexpr uint32_t kType = 26;
  uint32_t correlation;
  TextId kernel;
  uint32_t parameters, reserved;
};

struct Parameter {
  uint32_t offset, bytes;
};

// Time that one of the program's threads spent working for us, or waiting for us.
struct Overhead {
  static constexpr uint32_t kType = 27;
  enum Kind : uint32_t { kSetUp, kCode, kMeasuring, kSaving };
  uint64_t startNs, endNs;
  uint32_t thread;
  Kind kind;
};

static_assert(sizeof(Frame) == 16 && sizeof(HostSample) == 32 && sizeof(FileAccess) == 48 && sizeof(GpuState) == 40);
static_assert(sizeof(Call) == 40 && sizeof(Work) == 64 && sizeof(Kernel) == 112);
static_assert(sizeof(Copy) == 80 && sizeof(Allocation) == 40 && sizeof(Wait) == 40);
static_assert(sizeof(RangeEdge) == 32 && sizeof(SampleBatch) == 48 && sizeof(SampleCount) == 24);

}  // namespace hotwarp::record
