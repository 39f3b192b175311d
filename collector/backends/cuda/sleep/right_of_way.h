#pragma once

#include <algorithm>
#include <atomic>

#include "core/overhead_scope.h"
#include "core/system.h"

namespace hotwarp::cuda {

// A thread that launches into a full queue waits with the driver's lock held, and takes it again before a waiting
// thread has woken. That can keep ours out for seconds, while a window should open or close. So once we have waited for
// long, the program's threads step aside for a moment, which costs a full queue nothing.
class RightOfWay {
 public:
  // Lives around our calls to CUPTI, on one thread at a time.
  class Claim {
   public:
    explicit Claim(RightOfWay& way) : way_(way) { way_.claimedNs_ = way.isNeeded_ ? nowNs() : 0; }
    Claim(const Claim&) = delete;
    ~Claim() { way_.claimedNs_ = 0; }

   private:
    RightOfWay& way_;
  };

  RightOfWay(Spool& spool, bool isNeeded) : spool_(spool), isNeeded_(isNeeded) {}

  bool isClaimed() const { return claimedNs_.load(std::memory_order_relaxed) != 0; }

  // At the entry of a launch, with the time at which this thread last stepped aside.
  void yield(uint64_t& lastYieldNs) {
    const uint64_t claimedNs = claimedNs_;
    if (claimedNs == 0 || nowNs() < std::max(claimedNs, lastYieldNs) + kPatienceNs) return;
    const OverheadScope overhead(spool_, OverheadScope::Kind::kSaving);
    sleepNs(kYieldNs);
    lastYieldNs = nowNs();
  }

 private:
  static constexpr uint64_t kPatienceNs = 25 * kMillisecond, kYieldNs = kMillisecond / 2;

  Spool& spool_;
  const bool isNeeded_;
  std::atomic<uint64_t> claimedNs_{0};
};

}  // namespace hotwarp::cuda
