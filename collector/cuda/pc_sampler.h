#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "cuda/cupti_library.h"
#include "cuda/launch_filter.h"
#include "cuda/modules.h"
#include "cuda/sample_tally.h"
#include "cuda/sampling_claim.h"

namespace hotwarp::cuda {

// Continuous PC sampling of one context.
class PcSampler {
 public:
  PcSampler(const Cupti& cupti, const Driver& driver, Spool& spool, Modules& modules, const LaunchFilter& filter,
            CUcontext context);

  // False, with the reason in the spool, if this GPU cannot be sampled.
  bool start();

  // Before the context's first launch. Stops for good, with the reason in the spool, if another samples this GPU.
  void claimGpu();

  // Takes the samples that CUPTI has decoded so far.
  void collect();
  // The same, unless it is too soon after the last time.
  void poll();
  // The same, and writes them all out.
  void save();

  // Changing the period synchronises the GPU, so it is done only when the program has just done so.
  void onDeviceIdle();

  // Waits for the GPU, and takes the remaining samples.
  void stop();

 private:
  class Buffer {
   public:
    void allocate(size_t pcs, size_t stallReasons);
    CUpti_PCSamplingData data{};

   private:
    std::vector<CUpti_PCSamplingPCData> pcs_;
    std::unique_ptr<CUpti_PCSamplingStallReason[]> stalls_;
  };

  std::unique_lock<std::timed_mutex> lockOrGiveUp();
  bool succeeded(const char* call, CUptiResult result);
  bool enable();
  bool listStallReasons();
  bool configure();
  void disable();
  void drain();
  void take(const CUpti_PCSamplingData& data);

  const Cupti& cupti_;
  Spool& spool_;
  Modules& modules_;
  const LaunchFilter& filter_;
  const CUcontext context_;
  const uint32_t device_;
  const bool periodIsFixed_;
  const std::string uuid_;

  std::timed_mutex mutex_;
  SamplingClaim claim_;
  bool isShutOut_ = false, enabled_ = false, overflowed_ = false;
  uint32_t periodLog2_;
  uint64_t samplesAtThisPeriod_ = 0;
  std::atomic<uint64_t> nextPollNs_{0};
  std::vector<uint32_t> stallIndices_;
  std::unordered_map<uint32_t, record::TextId> stallNames_;
  Buffer drained_, leftOver_;
  SampleTally tally_;
};

}  // namespace hotwarp::cuda
