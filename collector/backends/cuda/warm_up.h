#pragma once

#include <map>
#include <mutex>
#include <string_view>

#include "backends/cuda/cupti_library.h"

namespace hotwarp::cuda {

constexpr std::string_view kWarmUpKernel = "__hotwarp_warm_up";

// CUPTI sets tracing and sampling up in a context's next launch, which takes a tenth of a second. An empty kernel of
// ours pays for that, so that no launch of the program's does.
class WarmUp {
 public:
  explicit WarmUp(const Driver& driver) : driver_(driver) {}

  // Waits for the context's work. False if the kernel could not run.
  bool run(CUcontext context);
  void forget(CUcontext context);

 private:
  CUfunction kernelIn(CUcontext context);

  const Driver& driver_;
  void* const library = driver_.library;
  HOTWARP_FIND(cuModuleLoadData);
  HOTWARP_FIND(cuModuleGetFunction);
  HOTWARP_FIND(cuLaunchKernel);
  // Each window on standby needs the kernel again.
  std::mutex mutex_;
  std::map<CUcontext, CUfunction> kernels_;
};

}  // namespace hotwarp::cuda
