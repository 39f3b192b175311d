#include "backends/cuda/activity_records.h"

#include "backends/cuda/warm_up.h"

namespace hotwarp::cuda {
namespace {

template <typename Record>
const Record& as(const CUpti_Activity& activity) {
  return reinterpret_cast<const Record&>(activity);
}

template <typename Record>
record::Work workOf(const Record& work) {
  return {work.start,         work.end,     0, 0, work.graphNodeId, work.deviceId, work.contextId, work.streamId,
          work.correlationId, work.graphId, 0};
}

template <typename Record>
record::Memcpy memcpyOf(const Record& copy, uint32_t peerDevice) {
  return {workOf(copy), copy.bytes, copy.copyKind, copy.srcKind, copy.dstKind, 0, peerDevice};
}

record::Allocation allocationOf(const CUpti_ActivityMemory3& memory) {
  const bool isRelease = memory.memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE;
  return {memory.timestamp, memory.address,       memory.bytes, memory.deviceId,
          memory.streamId,  memory.correlationId, isRelease,    static_cast<uint16_t>(memory.memoryKind)};
}

record::UnifiedMemory unifiedMemoryOf(const CUpti_ActivityUnifiedMemoryCounter2& counter) {
  const auto kind = counter.counterKind;
  const uint32_t device = kind == CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH ? counter.srcId
                          : kind == CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_CPU_PAGE_FAULT_COUNT ||
                                  kind == CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_THRASHING
                              ? record::kNone
                              : counter.dstId;
  // A fault on the CPU is a moment, and has no end.
  return {counter.start, std::max(counter.start, counter.end), counter.value, counter.address, kind, device};
}

}  // namespace

void RecordWriter::writeKernel(const CUpti_ActivityKernel9& kernel) {
  hasSeenKernel_ |= kernel.end > kernel.start || !kernel.name || kernel.name != kWarmUpKernel;
  kernelTime_.add(kernel.contextId, kernel.start, kernel.end);
  if (!filter_.keeps(kernel.correlationId, kernel.start, kernel.graphId != 0)) return;
  if (times_ && kernel.end > kernel.start) times_->onTimed(kernel.correlationId, kernel.end - kernel.start);
  if (kernel.name != lastName_) {
    if (kernel.name && kernel.name == kWarmUpKernel) return;
    lastName_ = kernel.name;
    lastNameId_ = spool_.intern(kernel.name);
    if (kernel.name) modules_.onLaunched(kernel.name);
  }
  const auto count = [](int32_t value) { return static_cast<uint32_t>(value); };
  record::Kernel written{workOf(kernel),
                         lastNameId_,
                         {count(kernel.gridX), count(kernel.gridY), count(kernel.gridZ)},
                         {count(kernel.blockX), count(kernel.blockY), count(kernel.blockZ)},
                         kernel.registersPerThread,
                         count(kernel.staticSharedMemory),
                         count(kernel.dynamicSharedMemory),
                         kernel.localMemoryPerThread,
                         kernel.clusterX * kernel.clusterY * kernel.clusterZ};
  if (kernel.launchType == CUPTI_ACTIVITY_LAUNCH_TYPE_COOPERATIVE_SINGLE_DEVICE ||
      kernel.launchType == CUPTI_ACTIVITY_LAUNCH_TYPE_COOPERATIVE_MULTI_DEVICE)
    written.work.flags |= record::Kernel::kCooperative;
  kernels_.push_back(written);
  // Few enough that a launch never waits for the lock long enough to sleep.
  if (kernels_.size() == 64) finish();
}

void RecordWriter::write(const CUpti_Activity& activity) {
  switch (activity.kind) {
    case CUPTI_ACTIVITY_KIND_KERNEL:
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: return writeKernel(as<CUpti_ActivityKernel9>(activity));
    case CUPTI_ACTIVITY_KIND_MEMCPY: {
      const auto& copy = as<CUpti_ActivityMemcpy5>(activity);
      return writeIfWanted(copy.correlationId, memcpyOf(copy, record::kNone));
    }
    case CUPTI_ACTIVITY_KIND_MEMCPY2: {
      const auto& copy = as<CUpti_ActivityMemcpyPtoP4>(activity);
      const uint32_t peer = copy.deviceId == copy.srcDeviceId ? copy.dstDeviceId : copy.srcDeviceId;
      return writeIfWanted(copy.correlationId, memcpyOf(copy, peer));
    }
    case CUPTI_ACTIVITY_KIND_MEMSET: {
      const auto& memsetRecord = as<CUpti_ActivityMemset4>(activity);
      return writeIfWanted(memsetRecord.correlationId, record::Memset{workOf(memsetRecord), memsetRecord.bytes});
    }
    // Allocations are kept outside the window too, or the memory in use would be wrong inside it.
    case CUPTI_ACTIVITY_KIND_MEMORY2: return spool_.write(allocationOf(as<CUpti_ActivityMemory3>(activity)));
    case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER:
      if (!filter_.wantsSamples()) return;
      return spool_.write(unifiedMemoryOf(as<CUpti_ActivityUnifiedMemoryCounter2>(activity)));
    case CUPTI_ACTIVITY_KIND_JIT: {
      const auto& jit = as<CUpti_ActivityJit>(activity);
      if (filter_.wasWarmingUp(jit.start)) return;
      return spool_.write(record::Compilation{jit.start, jit.end, jit.jitOperationType, jit.correlationId});
    }
    default: return;
  }
}

}  // namespace hotwarp::cuda
