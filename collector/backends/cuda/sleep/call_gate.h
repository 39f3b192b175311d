#pragma once

#include <atomic>
#include <functional>

#include "backends/cuda/open_count.h"
#include "core/overhead_scope.h"
#include "core/system.h"

namespace hotwarp::cuda {

// Holds the program's threads at the entry of their CUDA calls while tracing and the sampler start or stop. The
// sampler waits for the whole GPU, which breaks a graph capture, so the gate closes only between captures.
class CallGate {
 public:
  explicit CallGate(Spool& spool) : spool_(spool) {}

  // At the entry of each call.
  void pass() {
    if (state_.load(std::memory_order_relaxed) == State::kClosed) waitWhile(State::kClosed);
  }

  void beginCapture() {
    for (++captures_; state_ != State::kOpen; ++captures_) {
      --captures_;
      waitWhile(State::kAwaitingCaptures);
    }
  }

  // A capture may have begun before we could see it.
  void endCapture() { decrementUnlessZero(captures_); }

  bool isCapturing() const { return captures_ > 0; }

  // False, and open, if `givesUp` said so before the last capture had ended.
  bool close(const std::function<bool()>& givesUp) {
    if (state_ == State::kClosed) return true;
    state_ = State::kAwaitingCaptures;
    for (; isCapturing(); sleepNs(kLookIntervalNs))
      if (givesUp()) return open(), false;
    state_ = State::kClosed;
    sleepNs(kLeavingNs);
    return true;
  }

  void open() { state_ = State::kOpen; }

 private:
  enum class State { kOpen, kAwaitingCaptures, kClosed };
  static constexpr uint64_t kLookIntervalNs = kMillisecond / 5;
  // In this time the calls that were under way return.
  static constexpr uint64_t kLeavingNs = 3 * kMillisecond;
  // The GPU may be waiting for what a held thread was about to launch.
  static constexpr uint64_t kLongestHoldNs = 5 * kSecond;

  void waitWhile(State atLeast) {
    const OverheadScope overhead(spool_, OverheadScope::Kind::kSetUp);
    const uint64_t deadlineNs = nowNs() + kLongestHoldNs;
    for (; state_.load() >= atLeast; sleepNs(kLookIntervalNs))
      if (nowNs() > deadlineNs) open();
  }

  Spool& spool_;
  std::atomic<State> state_{State::kOpen};
  std::atomic<int> captures_{0};
};

}  // namespace hotwarp::cuda
