#include "backends/cuda/sleep/sleeper.h"

#include "backends/cuda/sleep/lock_chaser.h"
#include "core/session.h"
#include "core/threads.h"

namespace hotwarp::cuda {
namespace {

// Beyond the wait for the GPU, for stopping the sampler and taking the last records.
constexpr uint64_t kStoppingNs = 3 * kSecond;
// A full queue is known to move, but can hold many seconds of work, and CUPTI's start waits for it twice.
constexpr uint64_t kCrowdedPatienceNs = 20 * kSecond;
constexpr uint64_t kLookIntervalNs = kMillisecond;

// A mark takes microseconds to make, and CUPTI tens of milliseconds to start, unless the queue is full.
constexpr uint64_t kCrowdedMarkNs = 100 * kMillisecond, kCrowdedStartNs = kSecond;

}  // namespace

void Sleeper::wake() {
  std::unique_lock lock(mutex_);
  if (hasEnded_ || std::exchange(wantsAwake_, true)) return;
  if (!ask(lock, kCutPatienceNs, nowNs() + kCrowdedPatienceNs))
    spool_.write(problem(isTracing_ ? "sampling-waits" : "gpu-busy"));
}

void Sleeper::sleep() {
  std::unique_lock lock(mutex_);
  if (!hasEnded_ && std::exchange(wantsAwake_, false)) ask(lock, kCutPatienceNs + kStoppingNs);
}

void Sleeper::onContextFound() {
  std::unique_lock lock(mutex_);
  if (!hasEnded_ && wantsAwake_) ask(lock, 0);
}

void Sleeper::end(uint64_t patienceNs) {
  std::unique_lock lock(mutex_);
  hasEnded_ = true;
  if (asked_ > 0) ask(lock, patienceNs);
  gate_.open();
}

bool Sleeper::ask(std::unique_lock<std::mutex>& lock, uint64_t patienceNs, uint64_t crowdedUntilNs) {
  const uint64_t request = ++asked_;
  if (request == 1) startThread("hotwarp-wake", Descriptors::kShared, [this] { serve(); });
  changed_.notify_all();
  // Each stage may have to wait for a full queue.
  for (uint64_t stages = stagesDone_;; stages = stagesDone_) {
    if (awaitAnswer(lock, request, nowNs() + patienceNs)) return true;
    if (stages == stagesDone_ && !(isCrowdedOut_ && nowNs() < crowdedUntilNs)) return false;
  }
}

bool Sleeper::awaitAnswer(std::unique_lock<std::mutex>& lock, uint64_t request, uint64_t deadlineNs) {
  for (LockChaser chaser; answered_ < request && nowNs() < deadlineNs;) {
    if (isSubscribing_) {
      lock.unlock();
      if (chaser.chaseIfStuck(thread_)) hasBeenChased_ = true;
      lock.lock();
    }
    changed_.wait_for(lock, std::chrono::nanoseconds(kLookIntervalNs), [&] { return answered_ >= request; });
  }
  return answered_ >= request;
}

// A request that was overtaken is not done yet, and is answered with the later one.
void Sleeper::answer() {
  const std::lock_guard lock(mutex_);
  if (!isOvertaken()) answered_ = serving_;
  changed_.notify_all();
}

void Sleeper::serve() {
  thread_ = threadId();
  tracing_.onSleeperStarted();

  for (;; answer()) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return isOvertaken(); });
    serving_ = asked_;
    if (hasEnded_) continue;
    const bool wantsAwake = wantsAwake_;
    lock.unlock();
    guarded([&] { wantsAwake ? wakeUp() : fallAsleep(); });
    gate_.open();
  }
}

bool Sleeper::await(const QueueMark& mark, uint64_t deadlineNs) const {
  for (; !mark.isPassed(); sleepNs(kMillisecond))
    if (isOvertaken() || nowNs() > deadlineNs) return false;
  return true;
}

bool Sleeper::hold(uint64_t deadlineNs) {
  return gate_.close([&] { return isOvertaken() || nowNs() > deadlineNs; });
}

bool Sleeper::holdUntilIdle() {
  const uint64_t deadlineNs = nowNs() + kCutPatienceNs;
  const bool isIdle = hold(deadlineNs) && await(QueueMark(driver_, tracing_.contexts()), deadlineNs);
  if (!isIdle) gate_.open();
  return isIdle;
}

// The program goes on while we see whether its work ends at all.
bool Sleeper::holdOnceWorkEnds() {
  if (!hold(UINT64_MAX)) return false;
  const QueueMark mark(driver_, tracing_.contexts());
  gate_.open();
  return await(mark) && hold(UINT64_MAX);
}

bool Sleeper::subscribeOnceWorkEnds(std::optional<QueueMark>& mark) {
  const uint64_t startNs = nowNs();
  hasBeenChased_ = false;
  isCrowdedOut_ = isSubscribing_ = true;
  mark.emplace(driver_, tracing_.contexts());
  isCrowdedOut_ = hasBeenChased_ || nowNs() - startNs > kCrowdedMarkNs;
  const bool hasWorkEnded = await(*mark);
  // Once the work is known to end, only the driver's lock can hold the subscription up.
  isCrowdedOut_ = hasWorkEnded;
  const bool isSubscribed = hasWorkEnded && tracing_.subscribeLate();
  ++stagesDone_;
  isCrowdedOut_ = isSubscribing_ = false;

  // The next window is then quick to come, and a program that waits for its GPU loses nothing to idle callbacks.
  if (isSubscribed && nowNs() - startNs > kCrowdedStartNs) tracing_.staySubscribed();
  return isSubscribed;
}

void Sleeper::wakeUp() {
  if (!isTracing_) {
    std::optional<QueueMark> mark;
    if (!tracing_.isSubscribed() && !subscribeOnceWorkEnds(mark)) return;
    hold(nowNs() + kCutPatienceNs);
    mark.reset();
    if (!tracing_.resumeTracing()) return;
    isTracing_ = true;
    ++stagesDone_;
  }
  if (!tracing_.hasContextToSample() || !(holdUntilIdle() || holdOnceWorkEnds())) return;
  ++stagesDone_;
  tracing_.resumeSampling();
}

// The threads are held from the start, so that the last samples are those of the window's own work.
void Sleeper::fallAsleep() {
  if (!isTracing_) return;
  if (!holdUntilIdle()) {
    if (isOvertaken()) return;
    tracing_.saveUnfinished();
    answer();
    if (!holdOnceWorkEnds()) return;
  }
  isTracing_ = false;
  tracing_.pause();
}

}  // namespace hotwarp::cuda
