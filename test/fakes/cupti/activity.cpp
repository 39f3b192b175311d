// The fake CUPTI's buffers of activity records. With FAKE_FULL_QUEUE a flush cannot get the driver's lock while
// launches follow each other closely.
#include <unistd.h>

#include <utility>

#include "state.h"

using namespace fake;

namespace {

void awaitPauseInLaunches() {
  const size_t slowLaunches = state.slowLaunches;
  for (size_t launches = 0;
       state.slowLaunches == slowLaunches && std::exchange(launches, state.launches) != state.launches;)
    usleep(20'000);
}

}  // namespace

namespace fake {

void deliver() {
  if (state.buffer) state.complete(nullptr, 0, state.buffer, state.capacity, state.used);
  state.buffer = nullptr;
  state.heldBack = false;
}

}  // namespace fake

void fakeDropRecords(size_t count) {
  const std::lock_guard lock(state.mutex);
  state.dropped += count;
}

CUptiResult cuptiActivityConfigureUnifiedMemoryCounter(CUpti_ActivityUnifiedMemoryCounterConfig*, uint32_t) {
  return outcome(__func__);
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc now) {
  const std::lock_guard lock(state.mutex);
  return state.now = now, CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  // Threads that are not held get a launch in.
  if (kind == CUPTI_ACTIVITY_KIND_FUNCTION && state.launches > 0) usleep(5000);
  const std::lock_guard lock(state.mutex);
  if (!outcome(__func__) && supportsGpu()) state.enabledKinds.insert(kind);
  return outcome(__func__);
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  const std::lock_guard lock(state.mutex);
  state.enabledKinds.erase(kind);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  const std::lock_guard lock(state.mutex);
  state.request = request;
  state.complete = complete;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t validBytes, CUpti_Activity** record) {
  uint8_t* next = *record ? reinterpret_cast<uint8_t*>(*record) + kRecordBytes : buffer;
  if (next >= buffer + validBytes) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  return *record = reinterpret_cast<CUpti_Activity*>(next), CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, uint32_t, size_t* dropped) {
  const std::lock_guard lock(state.mutex);
  *dropped = state.dropped;
  return state.dropped = 0, CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flags) {
  if (getenv("FAKE_FULL_QUEUE")) awaitPauseInLaunches();
  const std::lock_guard lock(state.mutex);
  ++state.flushes;
  // The records are late for two flushes in three.
  if (getenv("FAKE_LATE_RECORDS") && state.flushes % 3 != 0) return CUPTI_SUCCESS;
  if (!state.heldBack || flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED) deliver();
  return CUPTI_SUCCESS;
}
