#pragma once

#include <atomic>
#include <cstddef>

#include "core/spool/records.generated.h"

namespace hotwarp {

// A ring in which a thread leaves its calls for the spool's own thread, so that a launch takes no lock. One thread at a
// time adds. Taking needs only the spool's lock, so a thread that a signal stopped in here holds nothing up.
class CallLane {
 public:
  bool tryEnter() { return !isEntered_.exchange(true, std::memory_order_acquire); }
  void leave() { isEntered_.store(false, std::memory_order_release); }

  // False if the ring is full.
  bool add(const record::Call& call) {
    const size_t index = added_.load(std::memory_order_relaxed);
    if (index - taken_.load(std::memory_order_acquire) == kCapacity) return false;
    calls_[index % kCapacity] = call;
    // The other thread has read these lines since, and the next call would wait for them.
    __builtin_prefetch(&calls_[(index + 4) % kCapacity], 1);
    added_.store(index + 1, std::memory_order_release);
    return true;
  }

  template <typename Consumer>
  void take(Consumer&& consume) {
    const size_t added = added_.load(std::memory_order_acquire);
    for (size_t index = taken_.load(std::memory_order_relaxed); index < added; ++index)
      consume(calls_[index % kCapacity]);
    taken_.store(added, std::memory_order_release);
  }

 private:
  // More than the fastest launches add between two writes of the spool.
  static constexpr size_t kCapacity = 8192;

  alignas(64) std::atomic<bool> isEntered_{false};
  std::atomic<size_t> added_{0}, taken_{0};
  record::Call calls_[kCapacity];
};

}  // namespace hotwarp
