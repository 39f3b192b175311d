#pragma once

#include <map>
#include <memory>

#include "backends/cuda/pc_sampler.h"
#include "backends/cuda/warm_up.h"

namespace hotwarp::cuda {

// The PC samplers of a process, one for each context, and when each is set up.
class Samplers {
 public:
  Samplers(const Cupti& cupti, const Driver& driver, Spool& spool, Modules& modules, LaunchFilter& filter,
           KernelTime& kernelTime)
      : cupti_(cupti),
        driver_(driver),
        spool_(spool),
        modules_(modules),
        filter_(filter),
        kernelTime_(kernelTime),
        warmUp_(driver) {}

  // False if the context is not sampled.
  bool add(CUcontext context);
  void remove(CUcontext context);
  // Waits for the GPU.
  void removeAll();
  // Once the call that made the context is over.
  void warmUp(CUcontext context);

  // False if every sampler has its GPU for good and is set up. It is asked in every callback.
  bool needLaunch() const { return counts_.unsettled.load(std::memory_order_relaxed) > 0; }

  std::shared_ptr<PcSampler> of(CUcontext context);
  std::vector<std::shared_ptr<PcSampler>> all();

  // For a forked child, which would hold its parent's claims for as long as it lives.
  void releaseClaims();

 private:
  const Cupti& cupti_;
  const Driver& driver_;
  Spool& spool_;
  Modules& modules_;
  LaunchFilter& filter_;
  KernelTime& kernelTime_;
  WarmUp warmUp_;
  SamplerCounts counts_;
  std::mutex mutex_;
  std::map<CUcontext, std::shared_ptr<PcSampler>> samplers_;
};

}  // namespace hotwarp::cuda
