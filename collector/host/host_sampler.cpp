#include "host/host_sampler.h"

#include <pthread.h>

#include <condition_variable>
#include <cstring>

#include "core/control/settings.h"
#include "core/control/standby_settings.h"
#include "core/control/window.h"
#include "core/system.h"
#include "core/threads.h"
#include "host/snapshots.h"
#include "host/watched_threads.h"

namespace hotwarp::host {
namespace {

void setStubAsleep(bool isAsleep) {
  if (Preloaded* stub = preloaded()) stub->isAsleep = isAsleep;
}

// Called within the program's read or write.
void snapshotAccess(const NamedAccess& named) {
  Snapshots* snapshots = Snapshots::active;
  Snapshot* snapshot = snapshots ? snapshots->claim() : nullptr;
  if (!snapshot) return;
  snapshot->isFileAccess = true;
  snapshot->file = named;
  Snapshots::publish(*snapshot, ownRegisters());
}

class HostSampler final : public Source {
 public:
  explicit HostSampler(Session& session)
      : spool_(session.spool()), stacks_(session.part<StackTable>()), threads_(spool_, stacks_) {
    // Zeroed pages cost nothing until they are used.
    snapshots_ = static_cast<Snapshots*>(std::calloc(1, sizeof(Snapshots)));
    pthread_atfork(nullptr, nullptr, [] {
      Snapshots::active = nullptr;
      setStubAsleep(standby::isOn());
    });
    if (Preloaded* stub = preloaded()) stub->onAccess = snapshotAccess;
    setStubAsleep(!session.isAwake());
    session.add(*this);
    startThread("hotwarp-host", Descriptors::kOwn, [this] { serve(); });
  }

  void wake() override {
    const std::lock_guard lock(mutex_);
    Snapshots::active = snapshots_;
    setStubAsleep(false);
    isAwake_ = true;
    changed_.notify_all();
  }

  void takeLastLook() override { awaitRound(true, kSecond); }
  void sleep() override { awaitRound(false, kSecond); }
  void poll() override {}

  // A fatal signal may have stopped a thread that holds a lock which the sampler needs.
  void finish(Ending) override {
    awaitRound(true, kSecond / 2);
    awaitRound(false, kSecond / 2);
  }

 private:
  // All is done on the sampler's own thread, since it opens files.
  void awaitRound(bool staysAwake, uint64_t patienceNs) {
    std::unique_lock lock(mutex_);
    if (!isAwake_) return;
    isAwake_ = staysAwake;
    const uint64_t round = ++askedRounds_;
    changed_.notify_all();
    changed_.wait_for(lock, std::chrono::nanoseconds(patienceNs), [&] { return doneRounds_ >= round; });
  }

  void serve() {
    std::unique_lock lock(mutex_);
    const auto isAsked = [this] { return doneRounds_ != askedRounds_; };
    while (true) {
      changed_.wait(lock, [&] { return isAwake_ || isAsked(); });
      const uint64_t round = askedRounds_;
      const bool isAwake = isAwake_;
      if (isAsked()) threads_.makeAllDue();
      if (!isAwake) Snapshots::active = nullptr, setStubAsleep(true);
      lock.unlock();
      // Other sources may take long to wake or sleep, and a thread's totals must not count that time.
      const bool isInWindow = isAwake && window::isAwake(nowNs());
      if (isInWindow) threads_.tick();
      if (snapshots_) snapshots_->drain([&](Snapshot& snapshot) { write(snapshot); });
      if (!isAwake) threads_.finish();
      lock.lock();
      doneRounds_ = round;
      changed_.notify_all();
      changed_.wait_for(lock, std::chrono::nanoseconds(isInWindow ? kTickNs : kMillisecond), isAsked);
    }
  }

  void write(Snapshot& snapshot) {
    record::FileAccess& access = snapshot.file.access;
    if (!window::isOpen(snapshot.isFileAccess ? access.endNs : snapshot.sample.endNs)) return;
    const std::string_view stack(snapshot.stack, snapshot.stackBytes);
    if (!snapshot.isFileAccess)
      return stacks_.write(snapshot.sample, stacks_.ofSample(snapshot.registers, stack, snapshot.python));
    access.stack = stacks_.idOfCopy(snapshot.registers, stack, snapshot.python);
    spool_.writeWithText(access, &record::FileAccess::path, snapshot.file.path);
  }

  Spool& spool_;
  StackTable& stacks_;
  WatchedThreads threads_;
  Snapshots* snapshots_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool isAwake_ = false;
  uint64_t askedRounds_ = 0, doneRounds_ = 0;
};

}  // namespace

void startSampling() {
  Session* session = isOn(feature::kHost) ? Session::current() : nullptr;
  if (!session) return;
  if (!kCanUnwindCopies) return session->spool().write(problem("host-unsupported"));
  findPython();
  session->part<HostSampler>();
}

}  // namespace hotwarp::host

// The preloaded stub calls this for --host-from-inside.
HOTWARP_EXPORT void hotwarpStartSampling() {
  using namespace hotwarp;
  guarded([] {
    if (!host::Subject::current().isSystemTool()) host::startSampling();
  });
}
