#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>

#include "backends/cuda/sleep/call_gate.h"
#include "backends/cuda/sleep/queue_mark.h"

namespace hotwarp::cuda {

// What a Sleeper switches on and off. All calls come on the Sleeper's thread.
class Tracing {
 public:
  virtual ~Tracing() = default;
  virtual void onSleeperStarted() = 0;
  virtual bool isSubscribed() const = 0;
  virtual std::set<CUcontext> contexts() = 0;

  // It waits for the GPU. This and `resumeTracing` are false, with the reason in the spool, if CUPTI refuses.
  virtual bool subscribeLate() = 0;
  virtual void staySubscribed() = 0;
  // It comes with the program's threads held: code whose first launch falls within it is never sampled.
  virtual bool resumeTracing() = 0;
  virtual bool hasContextToSample() = 0;
  // These two wait for the GPU, and come with the program's threads held.
  virtual void resumeSampling() = 0;
  virtual void pause() = 0;
  // In place of `pause`, when the GPU's work does not end.
  virtual void saveUnfinished() = 0;
};

// Puts CUPTI to sleep and wakes it in a running program. That can wait for the GPU for ever, so it happens on a thread
// of its own, and those who ask wait only for a while.
class Sleeper {
 public:
  Sleeper(Tracing& tracing, const Driver& driver, Spool& spool, CallGate& gate, bool isAwake)
      : tracing_(tracing), driver_(driver), spool_(spool), gate_(gate), wantsAwake_(isAwake), isTracing_(isAwake) {}

  void wake();
  void sleep();
  // For a context that was made before CUPTI started. It does not wait.
  void onContextFound();
  // Abandons what it is doing, for good, and waits that long for its thread to be out of the driver.
  void end(uint64_t patienceNs);

  bool isTracing() const { return isTracing_; }

 private:
  // False if the request is not answered in time. A start that is crowded out is awaited until `crowdedUntilNs`.
  bool ask(std::unique_lock<std::mutex>& lock, uint64_t patienceNs, uint64_t crowdedUntilNs = 0);
  bool awaitAnswer(std::unique_lock<std::mutex>& lock, uint64_t request, uint64_t deadlineNs);
  void answer();

  bool isOvertaken() const { return asked_ != serving_; }
  void serve();
  void wakeUp();
  // The mark outlives it, since destroying one needs the driver's lock too.
  bool subscribeOnceWorkEnds(std::optional<QueueMark>& mark);
  void fallAsleep();
  // False if a later request or the deadline comes first.
  bool await(const QueueMark& mark, uint64_t deadlineNs = UINT64_MAX) const;
  // False, with the gate open, if a capture outlasts the deadline.
  bool hold(uint64_t deadlineNs);
  // These two are true with the gate closed, once the GPU's work is known to end.
  bool holdUntilIdle();
  bool holdOnceWorkEnds();

  Tracing& tracing_;
  const Driver& driver_;
  Spool& spool_;
  CallGate& gate_;

  std::mutex mutex_;
  std::condition_variable changed_;
  // Requests are numbered, and only the latest is served.
  std::atomic<uint64_t> asked_{0}, stagesDone_{0};
  uint64_t serving_ = 0, answered_ = 0;
  bool wantsAwake_, hasEnded_ = false;
  std::atomic<bool> isTracing_;
  // Whether CUPTI's start is waiting for a program that keeps its queue full, rather than for work that may never end.
  std::atomic<bool> isCrowdedOut_{false};
  // Until CUPTI's callbacks can hold the program, those who wait chase the driver's lock for the Sleeper's thread.
  std::atomic<bool> isSubscribing_{false}, hasBeenChased_{false};
  std::atomic<uint32_t> thread_{0};
};

}  // namespace hotwarp::cuda
