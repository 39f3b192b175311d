#pragma once

#include <cstdint>
#include <mutex>
#include <unordered_map>

namespace hotwarp {

// Estimates how much GPU time each kind of launch has taken. The GPU reports times long after the launches, so the
// estimate is the launches made so far times the mean of those reported.
class LaunchTimes {
 public:
  struct Estimate {
    double meanNs = 0, totalNs = 0, share = 0;
  };

  void onLaunch(uint64_t kind, uint32_t correlation) {
    const std::lock_guard lock(mutex_);
    if (kinds_.size() >= kMostKinds) forgetSingleLaunches();
    if (kinds_.size() >= kMostKinds && !kinds_.count(kind)) return;
    ++kinds_[kind].launches;
    // Launches that fail are never reported.
    if (unreported_.size() >= kMostUnreported) unreported_.clear();
    unreported_[correlation] = kind;
  }

  // Leaves out a serialised or replayed launch, which does not run at its own speed.
  void ignore(uint32_t correlation) {
    const std::lock_guard lock(mutex_);
    unreported_.erase(correlation);
  }

  void onTimed(uint32_t correlation, uint64_t durationNs) {
    const std::lock_guard lock(mutex_);
    const auto launch = unreported_.extract(correlation);
    if (!launch) return;
    allNs_ += durationNs;
    if (const auto kind = kinds_.find(launch.mapped()); kind != kinds_.end()) {
      ++kind->second.timed;
      kind->second.timedNs += durationNs;
    }
  }

  Estimate of(uint64_t kind) {
    const std::lock_guard lock(mutex_);
    const auto entry = kinds_.find(kind);
    if (entry == kinds_.end() || entry->second.timedNs == 0) return {};
    const auto [launches, timed, timedNs] = entry->second;
    const double meanNs = double(timedNs) / timed;
    return {meanNs, meanNs * launches, double(timedNs) / allNs_};
  }

 private:
  static constexpr size_t kMostKinds = 1 << 14, kMostUnreported = 1 << 16;
  struct Tally {
    uint64_t launches, timed, timedNs;
  };

  // A step's number among the arguments makes every launch a kind of its own.
  void forgetSingleLaunches() {
    if (++launchesWhileFull_ % kMostKinds != 1) return;
    for (auto kind = kinds_.begin(); kind != kinds_.end();)
      kind = kind->second.launches == 1 ? kinds_.erase(kind) : std::next(kind);
  }

  std::mutex mutex_;
  std::unordered_map<uint64_t, Tally> kinds_;
  std::unordered_map<uint32_t, uint64_t> unreported_;
  uint64_t allNs_ = 0, launchesWhileFull_ = 0;
};

}  // namespace hotwarp
