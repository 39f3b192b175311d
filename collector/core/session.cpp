#include "core/session.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "core/control/legacy.h"
#include "core/control/settings.h"
#include "core/control/standby_settings.h"
#include "core/control/window.h"
#include "core/overhead_scope.h"
#include "core/process_fact.h"
#include "core/system.h"
#include "core/threads.h"

namespace hotwarp {
namespace {

constexpr uint64_t kPollIntervalNs = 50 * kMillisecond;
constexpr uint64_t kExitDeadlineNs = 10 * kSecond;
constexpr uint64_t kSignalDeadlineNs = 2 * kSecond;
constexpr uint64_t kLogDeadlineNs = 600 * kSecond;

std::atomic<Session*> active{nullptr};
// Not a mutex: a child can be forked while another thread holds it, and must be able to reset it.
std::atomic<bool> starting{false};

// Measuring, capturing and the legacy log follow every launch, whatever the window.
bool sleepsOutsideWindow() {
  static const bool sleeps = window::isRestricted() && !standby::isOn() && setting(env::kPasses).empty() &&
                             setting(env::kCapture).empty() && !LegacyRequest::current();
  return sleeps;
}

bool startsAwake() { return sleepsOutsideWindow() ? window::needsCollector(nowNs()) : !standby::sleeps(); }

}  // namespace

// The parent's threads do not exist in the child, so its session is abandoned there.
void Session::afterForkInChild() {
  Session* parents = active.exchange(nullptr);
  if (parents && parents->standby_) parents->standby_->afterForkInChild();
  starting = false;
  forgetThreadId();
  forgetOurThreads();
}

Preloaded* preloaded() {
  static auto* const stub = static_cast<Preloaded*>(dlsym(RTLD_DEFAULT, kPreloadedSymbol));
  return stub;
}

Session* Session::current() {
  if (Session* session = active.load(std::memory_order_acquire)) return session;
  static const bool hasFolder = standby::isOn() ? Standby::canStart() : !setting(env::kSpool).empty();
  static const uint64_t onlyChildOf = numberSetting(env::kOnlyChildOf);
  if (!hasFolder || (onlyChildOf != 0 && onlyChildOf != static_cast<uint64_t>(getppid()))) return nullptr;
  static const int registered [[maybe_unused]] = pthread_atfork(nullptr, nullptr, afterForkInChild);

  while (starting.exchange(true)) sched_yield();
  if (!active) guarded([] { active = new Session; });
  starting = false;
  return active;
}

Session::Session()
    : process_(getpid()),
      spool_(ring_ ? ring_->definitionsPath() : spoolPathFor(process_), ring_),
      sources_(spool_, startsAwake()) {
  Preloaded* stub = preloaded();
  spool_.write(describeProcess(stub ? stub->loadedNs : 0));
  if (stub) stub->onAbruptExit = [](int status) { finishCurrent(Ending::kAbruptExit, status & 0xff); };
  if (const auto* legacy = LegacyRequest::current()) spool_.write(legacy->fact);
  describeRank();
  sem_init(&woken_, 0, 0);
  if (ring_) standby_.emplace(spool_, *ring_, sources_, [this] { sem_post(&woken_); });
  if (sleepsOutsideWindow())
    window::setWaker([] {
      Session* session = current();
      if (!session) return;
      const OverheadScope overhead(session->spool_, OverheadScope::Kind::kSetUp);
      guarded([&] { session->wakeIfNeeded(); });
    });
  startThread("hotwarp-poll", Descriptors::kShared, [this] { serve(); });
  finishBeforeEarlierExitHandlers();
}

void Session::wakeIfNeeded() {
  const std::lock_guard lock(sources_.changeMutex());
  if (!isAwake() && !endingIsSet_ && window::needsCollector(nowNs())) sources_.wake();
}

void Session::sleepIfUnneeded() {
  const std::lock_guard lock(sources_.changeMutex());
  if (isAwake() && !window::needsCollector(nowNs())) sources_.sleep();
}

void Session::describeRank() {
  // Innermost launcher first: torchrun under srun sets RANK, and inherits SLURM_PROCID.
  constexpr std::pair<const char*, const char*> kVariables[] = {{"RANK", "WORLD_SIZE"},
                                                                {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                                                {"PMI_RANK", "PMI_SIZE"},
                                                                {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}};
  for (const auto& [rank, size] : kVariables) {
    if (environment(rank).empty()) continue;
    return spool_.write(Fact("rank").with("rank", numberSetting(rank)).with("size", numberSetting(size)));
  }
}

void Session::finishBeforeEarlierExitHandlers() {
  on_exit([](int status, void*) { finishCurrent(Ending::kExit, status & 0xff); }, nullptr);
}

void Session::finishCurrent(Ending ending, int statusOrSignal) {
  Session* session = active;
  // A child of vfork shares our memory, and must not finish its parent's recording.
  if (!session || session->process_ != getpid()) return;
  if (!session->finishing_.exchange(true)) {
    session->ending_ = ending;
    session->statusOrSignal_ = statusOrSignal;
    session->endingThread_ = syscall(SYS_gettid);
    session->endingIsSet_ = true;
    sem_post(&session->woken_);
  } else if (ending != Ending::kSignal && session->ending_ == Ending::kSignal) {
    // Without us the signal would have killed the program already. Let it, rather than exit first.
    sleepNs(kSignalDeadlineNs + kSecond);
  }
  const uint64_t deadlineNs = nowNs() + (ending != Ending::kExit    ? kSignalDeadlineNs
                                         : LegacyRequest::current() ? kLogDeadlineNs
                                                                    : kExitDeadlineNs);
  while (!session->finished_ && nowNs() < deadlineNs) sleepNs(kMillisecond / 4);
}

// An empty file's name holds the note, since the stopped thread may hold the lock of the spool or of the heap.
void Session::noteIfCrashIsUntold(int signal) {
  Session* session = active;
  if (!session || session->process_ != getpid()) return;
  char thread[16] = {}, note[PATH_MAX];
  prctl(PR_GET_NAME, thread);
  const bool isOurs = startsWith(thread, "hotwarp-");
  if (session->finished_ && !isOurs) return;
  std::snprintf(note, sizeof note, "%s.signal-%d%s", session->spool_.path().c_str(), signal, isOurs ? "-ours" : "");
  syscall(SYS_close, syscall(SYS_openat, AT_FDCWD, note, O_WRONLY | O_CREAT, 0666));
}

void Session::saveCurrent() {
  Session* session = active;
  if (!session || session->process_ != getpid()) return;
  const uint64_t savesBefore = session->saves_, deadlineNs = nowNs() + kSignalDeadlineNs;
  session->isSaveAsked_ = true;
  sem_post(&session->woken_);
  while (session->saves_ == savesBefore && !session->finished_ && nowNs() < deadlineNs) sleepNs(kMillisecond / 4);
}

// A process exits with 0 when its last thread ends. Exit handlers wait for this thread, so another runs them.
void Session::exitIfAbandoned() {
  if (isExiting_ || !areOnlyOurThreadsLeft()) return;
  isExiting_ = true;
  std::thread([] { std::exit(0); }).detach();
}

void Session::serve() {
  while (true) {
    const uint64_t wakeNs = clockNs(CLOCK_REALTIME) + kPollIntervalNs;
    const timespec wake{static_cast<time_t>(wakeNs / kSecond), static_cast<long>(wakeNs % kSecond)};
    sem_timedwait(&woken_, &wake);
    if (endingIsSet_) break;
    const bool isAsked = isSaveAsked_.exchange(false);
    for (Source* source : sources_.all()) guarded([&] { isAsked ? source->save() : source->poll(); });
    if (isAsked) spool_.sync(), ++saves_;
    guarded([&] {
      if (standby_) standby_->serve();
      if (sleepsOutsideWindow() && window::needsCollector(nowNs()) != isAwake())
        isAwake() ? sleepIfUnneeded() : wakeIfNeeded();
      sources_.settle();
    });
    spool_.tellFailure();
    exitIfAbandoned();
  }
  const uint64_t endingNs = nowNs();
  for (Source* source : sources_.all()) guarded([&] { source->finish(ending_); });
  spool_.write(record::Overhead{endingNs, nowNs(), endingThread_, record::Overhead::kSaving});
  spool_.write(Fact("end").with(ending_ == Ending::kSignal ? "signal" : "status", statusOrSignal_));
  spool_.sync();
  spool_.tellFailure();
  if (standby_) guarded([&] { standby_->finish(); });
  if (const auto* legacy = LegacyRequest::current()) guarded([&] { legacy->writeLogs(spool_.path()); });
  finished_ = true;
}

}  // namespace hotwarp
