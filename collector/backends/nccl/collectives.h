// Ties each of NCCL's collectives to the launch of its kernel, and writes it.
//
// NCCL launches a kernel, and then tells of each task in it, on the same thread and with no CUDA call between. So a
// task belongs to the thread's last call, if that was a launch. This holds in a graph's capture too.
//
// Some kernels' tasks are never told, or only later and from another thread: those of symmetric memory, and those that
// need NCCL's proxy thread in a graph. From NCCL 2.28 the program's calls stand in for them, where a group of calls on
// one communicator made exactly one launch. Otherwise nothing is written, which is better than a wrong size.
#pragma once

#include <cstdint>

#include "core/spool/records.generated.h"

namespace hotwarp::nccl {

struct Communicator {
  uint64_t id = 0;
  uint32_t ranks = record::kNone, rank = record::kNone;
};

// The names are NCCL's own, and are constants of its library.
struct Operation {
  Communicator communicator;
  const char *function, *dataType;
  uint64_t count;
  uint32_t peer = record::kNone, sequence = record::kNone;
  const char *algorithm = nullptr, *protocol = nullptr;
};

// `call` is what onCall returned for the call that asked for this task, or null.
void onTask(Operation task, const void* call);

void onGroupStart();
// Returns a handle, which is only a number, since NCCL may hand it back long after.
void* onCall(const Operation& call);
void onGroupEnd();

}  // namespace hotwarp::nccl
