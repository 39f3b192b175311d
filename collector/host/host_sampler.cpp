#include "host/host_sampler.h"

#include <pthread.h>

#include <cstring>

#include "core/control/settings.h"
#include "core/control/window.h"
#include "core/system.h"
#include "core/threads.h"
#include "host/snapshots.h"
#include "host/watched_threads.h"

namespace hotwarp::host {
namespace {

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
    Snapshots::active = snapshots_ = static_cast<Snapshots*>(std::calloc(1, sizeof(Snapshots)));
    pthread_atfork(nullptr, nullptr, [] { Snapshots::active = nullptr; });
    if (Preloaded* stub = preloaded()) stub->onAccess = snapshotAccess;
    session.add(*this);
    startThread("hotwarp-host", Descriptors::kOwn, [this] {
      while (tick()) sleepNs(kTickNs);
      hasFinished_ = true;
    });
  }

  void poll() override {}

  // The last tick is its thread's too, since it opens files.
  void finish(Ending) override {
    isFinishing_ = true;
    const uint64_t deadlineNs = nowNs() + kSecond;
    while (!hasFinished_ && nowNs() < deadlineNs) sleepNs(kMillisecond / 4);
  }

 private:
  bool tick() {
    const bool isLast = isFinishing_;
    threads_.tick();
    if (snapshots_) snapshots_->drain([&](Snapshot& snapshot) { write(snapshot); });
    if (!isLast) return true;
    Snapshots::active = nullptr;
    threads_.finish();
    return false;
  }

  void write(Snapshot& snapshot) {
    record::FileAccess& access = snapshot.file.access;
    if (!window::isOpen(snapshot.isFileAccess ? access.endNs : snapshot.sample.endNs)) return;
    const uint32_t stack = stacks_.idOfCopy(snapshot.registers, {snapshot.stack, snapshot.stackBytes}, snapshot.python);
    if (snapshot.isFileAccess) {
      access.stack = stack;
      access.path = spool_.intern(snapshot.file.path);
      spool_.write(access);
    } else {
      snapshot.sample.stack = stack;
      spool_.write(snapshot.sample);
    }
  }

  Spool& spool_;
  StackTable& stacks_;
  WatchedThreads threads_;
  Snapshots* snapshots_;
  std::atomic<bool> isFinishing_{false}, hasFinished_{false};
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
