#pragma once

#include <vector>

#include "host/stack_table.h"

namespace hotwarp::host {

// Writes GPU calls with the stack that made them. Frequent ones are sampled, and each stack says how many it stands
// for.
//
// The first walk through a function takes tens of microseconds, and first calls are the ones that programs time. So a
// native stack is only copied, and the session's thread walks the copy and writes the call.
class CallSites final : public Source {
 public:
  explicit CallSites(Session& session);

  // Call it before the call returns to the program. `kernel` is any value that tells kernels apart.
  void write(const record::Call& call, uintptr_t kernel);

  // A short window would otherwise get no stack of a site that earlier ones have seen often.
  void wake() override { ++wakings_; }
  void poll() override;
  void finish(Ending) override;

 private:
  struct Pending {
    record::Call call;
    StackCopy stack;
  };

  void writeWithStack(record::Call call, uint32_t weightLog2);
  bool defer(const record::Call& call);

  Spool& spool_;
  StackTable& stacks_;
  const bool isOn_;
  std::atomic<uint32_t> wakings_{0};
  std::timed_mutex mutex_;
  std::vector<Pending> pending_;
  // Fresh memory would cost each copy several page faults.
  std::vector<std::string> spareBuffers_;
  size_t pendingBytes_ = 0;
  bool isFinished_ = false;
};

}  // namespace hotwarp::host
