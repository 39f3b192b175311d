// Copies of stacks, taken where nothing may be locked or allocated: in signal handlers, and in read() and write(),
// which signal handlers call. The sampler's thread unwinds them.
#pragma once

#include <atomic>

#include "host/python_stack.h"
#include "host/unwinder.h"
#include "tools/preload/preloaded.h"

namespace hotwarp::host {

constexpr size_t kStackCopyBytes = 32 << 10;

struct Snapshot {
  enum State { kFree, kFilling, kFull };
  std::atomic<State> state;
  bool isFileAccess;
  record::HostSample sample;
  NamedAccess file;
  Registers registers;
  PythonStack python;
  size_t stackBytes;
  char stack[kStackCopyBytes];
};

class Snapshots {
 public:
  static constexpr size_t kCount = 256;

  // Null if none is free. Lower ones come first, so that most pages are never touched.
  Snapshot* claim() {
    for (size_t index = 0; index < kCount; ++index) {
      auto expected = Snapshot::kFree;
      if (!all_[index].state.compare_exchange_strong(expected, Snapshot::kFilling)) continue;
      for (size_t used = usedCount_; used <= index && !usedCount_.compare_exchange_weak(used, index + 1);) {}
      return &all_[index];
    }
    return nullptr;
  }

  // Copies the calling thread's stacks, and hands the snapshot over.
  static void publish(Snapshot& snapshot, Registers registers) {
    snapshot.registers = registers;
    snapshot.stackBytes = readMemory(registers.sp, snapshot.stack, kStackCopyBytes);
    readOwnPythonStack(snapshot.python, readMemory);
    snapshot.state = Snapshot::kFull;
  }

  template <typename Use>
  void drain(Use use) {
    for (size_t index = 0; index < usedCount_; ++index) {
      if (all_[index].state != Snapshot::kFull) continue;
      use(all_[index]);
      all_[index].state = Snapshot::kFree;
    }
  }

  // Null unless the host is being sampled.
  static inline std::atomic<Snapshots*> active{nullptr};

 private:
  std::atomic<size_t> usedCount_;
  Snapshot all_[kCount];
};

}  // namespace hotwarp::host
