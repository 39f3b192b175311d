#pragma once

#include "core/sources.h"

namespace hotwarp {

// Saves a flight recorder's ring when it has seen a slow step, as hard links in numbered folders up to a limit. It runs
// on the session's thread.
class SlowStepSaver {
 public:
  SlowStepSaver(Spool& spool, Ring& ring, Sources& sources);

  // Waits for the step to finish first.
  void poll();
  // The process is ending, and its sources have finished.
  void finish();

 private:
  void save(const SlowStep& step);
  // Makes this ring's place in a folder. Empty, with errno set, on failure, and with errno 0 at the limit.
  std::string claimPlace();

  Spool& spool_;
  Ring& ring_;
  Sources& sources_;
  uint64_t lastNumber_ = 0, dueNs_ = 0;
};

}  // namespace hotwarp
