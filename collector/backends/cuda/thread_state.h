#pragma once

#include "backends/cuda/api_calls.h"
#include "backends/cuda/recorder.h"

namespace hotwarp::cuda {

// All that a callback needs of its thread, in one place since each lookup costs a launch some nanoseconds.
struct ThreadState {
  ApiCalls::OpenCall call;
  CallbackSwitches::Caller caller;
  // Our own calls to the driver bring callbacks too.
  bool isInOwnCalls;
  // Whether it counts among the OpenLaunches.
  bool isInLaunch;
  // A context that the present call has made.
  CUcontext newContext;
  // Lasts from the entry of a launch that is slow because of us to its exit.
  OverheadScope* slowLaunch;
  ThreadLaunches launches;
  // What the thread's last launch used, so that only a change needs looking up.
  CUcontext lastContext;
  const char* lastCubin;
  // The calls that it is in, while all are listened to.
  int watchedDepth;
  uint64_t lastYieldNs;
};
inline thread_local ThreadState threadState{};

class OwnCalls {
 public:
  explicit OwnCalls(ThreadState& thread) : thread_(thread), wasInOwnCalls_(std::exchange(thread.isInOwnCalls, true)) {}
  ~OwnCalls() { thread_.isInOwnCalls = wasInOwnCalls_; }

 private:
  ThreadState& thread_;
  const bool wasInOwnCalls_;
};

}  // namespace hotwarp::cuda
