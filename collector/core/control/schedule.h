#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <vector>

#include "core/control/launch_times.h"
#include "core/spool/records.generated.h"

namespace hotwarp {

using Pass = record::SerialisedLaunch::Pass;

// Chooses what to measure of each launch. PC sampling, SASS metrics and hardware counters exclude each other, and a
// change of profiling mode takes tenths of a second, so a mode stays on for a while in case another launch wants it.
//
// A kernel's launches fall into groups, and each group gets every pass once. The first launch at each size starts a
// group and is measured at once, since it may never come again. A launch of another kind starts one when its kind has
// come to take a significant part of the GPU's time.
class Schedule {
 public:
  struct Launch {
    size_t kernel;
    uint64_t threads;
    // One kernel's name may stand for several compilations.
    const void* code = nullptr;
    // Launches of one kind have the same code, configuration and sizes among their arguments.
    uint64_t kind = 0;
  };

  struct Step {
    Pass mode;
    bool isMeasured;
  };

  // HOTWARP_PASSES lists the passes of a kernel's first launches. A final * repeats the last for all the rest.
  Schedule();

  LaunchTimes& times() { return times_; }
  bool wants(const Launch& launch);
  Step next(const Launch& launch, bool isWanted);
  void onModeChanged(Pass mode);
  void giveUp(Pass pass);

 private:
  // A kind of launch that is to get every pass.
  struct LaunchGroup {
    Launch first;
    size_t launches = 0, passesDone = 0, skippedLaunches = 0, skippedInInterval = 0;
    // Its next pass has been made on a launch of another kind, in case its own kind never comes again.
    bool hasSubstitute = false;
  };

  LaunchGroup& groupOf(const Launch& launch);
  bool isSignificantAndUnmeasured(const Launch& launch, const std::deque<LaunchGroup>& groups);
  Pass nextPassOf(LaunchGroup& group, const Launch& launch) const;

  std::vector<Pass> passes_;
  bool repeatsLast_ = false;
  bool isBroken_[3] = {};
  LaunchTimes times_;
  std::map<size_t, std::deque<LaunchGroup>> groups_;
  const LaunchGroup* previous_ = nullptr;
  Pass mode_ = Pass::kNone;
  size_t intervals_ = 0;
  uint64_t lastUsefulNs_ = 0;
};

}  // namespace hotwarp
