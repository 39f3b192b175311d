// Samples the program and its children from outside, until the collector takes over at their first GPU call. So a
// process that never uses a GPU has no thread, timer or signal handler of ours.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <string>
#include <thread>

namespace hotwarp::launcher {

class Watchers {
 public:
  // It watches only processes that have loaded `stubPath`.
  Watchers(pid_t program, const std::string& stubPath);
  // Returns once all that was seen is in the spools.
  ~Watchers();

 private:
  struct Watcher {
    std::thread thread;
    std::atomic<bool> isDone{false}, isOver{false};
  };

  void findProcesses();
  void consider(pid_t pid, bool mayBeLoading);
  // False if the process may yet run something worth watching.
  bool watch(pid_t pid, bool mayBeLoading);
  // False once the watching must stop.
  bool rest(uint64_t durationNs);

  const pid_t program_;
  const std::string stubPath_;
  uintptr_t preloadedOffset_ = 0;
  std::map<pid_t, Watcher> watchers_;
  std::mutex mutex_;
  std::condition_variable stopping_;
  bool isStopping_ = false;
  std::thread finder_;
};

}  // namespace hotwarp::launcher
