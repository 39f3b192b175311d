#include "backends/opencl/objects.h"

#include <algorithm>

namespace hotwarp::opencl {
namespace {

// Clear of CUDA's device numbers.
constexpr uint32_t kFirstDeviceId = 1 << 16;

uint32_t ordinalOf(const Runtime& runtime, Word device) {
  Word devices[64];
  uint32_t count = 0;
  const Word platform = runtime.info<Word>(slot::clGetDeviceInfo, 0, device, CL_DEVICE_PLATFORM);
  if (!platform ||
      runtime.ask(slot::clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL, std::size(devices), devices, &count) != 0)
    return 0;
  return std::find(devices, devices + std::min<size_t>(count, std::size(devices)), device) - devices;
}

}  // namespace

uint32_t Objects::deviceId(const Runtime& runtime, Word device) {
  const std::lock_guard lock(mutex_);
  const auto [entry, isNew] = devices_.try_emplace(device, kFirstDeviceId + devices_.size());
  if (isNew) {
    Fact fact("device");
    fact.with("id", entry->second).with("api", "opencl").with("ordinal", ordinalOf(runtime, device));
    fact.with("name", runtime.text(slot::clGetDeviceInfo, device, CL_DEVICE_NAME));
    fact.with("smCount", runtime.info<uint32_t>(slot::clGetDeviceInfo, 0, device, CL_DEVICE_MAX_COMPUTE_UNITS));
    fact.with("isGpu",
              (runtime.info<uint64_t>(slot::clGetDeviceInfo, 0, device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0);
    fact.with("clockKhz",
              1000ll * runtime.info<uint32_t>(slot::clGetDeviceInfo, 0, device, CL_DEVICE_MAX_CLOCK_FREQUENCY));
    spool_.write(
        fact.with("memoryBytes", runtime.info<uint64_t>(slot::clGetDeviceInfo, 0, device, CL_DEVICE_GLOBAL_MEM_SIZE)));
  }
  return entry->second;
}

void Objects::addQueue(const Runtime& runtime, Word queue, std::optional<std::vector<uint64_t>> originalProperties) {
  const Word device = runtime.info<Word>(slot::clGetCommandQueueInfo, 0, queue, CL_QUEUE_DEVICE);
  const auto properties = runtime.info<uint64_t>(slot::clGetCommandQueueInfo, 0, queue, CL_QUEUE_PROPERTIES);
  const std::lock_guard lock(mutex_);
  queues_[queue] = {++lastQueueId_, device ? deviceId(runtime, device) : record::kNone, device,
                    !(properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE), std::move(originalProperties)};
}

Queue Objects::queue(const Runtime& runtime, Word queue) {
  const std::lock_guard lock(mutex_);
  if (!queues_.count(queue)) addQueue(runtime, queue, std::nullopt);
  return queues_[queue];
}

record::TextId Objects::kernelName(const Runtime& runtime, Word kernel) {
  const std::lock_guard lock(mutex_);
  record::TextId& name = kernelNames_[kernel];
  if (name == 0) name = spool_.intern(runtime.text(slot::clGetKernelInfo, kernel, CL_KERNEL_FUNCTION_NAME));
  return name;
}

void Objects::forgetKernel(Word kernel) {
  const std::lock_guard lock(mutex_);
  kernelNames_.erase(kernel);
}

void Objects::setEventSource(Word event, uint32_t correlation) {
  const std::lock_guard lock(mutex_);
  eventSources_[event] = correlation;
}

uint32_t Objects::eventSource(Word event) {
  const std::lock_guard lock(mutex_);
  const auto entry = eventSources_.find(event);
  return entry == eventSources_.end() ? 0 : entry->second;
}

void Objects::addAllocation(Word handle, const record::Allocation& allocation) {
  const std::lock_guard lock(mutex_);
  allocations_[handle] = {allocation, 1};
}

void Objects::retainAllocation(Word handle) {
  const std::lock_guard lock(mutex_);
  if (const auto entry = allocations_.find(handle); entry != allocations_.end()) ++entry->second.second;
}

std::optional<record::Allocation> Objects::releaseAllocation(Word handle) {
  const std::lock_guard lock(mutex_);
  const auto entry = allocations_.find(handle);
  if (entry == allocations_.end() || --entry->second.second > 0) return std::nullopt;
  return allocations_.extract(entry).mapped().first;
}

}  // namespace hotwarp::opencl
