#include "tools/launcher/watchers.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <set>

#include "core/control/settings.h"
#include "core/control/standby_settings.h"
#include "core/control/window.h"
#include "core/process_fact.h"
#include "core/system.h"
#include "host/watched_threads.h"
#include "tools/launcher/family.h"
#include "tools/launcher/watched_process.h"
#include "tools/preload/preloaded.h"

namespace hotwarp::launcher {
namespace {

using host::valueAt;

// A child is watched once it has been seen twice, so those that end sooner cost nothing.
constexpr uint64_t kFindingIntervalNs = 25 * kMillisecond;
constexpr uint64_t kRestPerFindingTime = 50;
// The collector numbers its own stacks of the same process from 1.
constexpr uint32_t kFirstStackId = 1 << 30;

// A mere fork is a copy of its parent.
bool isWorthSampling(const WatchedProcess& process) {
  constexpr size_t kFlags = 6;
  constexpr uint64_t kForkedWithoutExec = 0x40;
  const std::vector<std::string> fields = statFields(readFile(process.procPath("stat")));
  if (fields.size() <= kFlags || std::stoull(fields[kFlags]) & kForkedWithoutExec) return false;
  return !process.isSystemTool();
}

// The preloaded stub's state in the watched process.
class RemoteStub {
 public:
  explicit RemoteStub(uintptr_t address) : address_(address) {}

  uint64_t loadedNs() const { return field(offsetof(Preloaded, loadedNs)); }
  bool samplesItself() const { return field(offsetof(Preloaded, onAccess)) != 0; }

  void findPython() const {
    const auto version = valueAt<std::array<char, 64>>(field(offsetof(Preloaded, pythonVersion)));
    host::watchPython(std::string(version.data(), version.size()), field(offsetof(Preloaded, pythonThread)));
  }

  void takeAccesses(Spool& spool) {
    const auto count = valueAt<uint32_t>(address_ + offsetof(Preloaded, accessCount));
    for (taken_ = std::max(taken_, count - std::min(count, Preloaded::kKeptAccesses)); taken_ < count; ++taken_) {
      const uintptr_t kept =
          address_ + offsetof(Preloaded, accesses) + taken_ % Preloaded::kKeptAccesses * sizeof(Preloaded::KeptAccess);
      if (valueAt<uint32_t>(kept) != taken_ + 1) return;
      NamedAccess named = valueAt<NamedAccess>(kept + offsetof(Preloaded::KeptAccess, named));
      named.path[sizeof named.path - 1] = '\0';
      named.access.path = spool.intern(named.path);
      if (window::isOpen(named.access.endNs)) spool.write(named.access);
    }
  }

 private:
  uint64_t field(size_t offset) const { return valueAt<uint64_t>(address_ + offset); }

  const uintptr_t address_;
  uint32_t taken_ = 0;
};

}  // namespace

Watchers::Watchers(pid_t program, const std::string& stubPath) : program_(program), stubPath_(stubPath) {
  if (!host::kCanUnwindCopies || !isOn(feature::kHost) || standby::isOn() || stubPath.empty()) return;
  void* stub = dlopen(stubPath.c_str(), RTLD_NOW);
  void* preloaded = stub ? dlsym(stub, kPreloadedSymbol) : nullptr;
  Dl_info object;
  if (!preloaded || !dladdr(preloaded, &object)) return;
  preloadedOffset_ = static_cast<char*>(preloaded) - static_cast<char*>(object.dli_fbase);
  finder_ = std::thread([this] { guarded([this] { findProcesses(); }); });
}

Watchers::~Watchers() {
  {
    const std::lock_guard lock(mutex_);
    isStopping_ = true;
  }
  stopping_.notify_all();
  if (finder_.joinable()) finder_.join();
  for (auto& [pid, watcher] : watchers_)
    if (watcher.thread.joinable()) watcher.thread.join();
}

bool Watchers::rest(uint64_t durationNs) {
  std::unique_lock lock(mutex_);
  return !stopping_.wait_for(lock, std::chrono::nanoseconds(durationNs), [this] { return isStopping_; });
}

void Watchers::findProcesses() {
  const bool followsChildren = setting(env::kOnlyChildOf).empty();
  Family family(program_);
  std::set<pid_t> seenBefore;
  // The program itself is watched as soon as it has loaded.
  for (uint64_t restNs = kMillisecond, intervalNs = restNs, lastCostNs = 0; rest(restNs);) {
    const uint64_t startCpuNs = clockNs(CLOCK_THREAD_CPUTIME_ID);
    const bool isStarting = intervalNs < kFindingIntervalNs;
    std::set<pid_t> seen = followsChildren && !isStarting ? family.members() : std::set{program_};
    for (auto entry = watchers_.begin(); entry != watchers_.end();) {
      Watcher& watcher = entry->second;
      if (watcher.isDone && watcher.thread.joinable()) watcher.thread.join();
      const bool isNeeded = watcher.thread.joinable() || (watcher.isOver && seen.count(entry->first));
      entry = isNeeded ? std::next(entry) : watchers_.erase(entry);
    }
    for (const pid_t pid : seen)
      if (pid == program_ || seenBefore.count(pid)) consider(pid, isStarting);
    seenBefore = std::move(seen);
    intervalNs = std::min(2 * intervalNs, kFindingIntervalNs);
    // A host with many processes is searched less often. One slow search, such as the first, does not tell.
    const uint64_t costNs = clockNs(CLOCK_THREAD_CPUTIME_ID) - startCpuNs;
    restNs = std::max(intervalNs, std::min(costNs, lastCostNs) * kRestPerFindingTime);
    lastCostNs = isStarting ? 0 : costNs;
  }
}

void Watchers::consider(pid_t pid, bool mayBeLoading) {
  if (watchers_.count(pid) || !isWorthSampling(WatchedProcess(pid))) return;
  Watcher& watcher = watchers_[pid];
  watcher.thread = std::thread([this, pid, mayBeLoading, &watcher] {
    guarded([&] { watcher.isOver = watch(pid, mayBeLoading); });
    watcher.isDone = true;
  });
}

bool Watchers::watch(pid_t pid, bool mayBeLoading) {
  WatchedProcess process(pid);
  host::Subject::adopt(process);
  process.readMappings();
  const std::vector<LoadedObject> objects = process.objects();
  const auto isStub = [&](const LoadedObject& object) { return baseName(object.path) == baseName(stubPath_); };
  const auto stubObject = std::find_if(objects.begin(), objects.end(), isStub);
  if (stubObject == objects.end()) return !mayBeLoading;
  RemoteStub stub(stubObject->bias + preloadedOffset_);
  const uint64_t loadedNs = stub.loadedNs();
  if (loadedNs == 0 || stub.samplesItself()) return loadedNs != 0;

  const auto spool = std::make_unique<Spool>(spoolPathFor(pid));
  spool->write(describeProcess(loadedNs));
  host::StackTable stacks(*spool, kFirstStackId);
  host::WatchedThreads threads(*spool, stacks);
  bool isLast = false;
  while (!isLast) {
    stub.findPython();
    stub.takeAccesses(*spool);
    window::needsCollector(nowNs()) ? threads.tick() : threads.finish();
    isLast = !rest(host::kTickNs) || stub.loadedNs() != loadedNs || stub.samplesItself();
  }
  stub.takeAccesses(*spool);
  threads.finish();
  return stub.loadedNs() == loadedNs;
}

}  // namespace hotwarp::launcher
