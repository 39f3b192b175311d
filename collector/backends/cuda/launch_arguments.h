#pragma once

#include <atomic>
#include <memory>

#include "backends/cuda/queued_work.h"

namespace hotwarp::cuda {

// Records the arguments of a kernel's first launches in each configuration. The address analysis runs the kernel's
// code with them.
class LaunchArguments {
 public:
  LaunchArguments(const Driver& driver, Spool& spool);

  // Counts the launch, and says whether to record it. It is called for every launch, so it takes no lock.
  bool isAmongFirst(const QueuedWork& work);
  // Launches count as first again, for a reader that will not have the earlier ones.
  void forget();
  // The kernel's code must be loaded, or asking for its parameters loads it.
  void record(const QueuedWork& work, const CUpti_CallbackData& call);
  // A hash of the arguments that look like sizes, which tells launches of one configuration apart.
  uint64_t signatureOf(const QueuedWork& work) const;

  struct Packed {
    std::vector<record::Parameter> parameters;
    std::string bytes;
  };
  Packed pack(const QueuedWork& work, size_t mostBytes) const;

 private:
  std::vector<record::Parameter> parametersOf(CUfunction function, size_t mostBytes) const;
  // The count of a key, which is added if `mayAdd`. Null if it is absent, or its part of the table is full.
  std::atomic<uint64_t>* slotOf(uint64_t key, bool mayAdd);

  const Driver& driver_;
  Spool& spool_;
  const bool isOn_;
  // Each slot has a key in its upper bits and a count in its lowest byte.
  const std::unique_ptr<std::atomic<uint64_t>[]> slots_;
};

}  // namespace hotwarp::cuda
