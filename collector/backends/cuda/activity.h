#pragma once

#include <atomic>
#include <functional>

#include "backends/cuda/cupti_library.h"
#include "backends/cuda/kernel_time.h"
#include "backends/cuda/launch_filter.h"
#include "backends/cuda/modules.h"
#include "core/control/launch_times.h"

namespace hotwarp::cuda {

// Moves what ran on the GPU from CUPTI's buffers to the spool. There is one in a process.
class Activity {
 public:
  Activity(const Cupti& cupti, Spool& spool, Modules& modules, LaunchFilter& filter)
      : cupti_(cupti), spool_(spool), modules_(modules), filter_(filter) {}

  // To be called before `connect`.
  void reportKernelsTo(LaunchTimes& times) { times_ = &times; }
  // These two are false, with the reason in the spool, if kernels cannot be traced.
  bool connect();
  bool start();

  // Stops tracing the GPU's work, until the next `start`.
  void pause();
  // Allocations, and code that loads. `start` switches them on.
  void traceResources(bool isOn);

  // Leaves CUPTI's tracing as another profiler expects to find it.
  void stop();

  // SASS metrics are collected only if kernels are traced one at a time.
  void setSerialised(bool isSerialised);
  // While kernels are serialised: stops or resumes tracing them.
  void setSerialisedTracing(bool isOn);

  // Needs the driver to have started.
  void traceUnifiedMemory();

  // Flushes, unless buffers are coming by themselves.
  void poll();
  // Takes the buffers whose work has all ended.
  void flush();

  // Waits for running work without synchronising, which would flush the device's printf output and
  // never return from an endless kernel. False if some was still running at the deadline, or `mayEnd` said no.
  bool waitUntilIdle(uint64_t timeoutNs, const std::function<bool()>& mayEnd);

  // Takes the work launched so far, while more is launched. What has not ended in time comes without times.
  void cut(uint64_t timeoutNs, const std::function<bool()>& mayEnd);

  // Takes every buffer; work that has not ended comes without times.
  void flushUnfinished();
  // If so, that work may still run though `waitUntilIdle` says that none does.
  bool hasTakenUnfinished() const { return hasTakenUnfinished_; }

  KernelTime& kernelTime() { return kernelTime_; }
  bool hasSeenKernel() const { return hasSeenKernel_; }

 private:
  static void CUPTIAPI onBufferRequested(uint8_t** buffer, size_t* size, size_t* maxRecords) noexcept;
  static void CUPTIAPI onBufferCompleted(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t validBytes) noexcept;
  void enable(CUpti_ActivityKind kind);
  bool succeeded(const char* call, CUptiResult result);
  bool hasAllBuffersBack() const { return lentBuffers_[0] + lentBuffers_[1] <= 0; }
  bool waitUntil(const std::function<bool()>& isDone, uint64_t timeoutNs, const std::function<bool()>& mayEnd);
  void decode(uint8_t* buffer, size_t validBytes);
  void noteDroppedRecords();

  const Cupti& cupti_;
  Spool& spool_;
  Modules& modules_;
  LaunchFilter& filter_;
  LaunchTimes* times_ = nullptr;
  KernelTime kernelTime_;
  bool isTracingWork_ = false, tracesResources_ = false;
  // Buffers that CUPTI has, by whether an even or an odd number of cuts came before.
  std::atomic<int> lentBuffers_[2] = {}, cuts_{0};
  std::atomic<bool> hasDelivered_{false}, hasSeenKernel_{false}, hasTakenUnfinished_{false};
  std::atomic<uint64_t> lastFlushNs_{0};
  // Cleared in a forked child, where CUPTI's exit handlers may still call us.
  static inline std::atomic<Activity*> instance_{nullptr};
};

}  // namespace hotwarp::cuda
