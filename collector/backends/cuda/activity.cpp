#include "backends/cuda/activity.h"

#include <pthread.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "backends/cuda/activity_records.h"
#include "core/control/settings.h"
#include "core/system.h"

namespace hotwarp::cuda {
namespace {

// CUPTI holds a buffer back until all of its work has ended, so a buffer is what a kill can lose. Small ones slow
// launches down, so each is sized to last about this long at the present rate.
constexpr uint64_t kBufferLifeNs = 20 * kMillisecond;
constexpr uint64_t kSmallestBufferBytes = 16 << 10, kLargestBufferBytes = 512 << 10;
// A flush costs a program that keeps launching about 1 ms, and CUPTI hands its full buffers over unasked. Flushes are
// then only for the buffers of quieter threads.
constexpr uint64_t kLongestUnflushedNs = 250 * kMillisecond;

size_t nextBufferBytes() {
  thread_local uint64_t lastRequestNs = 0, bytes = kSmallestBufferBytes;
  const uint64_t lastedNs = std::max<uint64_t>(1, nowNs() - lastRequestNs);
  lastRequestNs += lastedNs;
  const uint64_t wanted = std::min(bytes * kBufferLifeNs / lastedNs, 2 * bytes);
  bytes = std::clamp(wanted, kSmallestBufferBytes, kLargestBufferBytes) & ~uint64_t{7};
  return bytes;
}

// A fresh buffer of the largest size would cost the launching thread a page fault for every twenty launches. Each has
// one more byte, which says in which count it is lent.
class SpareBuffers {
 public:
  uint8_t* take(size_t bytes) {
    for (auto& slot : slots_)
      if (uint8_t* spare = bytes == kLargestBufferBytes ? slot.exchange(nullptr) : nullptr) return spare;
    return static_cast<uint8_t*>(std::malloc(bytes + 1));
  }

  void giveBack(uint8_t* buffer, size_t bytes) {
    for (auto& slot : slots_)
      if (bytes == kLargestBufferBytes && !(buffer = slot.exchange(buffer))) return;
    std::free(buffer);
  }

