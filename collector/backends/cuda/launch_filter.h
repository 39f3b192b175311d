#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>
#include <set>
#include <vector>

namespace hotwarp::cuda {

// The GPU reports work long after its launch, so whether the window was open is remembered by correlation id.
class LaunchFilter {
 public:
  // If `isStartedForWindows`, the sampler runs only within windows.
  explicit LaunchFilter(bool isStartedForWindows);

  // Whether the call that begins now is to be recorded.
  bool onCall(uint32_t correlation, uint64_t timeNs) { return !isRestricted_ || onRestrictedCall(correlation, timeNs); }
  bool keeps(uint32_t correlation, uint64_t startNs, bool isOfGraph);
  // An id that all calls of a thread get says nothing of when they were made. False if it is known already.
  bool addStuckId(uint32_t correlation);

  // Samples have no id and come late, so they are kept for as long as wanted work has been seen lately.
  bool wantsSamples() const;
  bool needsPromptSamples() const { return choosesSamples_ && isHearing_; }

  // While calls are not heard, none is wanted.
  void setHearing(bool isHearing);
  // Correlation ids start again after CUPTI is finalised.
  void restart();

  // The driver compiles our warm-up kernel, and tells of that later.
  void setWarmingUp(bool isWarmingUp);
  bool wasWarmingUp(uint64_t timeNs);

 private:
  struct Change {
    uint32_t firstCorrelation;
    uint64_t timeNs;
    bool isOpen;
  };

  bool onRestrictedCall(uint32_t correlation, uint64_t timeNs);

  const bool isRestricted_, choosesSamples_;
  std::atomic<bool> isHearing_{true};
  std::mutex mutex_;
  std::deque<Change> changes_{{0, 0, false}};
  uint32_t lastCorrelation_ = 0;
  std::set<uint32_t> stuckIds_;
  // When warm-ups began and ended, in turn.
  std::vector<uint64_t> warmUpEdgesNs_;
  int warmUps_ = 0;
  std::atomic<uint64_t> lastWantedNs_{0};
};

}  // namespace hotwarp::cuda
