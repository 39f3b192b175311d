// The collector's own threads, which must stay out of the program's way.
#pragma once

#include <pthread.h>

#include <cstdint>
#include <functional>
#include <mutex>

namespace hotwarp {

// A file that a thread opens takes the lowest free descriptor, which the program may be about to use. So a thread
// gets a table of its own, unless it calls a library that has descriptors in the program's.
enum class Descriptors { kOwn, kShared };

// The thread blocks every signal, so that those meant for the program reach the program.
void startThread(const char* name, Descriptors descriptors, std::function<void()> body);
bool isOurThread(uint32_t id);
// Whether the calling thread has got a table of its own, which some systems refuse.
bool hasOwnDescriptors();

// Whether the main thread has called pthread_exit and all others of the program's have ended too.
bool areOnlyOurThreadsLeft();

// For a forked child, which has none of our threads.
void forgetOurThreads();

// The one lock of a kind of state that a forked child inherits. A fork waits for it, so the child never finds it held.
template <typename State>
std::mutex& forkSafeMutex() {
  static std::mutex mutex;
  static const int registered [[maybe_unused]] =
      pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
  return mutex;
}

}  // namespace hotwarp
