#pragma once

#include <map>

#include "host/watched_thread.h"

namespace hotwarp::host {

constexpr uint64_t kTickNs = 10'000'000;

// Follows all threads of the subject but the collector's own.
class WatchedThreads {
 public:
  WatchedThreads(Spool& spool, StackTable& stacks) : spool_(spool), stacks_(stacks) {}

  void tick();
  // The next tick looks for new threads, and writes what is still open.
  void makeAllDue() { nextListingNs_ = nextSaveNs_ = 0; }
  // Writes what is still open, and stops sampling until the next tick.
  void finish();

 private:
  void findThreads();

  Spool& spool_;
  StackTable& stacks_;
  std::map<uint32_t, WatchedThread> threads_;
  uint64_t nextListingNs_ = 0, nextSaveNs_ = 0;
};

}  // namespace hotwarp::host
