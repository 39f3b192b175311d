#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "core/spool/spool.h"
#include "core/system.h"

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
  // The window is about to close, or a ring to be saved. This is for a source that only looks at intervals.
  virtual void takeLastLook() {}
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

// The sources of a session, which wake and sleep together. The window is open only while all are awake.
class Sources {
 public:
  Sources(Spool& spool, bool isAwake);

  // It never waits for another source to wake or sleep, since the caller may hold locks that they need.
  void add(Source& source);
  std::vector<Source*> all();

  // From when they begin to wake until they begin to sleep.
  bool isAwake() const { return isAwake_; }

  // Whoever wakes them, puts them to sleep or cuts them holds this.
  std::mutex& changeMutex() { return changeMutex_; }
  // These return when the window opened, closed or was cut.
  uint64_t wake();
  uint64_t sleep();
  uint64_t cut();
  // Has them write what they hold, without waiting for any work.
  void save();

  // Puts to sleep any source that was being added as the others fell asleep.
  void settle();

 private:
  struct Entry {
    Source* source;
    bool isAwake;
  };

  void takeLastLooks();
  // Returns those that must change.
  std::vector<Source*> setAwake(bool isAwake);

  Spool& spool_;
  std::mutex changeMutex_, listMutex_;
  std::vector<Entry> entries_;
  std::atomic<bool> isAwake_;
};

}  // namespace hotwarp
