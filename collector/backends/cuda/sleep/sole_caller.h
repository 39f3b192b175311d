#pragma once

#include <atomic>

#include "core/system.h"

namespace hotwarp::cuda {

// Tells when CUPTI can be finalised, after which it costs nothing. If another thread is inside a CUDA call then, the
// program crashes at the next subscription, whether or not that thread is held. So it is done only for a program whose
// calls have all come from one thread, as that thread leaves a call. Graphs rule it out too, since CUPTI before 12.6
// crashes on them after a restart.
class SoleCaller {
 public:
  // False once it is ruled out.
  bool isPossible() const { return thread_ != kSeveral; }
  void ruleOut() { thread_ = kSeveral; }

  void onCall() {
    const uint32_t caller = threadId();
    uint32_t known = thread_.load(std::memory_order_relaxed);
    if (known == caller || known == kSeveral) return;
    if (known != 0 || !thread_.compare_exchange_strong(known, caller)) ruleOut();
  }

  // Every call is listened to from now on, since a thread that only polls makes none that we record.
  void beginWatch() { provenFromNs_ = nowNs() + kWatchNs; }
  void endWatch() { provenFromNs_ = 0; }
  bool isWatching() const { return provenFromNs_.load(std::memory_order_relaxed) != 0; }
  bool isProven() const { return isWatching() && isPossible() && nowNs() >= provenFromNs_; }

 private:
  static constexpr uint32_t kSeveral = UINT32_MAX;
  // NCCL's watchdog in PyTorch looks every 0.1 s.
  static constexpr uint64_t kWatchNs = 250 * kMillisecond;

  std::atomic<uint32_t> thread_{0};
  std::atomic<uint64_t> provenFromNs_{0};
};

}  // namespace hotwarp::cuda