 private:
  std::atomic<uint8_t*> slots_[8] = {};
} spareBuffers;

// The kinds of activity besides kernels, each with the feature that switches it off, if one does.
constexpr std::pair<CUpti_ActivityKind, const char*> kFurtherKinds[] = {
    {CUPTI_ACTIVITY_KIND_MEMCPY, ""},
    {CUPTI_ACTIVITY_KIND_MEMCPY2, feature::kPeerCopies},
    {CUPTI_ACTIVITY_KIND_MEMSET, ""},
    {CUPTI_ACTIVITY_KIND_JIT, feature::kConcurrentKernels}};

constexpr CUpti_ActivityUnifiedMemoryCounterKind kUnifiedMemoryCounters[] = {
    CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD,
    CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH,
    CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD,
    CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_CPU_PAGE_FAULT_COUNT,
    CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT,
    CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_THRASHING};

// The callback cannot be taken back, so after us it gives what CUPTI gives by default.
std::atomic<clockid_t> timestampClock{CLOCK_MONOTONIC};
uint64_t timestamp() { return clockNs(timestampClock.load(std::memory_order_relaxed)); }

}  // namespace

bool Activity::succeeded(const char* call, CUptiResult result) {
  if (result != CUPTI_SUCCESS) spool_.write(cupti_.failure("tracing", call, result));
  return result == CUPTI_SUCCESS;
}

bool Activity::connect() {
  if (!instance_.exchange(this)) pthread_atfork(nullptr, nullptr, [] { instance_ = nullptr; });
  return succeeded("cuptiActivityRegisterTimestampCallback",
                   cupti_.cuptiActivityRegisterTimestampCallback(timestamp)) &&
         succeeded("cuptiActivityRegisterCallbacks",
                   cupti_.cuptiActivityRegisterCallbacks(onBufferRequested, onBufferCompleted));
}

bool Activity::start() {
  if (isTracingWork_) return traceResources(true), true;
  const auto kernels =
      isOn(feature::kConcurrentKernels) ? CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL : CUPTI_ACTIVITY_KIND_KERNEL;
  if (!succeeded("cuptiActivityEnable", cupti_.cuptiActivityEnable(kernels))) return false;
  for (const auto& [kind, featureName] : kFurtherKinds)
    if (isOn(featureName)) enable(kind);
  traceResources(true);
  return isTracingWork_ = true;
}

void Activity::traceResources(bool isOn) {
  if (std::exchange(tracesResources_, isOn) == isOn) return;
  if (hotwarp::isOn(feature::kMemory))
    isOn ? enable(CUPTI_ACTIVITY_KIND_MEMORY2) : void(cupti_.cuptiActivityDisable(CUPTI_ACTIVITY_KIND_MEMORY2));
  // We read neither, but without them CUPTI discards the samples of separately linked device functions (-rdc, -G).
  // They slow launches, but once such a module loads it is too late. A version that knows only one refuses the other.
  for (const auto kind : {CUPTI_ACTIVITY_KIND_FUNCTION, CUPTI_ACTIVITY_KIND_MODULE})
    (isOn ? cupti_.cuptiActivityEnable : cupti_.cuptiActivityDisable)(kind);
}

void Activity::pause() {
  isTracingWork_ = false;
  for (const auto& [kind, featureName] : kFurtherKinds) cupti_.cuptiActivityDisable(kind);
  for (const auto kind : {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_KERNEL})
    cupti_.cuptiActivityDisable(kind);
}

void Activity::stop() {
  pause();
  traceResources(false);
  cupti_.cuptiActivityDisable(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
  // A buffer that stayed with CUPTI would be handed to the next profiler, which does not know it.
  flushUnfinished();
  timestampClock = CLOCK_REALTIME;
}

void Activity::setSerialised(bool isSerialised) {
  if (!isOn(feature::kConcurrentKernels)) return;
  flush();
  // CUPTI refuses serialised kernels beside either of these.
  if (!isSerialised) cupti_.cuptiActivityDisable(CUPTI_ACTIVITY_KIND_KERNEL);
  for (const auto kind : {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_JIT}) {
    if (isSerialised)
      cupti_.cuptiActivityDisable(kind);
    else
      enable(kind);
  }
  if (isSerialised) enable(CUPTI_ACTIVITY_KIND_KERNEL);
}

void Activity::setSerialisedTracing(bool isOn) {
  if (isOn)
    enable(CUPTI_ACTIVITY_KIND_KERNEL);
  else
    cupti_.cuptiActivityDisable(CUPTI_ACTIVITY_KIND_KERNEL);
}

void Activity::enable(CUpti_ActivityKind kind) {
  const CUptiResult result = cupti_.cuptiActivityEnable(kind);
  if (result != CUPTI_SUCCESS)
    spool_.write(cupti_.failure("activity-kind", "cuptiActivityEnable(" + std::to_string(kind) + ")", result));
}

void Activity::traceUnifiedMemory() {
  if (!isOn(feature::kUnifiedMemory) || !cupti_.cuptiActivityConfigureUnifiedMemoryCounter) return;
  std::vector<CUpti_ActivityUnifiedMemoryCounterConfig> counters;
  for (const auto kind : kUnifiedMemoryCounters)
    counters.push_back({CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES, kind, 0, 1});
  CUptiResult result = cupti_.cuptiActivityConfigureUnifiedMemoryCounter(counters.data(), counters.size());
  if (result == CUPTI_SUCCESS) result = cupti_.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
  if (result != CUPTI_SUCCESS) spool_.write(cupti_.failure("unified-memory", "unified memory tracing", result));
}

void Activity::poll() {
  const bool isFlowing = hasDelivered_.exchange(false);
  if (!isFlowing || nowNs() >= lastFlushNs_ + kLongestUnflushedNs) flush();
}

void Activity::flush() {
  cupti_.cuptiActivityFlushAll(0);
  hasDelivered_ = false;
  lastFlushNs_ = nowNs();
  noteDroppedRecords();
}

bool Activity::waitUntil(const std::function<bool()>& isDone, uint64_t timeoutNs, const std::function<bool()>& mayEnd) {
  const uint64_t deadlineNs = nowNs() + timeoutNs;
  for (flush(); !isDone(); flush()) {
    if (nowNs() > deadlineNs || !mayEnd()) return false;
    sleepNs(kMillisecond);
  }
  return true;
}

bool Activity::waitUntilIdle(uint64_t timeoutNs, const std::function<bool()>& mayEnd) {
  return waitUntil([&] { return hasAllBuffersBack(); }, timeoutNs, mayEnd);
}

void Activity::cut(uint64_t timeoutNs, const std::function<bool()>& mayEnd) {
  const std::atomic<int>& earlierBuffers = lentBuffers_[cuts_++ % 2];
  if (!waitUntil([&] { return earlierBuffers == 0; }, timeoutNs, mayEnd)) flushUnfinished();
}

void Activity::flushUnfinished() {
  if (!hasAllBuffersBack()) hasTakenUnfinished_ = true;
  cupti_.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  noteDroppedRecords();
}

void Activity::onBufferRequested(uint8_t** buffer, size_t* size, size_t* maxRecords) noexcept {
  Activity* self = instance_;
  const size_t bytes = nextBufferBytes();
  *buffer = self ? spareBuffers.take(bytes) : nullptr;
  *size = *buffer ? bytes : 0;
  *maxRecords = 0;
  if (*buffer) ++self->lentBuffers_[(*buffer)[bytes] = self->cuts_ % 2];
}

void Activity::onBufferCompleted(CUcontext, uint32_t, uint8_t* buffer, size_t bytes, size_t validBytes) noexcept {
  Activity* self = instance_;
  if (!self || !buffer) return;
  guarded([&] { self->decode(buffer, validBytes); });
  std::atomic<int>& lent = self->lentBuffers_[buffer[bytes] % 2];
  spareBuffers.giveBack(buffer, bytes);
  self->hasDelivered_ = true;
  --lent;
}

void Activity::decode(uint8_t* buffer, size_t validBytes) {
  RecordWriter writer(spool_, modules_, filter_, kernelTime_, times_);
  CUpti_Activity* activity = nullptr;
  while (cupti_.cuptiActivityGetNextRecord(buffer, validBytes, &activity) == CUPTI_SUCCESS) writer.write(*activity);
  writer.finish();
  if (writer.hasSeenKernel()) hasSeenKernel_ = true;
}

void Activity::noteDroppedRecords() {
  size_t dropped = 0;
  cupti_.cuptiActivityGetNumDroppedRecords(nullptr, 0, &dropped);
  if (dropped > 0) spool_.write(Fact("dropped").with("count", dropped));
}

}  // namespace hotwarp::cuda
