#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <utility>

#include "core/system.h"

namespace hotwarp::cuda {

// Gets a thread of ours the driver's lock before CUPTI has started. A thread that launches into a full queue lets go of
// it for microseconds, which is less than a waiting thread takes to wake. So ours is woken over and over, and tries the
// lock each time. All who wait on a futex must expect such wake-ups, and the program's threads are left as they are.
class LockChaser {
 public:
  // Chases for a moment if the thread waits where it last did, and says whether it has.
  bool chaseIfStuck(uint32_t thread) {
    const std::string state = readFile("/proc/self/task/" + std::to_string(thread) + "/syscall");
    long call = 0;
    uintptr_t address = 0, operation = 0;
    if (std::sscanf(state.c_str(), "%ld %lx %lx", &call, &address, &operation) != 3 || call != SYS_futex) return false;
    if (std::exchange(lastAddress_, address) != address) return false;
    for (const uint64_t endNs = nowNs() + kChaseNs; nowNs() < endNs;)
      syscall(SYS_futex, address, FUTEX_WAKE | (operation & FUTEX_PRIVATE_FLAG), INT_MAX);
    return true;
  }

 private:
  static constexpr uint64_t kChaseNs = 4 * kMillisecond;

  uintptr_t lastAddress_ = 0;
};

}  // namespace hotwarp::cuda
