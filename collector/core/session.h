#pragma once

#include <semaphore.h>

#include <atomic>
#include <mutex>
#include <optional>

#include "core/control/standby.h"
#include "core/sources.h"
#include "tools/preload/preloaded.h"

namespace hotwarp {

// Null unless the stub was preloaded.
Preloaded* preloaded();

// Ids of start/end ranges, shared by all backends.
inline uint64_t nextRangeId() {
  static std::atomic<uint64_t> lastId{0};
  return ++lastId;
}

// The recording of this process. It is never destroyed, since other threads outlive exit().
class Session {
 public:
  // Starts the session at first use, and again in a forked child. Null if recording is off.
  static Session* current();

  Spool& spool() { return spool_; }
  void add(Source& source) { sources_.add(source); }
  // From when the sources begin to wake until they begin to sleep.
  bool isAwake() const { return sources_.isAwake(); }
  // A source that is waiting in `sleep` or `cut` should stop, so that `finish` can come.
  bool isEnding() const { return endingIsSet_; }
  void describeRank();

  // This session's one Part, made from the session at first use. A forked child gets new ones.
  template <typename Part>
  Part& part() {
    static std::atomic<std::pair<Session*, Part*>*> instance{nullptr};
    if (auto* known = instance.load(std::memory_order_acquire); known && known->first == this) return *known->second;
    const std::lock_guard lock(partsMutex_);
    if (!instance || instance.load()->first != this) instance = new std::pair(this, new Part(*this));
    return *instance.load()->second;
  }

  // Exit handlers run in reverse, so call this after setting up any library that registers its own.
  static void finishBeforeEarlierExitHandlers();

  // Safe in a signal handler. Gives up after a deadline: the program must be able to die.
  static void finishCurrent(Ending ending, int statusOrSignal);

  // After finishCurrent. Leaves a note if the signal came in a thread of ours, or kept the spool from being ended.
  static void noteIfCrashIsUntold(int signal);

  // Saves as finishCurrent does, and is as safe, but recording goes on.
  static void saveCurrent();

 private:
  Session();
  void serve();
  void exitIfAbandoned();
  void wakeIfNeeded();
  void sleepIfUnneeded();
  static void afterForkInChild();

  const pid_t process_;
  Ring* const ring_ = Standby::newRing();
  Spool spool_;
  Sources sources_;
  std::optional<Standby> standby_;
  std::recursive_mutex partsMutex_;

  sem_t woken_;
  std::atomic<uint64_t> saves_{0};
  std::atomic<bool> isSaveAsked_{false}, finishing_{false}, endingIsSet_{false}, finished_{false};
  std::atomic<Ending> ending_{Ending::kExit};
  std::atomic<int> statusOrSignal_{0};
  std::atomic<uint32_t> endingThread_{0};
  bool isExiting_ = false;
};

}  // namespace hotwarp
