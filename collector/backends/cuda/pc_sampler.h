#pragma once

#include <functional>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "backends/cuda/cupti_library.h"
#include "backends/cuda/kernel_time.h"
#include "backends/cuda/launch_filter.h"
#include "backends/cuda/modules.h"
#include "backends/cuda/pc_buffer.h"
#include "backends/cuda/sample_flow.h"
#include "backends/cuda/sample_tally.h"
#include "backends/cuda/sampler_settings.h"
#include "backends/cuda/sampling_claim.h"

namespace hotwarp::cuda {

// Of all samplers in a process.
struct SamplerCounts {
  // Those that must be told of their context's next launch.
  std::atomic<int> unsettled{0};
  std::atomic<int> enabled{0};
};

// Continuous PC sampling of one context. It is enabled only while it holds the GPU's claim, since CUPTI takes the
// hardware at a time of its own choosing: when code loads, or at a launch.
class PcSampler {
 public:
  PcSampler(const Cupti& cupti, const Driver& driver, Spool& spool, Modules& modules, const LaunchFilter& filter,
            KernelTime& kernelTime, CUcontext context, SamplerCounts& counts);

  // False, with the reason in the spool, if this GPU cannot be sampled. If another holds the claim, the warm-up, the
  // next load and the next launch ask for it.
  bool start();

  // Has `launchKernel` pay for the set-up, unless another samples this GPU.
  void warmUp(const std::function<bool()>& launchKernel);

  // Code that loads while the sampler is off is never sampled. So one that awaits the claim asks for it, once.
  void beforeLoad();

  // Before a launch or a capture. Stops for good, with the reason in the spool, if another samples this GPU.
  // True if CUPTI is going to set the sampler up within the next launch.
  bool beforeLaunch();
  void afterLaunch() { setSettled(true); }
  void releaseClaim() { claim_.release(); }

  // Takes the samples that CUPTI has decoded so far.
  void collect();
  // Collects, unless it is too soon after the last time.
  void poll();
  // Collects, and writes all samples out.
  void save();
  // Saves for the last time, where the GPU cannot be waited for.
  void abandon();

  // Restarts the sampler if it is too fast or has failed. That synchronises the GPU, so it is done only when the
  // program has just done so.
  void onDeviceIdle();

  // Waits for the GPU, and takes the remaining samples.
  void stop();

 private:
  std::unique_lock<std::timed_mutex> lockOrGiveUp();
  bool succeeded(const char* call, CUptiResult result);
  void setSettled(bool isSettled);
  void awaitClaim();
  bool askForClaim();
  void giveWayIfAsked();
  bool enableOrRelease();
  bool enable();
  bool listStallReasons();
  bool configure();
  void disable();
  void drain();
  void take(PcBuffer& buffer, CUptiResult result);
  bool adjustSettings(bool isTooFast);
  void giveUp();
  void tellOfStall();

  const Cupti& cupti_;
  Spool& spool_;
  Modules& modules_;
  const LaunchFilter& filter_;
  KernelTime& kernelTime_;
  const CUcontext context_;
  const uint32_t contextId_, device_;
  SamplerCounts& counts_;
  std::atomic<bool> isSettled_{true};

  std::timed_mutex mutex_;
  SamplingClaim claim_;
  bool awaitsClaim_ = false, hasAskedAtLoad_ = false, isShutOut_ = false;
  bool enabled_ = false, isWarm_ = false, overflowed_ = false;
  bool hasEverSampled_ = false, hasGap_ = false, hasToldOfStall_ = false;
  int recoveries_ = 0;

  SamplerSettings settings_;
  SampleFlow flow_;
  std::atomic<uint64_t> nextPollNs_{0};
  std::vector<uint32_t> stallIndices_;
  std::unordered_map<uint32_t, record::TextId> stallNames_;
  PcBuffer drained_, leftOver_;
  SampleTally tally_;
};

}  // namespace hotwarp::cuda
