#include "backends/nccl/collectives.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "backends/cuda/recorder.h"
#include "core/session.h"

namespace hotwarp::nccl {
namespace {

// The calls of the group that a thread has open.
struct Group {
  struct Call {
    uintptr_t handle;
    Operation operation;
    bool hasTask;
  };
  std::vector<Call> calls;
  uint64_t launchesAtLastCall = 0;
  // False if the launch may also hold calls that came before.
  bool isWhole = true;
};

// Plain values, since a program may call NCCL after its thread's destructors have run.
thread_local Group* openGroup = nullptr;
// NCCL ends its event early where groups are nested. This is the count of launches when that last may have happened.
thread_local uint64_t launchesAtEarlyEnd = UINT64_MAX;

void write(const Operation& operation, const cuda::ThreadLaunches& launches) {
  Session* session = launches.isLastRecorded ? Session::current() : nullptr;
  if (!session) return;
  Spool& spool = session->spool();
  const Communicator& communicator = operation.communicator;
  spool.write(record::Collective{communicator.id, operation.count, launches.lastCorrelation, operation.sequence,
                                 communicator.ranks, communicator.rank, operation.peer,
                                 spool.intern(operation.function), spool.intern(operation.dataType),
                                 spool.intern(operation.algorithm), spool.intern(operation.protocol), 0});
}

Group::Call* findCall(const void* handle) {
  if (!openGroup) return nullptr;
  auto& calls = openGroup->calls;
  const auto wanted = reinterpret_cast<uintptr_t>(handle);
  const auto found = std::partition_point(calls.begin(), calls.end(), [&](auto& call) { return call.handle < wanted; });
  return found != calls.end() && found->handle == wanted ? &*found : nullptr;
}

}  // namespace

void onTask(Operation task, const void* callHandle) {
  const cuda::ThreadLaunches launches = cuda::threadLaunches();
  if (!launches.wasLastCall) return;
  if (Group::Call* call = findCall(callHandle)) {
    call->hasTask = true;
    // The task of an all-gather or a broadcast counts bytes, whatever the program sent.
    task.dataType = call->operation.dataType;
    task.count = call->operation.count;
  }
  write(task, launches);
}

void onGroupStart() {
  delete std::exchange(openGroup, new Group);
  openGroup->isWhole = cuda::threadLaunches().count != launchesAtEarlyEnd;
}

void* onCall(const Operation& call) {
  static std::atomic<uintptr_t> lastHandle{0};
  if (!openGroup) return nullptr;
  openGroup->launchesAtLastCall = cuda::threadLaunches().count;
  openGroup->calls.push_back({++lastHandle, call, false});
  return reinterpret_cast<void*>(openGroup->calls.back().handle);
}

void onGroupEnd() {
  const std::unique_ptr<Group> group(std::exchange(openGroup, nullptr));
  if (!group || group->calls.empty()) return;
  const cuda::ThreadLaunches launches = cuda::threadLaunches();
  if (launches.count == group->launchesAtLastCall) launchesAtEarlyEnd = launches.count;
  if (launches.count != group->launchesAtLastCall + 1 || !group->isWhole) return;
  const Communicator& first = group->calls.front().operation.communicator;
  for (const auto& [handle, operation, hasTask] : group->calls)
    if (hasTask || operation.communicator.id != first.id || operation.communicator.rank != first.rank) return;
  for (const Group::Call& call : group->calls) write(call.operation, launches);
}

}  // namespace hotwarp::nccl
