// What the parts of the fake libcupti share. FAKE_FAIL="function=code" makes one of its functions fail.
#pragma once

#include <cupti_activity.h>
#include <cupti_pcsampling.h>
#include <cupti_version.h>

#include <atomic>
#include <cstdlib>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "../fake_cuda.h"

// A process may load two versions, and each has its own state.
#pragma GCC visibility push(hidden)
namespace fake {

const CUcontext kContext = reinterpret_cast<CUcontext>(16);

// Every fake activity record takes this much of a buffer.
constexpr size_t kRecordBytes = 256;

struct Sample {
  char* function;
  unsigned pc, count;
};

struct State {
  std::recursive_mutex mutex;
  std::atomic<CUpti_CallbackFunc> callback;
  std::atomic<void*> subscriber;
  std::atomic<bool> enabledCalls[8][64];
  std::atomic<int> callers[8][64], threadsInCalls;
  std::atomic<bool> hasHung, isCapturing, tellsTwice;
  bool isDamaged;
  // Code whose first launch falls within the enabling of activities is never sampled.
  bool hasMetCode, isCodeLost;
  std::atomic<size_t> launches, slowLaunches;
  // The driver's own copy of the latest module.
  std::string cubin;
  std::set<int> enabledKinds;
  CUpti_TimestampCallbackFunc now;
  CUpti_BuffersCallbackRequestFunc request;
  CUpti_BuffersCallbackCompleteFunc complete;
  uint8_t* buffer;
  size_t capacity, used, dropped, flushes, handovers;
  bool heldBack, sampling, isSamplerSetUp, overflowed, isShutDown;
  bool hasPeriod, hasBufferSize;
  size_t samplerStarts, unsampledNs;
  std::map<CUcontext, uint32_t> periods;
  int hardware = -1;
  uint64_t moduleCrc;
  std::vector<Sample> samples;
  std::set<std::string> names;
  std::atomic<uint32_t> correlation;
};
extern State& state;

CUptiResult outcome(const std::string& function);
bool supportsGpu();
void waitForGpu();
char* kept(const char* name);
void callBack(CUpti_CallbackDomain domain, unsigned id, const void* data);
void deliver();
void setSamplerUp();

inline uint64_t crcOf(const void* cubin, size_t size) {
  return std::hash<std::string_view>{}({static_cast<const char*>(cubin), size});
}

template <typename Record>
void append(const Record& record) {
  static_assert(sizeof record <= kRecordBytes);
  const std::lock_guard lock(state.mutex);
  if (!state.enabledKinds.count(record.kind)) return;
  if (state.buffer && state.used + kRecordBytes > state.capacity) deliver();
  if (!state.buffer) {
    size_t unlimited;
    state.request(&state.buffer, &state.capacity, &unlimited);
    state.used = 0;
  }
  // CUPTI drops a record for which it gets no buffer, as in a forked child.
  if (!state.buffer) return;
  memcpy(state.buffer + state.used, &record, sizeof record);
  state.used += kRecordBytes;
}

}  // namespace fake
#pragma GCC visibility pop
