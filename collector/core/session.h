#pragma once

#include <semaphore.h>

#include <atomic>
#include <mutex>
#include <vector>

#include "core/spool/spool.h"
#include "core/system.h"
#include "tools/preload/preloaded.h"

namespace hotwarp {

enum class Ending { kExit, kAbruptExit, kSignal };

constexpr uint64_t kCutPatienceNs = 2 * kSecond;

// A producer of records that holds some back. All calls but `wake` come on the session's thread.
class Source {
 public:
  virtual ~Source() = default;
  // A window is about to open. A source starts asleep, and is woken as it is added if the session is awake. This can
  // come on a thread of the program's, but never during `sleep` or `cut`.
  virtual void wake() {}
  // The window has closed. Does what `cut` does, and then costs the program as little as it can.
  virtual void sleep() { cut(); }
  // Writes all work that has been launched so far. What does not end within kCutPatienceNs is written without times.
  virtual void cut() { save(); }
  // It comes while asleep too.
  virtual void poll() = 0;
  // The process may be about to die, so hold nothing back for the sake of speed.
  virtual void save() { poll(); }
  // After a fatal signal or _exit the program's state is suspect: save what is there, and wait for nothing.
  virtual void finish(Ending ending) = 0;
};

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
  void add(Source& source);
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
  std::vector<Source*> sources();

  const pid_t process_;
  Spool spool_;
  std::recursive_mutex partsMutex_;
  std::mutex sourcesMutex_;
  std::vector<Source*> sources_;

  sem_t woken_;
  std::atomic<uint64_t> saves_{0};
  std::atomic<bool> finishing_{false}, endingIsSet_{false}, finished_{false};
  std::atomic<Ending> ending_{Ending::kExit};
  std::atomic<int> statusOrSignal_{0};
  std::atomic<uint32_t> endingThread_{0};
  bool isExiting_ = false;
};

}  // namespace hotwarp
