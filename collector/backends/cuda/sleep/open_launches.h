#pragma once

#include <atomic>
#include <utility>

#include "backends/cuda/open_count.h"
#include "core/system.h"

namespace hotwarp::cuda {

// A window's launch calls that have not returned. If it closed under one, it would hold the kernel without the call.
class OpenLaunches {
 public:
  // `isCounted` is the calling thread's own.
  void begin(bool& isCounted) {
    if (!std::exchange(isCounted, true)) ++count_;
  }
  void end(bool& isCounted) {
    if (std::exchange(isCounted, false)) decrementUnlessZero(count_);
  }

  // A launch into a queue that stands still never returns, and CUPTI can skip an exit. Neither is awaited twice.
  void await() {
    const uint64_t deadlineNs = nowNs() + kPatienceNs;
    while (count_ > 0 && nowNs() < deadlineNs) sleepNs(kLookIntervalNs);
    count_ = 0;
  }

 private:
  static constexpr uint64_t kPatienceNs = 250 * kMillisecond, kLookIntervalNs = kMillisecond / 4;

  std::atomic<int> count_{0};
};

}  // namespace hotwarp::cuda
