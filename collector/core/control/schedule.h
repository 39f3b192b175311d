#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <vector>

#include "core/control/launch_times.h"
#include "core/spool/records.generated.h"

namespace hotwarp {

using Pass = record::SerialisedLaunch::Pass;

// Chooses what to measure of each launch. Sampling, counts and counters exclude each other and a change takes tenths
// of a second, so a facility stays on for a while in case another launch wants it.
//
// A kernel's first launch at each size is measured at once, since it may never come again. A launch of another kind
// is measured once its kind has come to carry time.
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
    Pass facility;
    bool isMeasured;
  };

  // HOTWARP_PASSES lists the passes of a kernel's first launches. A final * repeats the last for all the rest.
  Schedule();

  LaunchTimes& times() { return times_; }
  bool wants(const Launch& launch);
  Step next(const Launch& launch, bool isWanted);
  void onFacilityChanged(Pass facility);
  void giveUp(Pass pass);

 private:
  // A kind of launch that is to get every pass.
  struct Subject {
    Launch first;
    size_t launches = 0, passesDone = 0, passedOver = 0, passedOverInStint = 0;
    // Its next pass has been made on a launch of another kind, in case its own kind never comes again.
    bool hasStandIn = false;
  };

  Subject& subjectOf(const Launch& launch);
  bool carriesUnmeasuredTime(const Launch& launch, const std::deque<Subject>& subjects);
  Pass nextPassOf(Subject& subject, const Launch& launch) const;

  std::vector<Pass> passes_;
  bool repeatsLast_ = false;
  bool isBroken_[3] = {};
  LaunchTimes times_;
  std::map<size_t, std::deque<Subject>> subjects_;
  const Subject* previous_ = nullptr;
  Pass facility_ = Pass::kNone;
  size_t stints_ = 0;
  uint64_t usefulNs_ = 0;
};

}  // namespace hotwarp
