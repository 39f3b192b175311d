#include "core/threads.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "core/system.h"

namespace hotwarp {
namespace {

std::atomic<uint32_t> ourThreads[8], startedCount, runningCount;
thread_local bool ownsDescriptors = false;

class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    // A fault whose signal is blocked kills the process at once, and nothing could then say that it was ours.
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&all, fault);
    pthread_sigmask(SIG_SETMASK, &all, &previous_);
  }
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

 private:
  sigset_t previous_;
};

// close_range needs Linux 5.9, and containers often refuse unshare. With neither the table stays shared.
bool takeEmptyDescriptorTable() {
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
  // A sanitizer needs standard error for its reports, and takes equal numbers in two tables for one descriptor.
  return false;
#endif
  constexpr long kCloseRange = 436, kUnshareFirst = 2;
  if (syscall(kCloseRange, 0u, ~0u, kUnshareFirst) == 0) return true;
  if (unshare(CLONE_FILES) != 0) return false;
  for (const uint32_t descriptor : numberedEntries("/proc/thread-self/fd")) syscall(SYS_close, descriptor);
  return true;
}

// In a program built with ThreadSanitizer, it sees our calls to the C library but not our atomics, and finds races.
using Annotation = void (*)(const char* file, int line);
std::vector<Annotation> sanitizerAnnotations([[maybe_unused]] const char* suffix) {
  std::vector<Annotation> annotations;
#ifndef __SANITIZE_THREAD__
  for (const std::string name : {"AnnotateIgnoreReads", "AnnotateIgnoreWrites"})
    if (void* function = dlsym(RTLD_DEFAULT, (name + suffix).c_str())) annotations.push_back(Annotation(function));
  dlerror();
#endif
  return annotations;
}

}  // namespace

void startThread(const char* name, Descriptors descriptors, std::function<void()> body) {
  const SignalsBlocked inheritedByTheThread;
  std::thread thread([=, before = sanitizerAnnotations("Begin"), after = sanitizerAnnotations("End")] {
    for (const Annotation annotate : before) annotate(__FILE__, __LINE__);
    ++runningCount;
    ownsDescriptors = descriptors == Descriptors::kOwn && takeEmptyDescriptorTable();
    guarded(body);
    --runningCount;
    for (const Annotation annotate : after) annotate(__FILE__, __LINE__);
  });
  pthread_setname_np(thread.native_handle(), name);
  // A thread's CPU clock is its id, complemented and shifted.
  clockid_t clock = 0;
  pthread_getcpuclockid(thread.native_handle(), &clock);
  ourThreads[startedCount++ % std::size(ourThreads)] = ~(clock >> 3);
  thread.detach();
}

bool isOurThread(uint32_t id) {
  // A new thread may ask before it is listed.
  return id == threadId() || std::find(std::begin(ourThreads), std::end(ourThreads), id) != std::end(ourThreads);
}

bool hasOwnDescriptors() { return ownsDescriptors; }

// It opens nothing. The folder has a link for each thread, the ended main one too, and two of its own.
bool areOnlyOurThreadsLeft() {
  struct stat tasks{};
  return stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink == runningCount + 3 &&
         readLink("/proc/self/exe").empty() && errno == ENOENT;
}

void forgetOurThreads() { runningCount = 0; }

}  // namespace hotwarp
