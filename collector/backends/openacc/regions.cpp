// OpenACC regions, from the callbacks of the standard profiling interface. They need neither CUPTI nor a GPU.
#include <cstddef>

#include "backends/openacc/interface.h"
#include "backends/openacc/nested_regions.h"
#include "core/control/settings.h"
#include "core/control/standby_settings.h"
#include "core/control/window.h"
#include "core/fatal_signals.h"
#include "core/system.h"
#include "host/stack_table.h"

namespace hotwarp::openacc {
namespace {

using record::OpenAccEnd;
using record::OpenAccStart;
using Kind = OpenAccStart::Kind;

// Deeper entries are counted, and read as empty. It has no destructor, since static objects' destructors run
// directives.
template <typename Entry>
class SmallStack {
 public:
  void push(Entry entry) {
    if (size_ < std::size(entries_)) entries_[size_] = entry;
    ++size_;
  }

  Entry top() const { return size_ > 0 && size_ <= std::size(entries_) ? entries_[size_ - 1] : Entry{}; }

  Entry pop() {
    const Entry entry = top();
    if (size_ > 0) --size_;
    return entry;
  }

 private:
  Entry entries_[32] = {};
  size_t size_ = 0;
};

struct OpenRegion {
  uint32_t stack;
  bool isRecorded;
};

struct ThreadState {
  // Stack ids mean nothing in the session of a forked child.
  const Session* session;
  SmallStack<OpenRegion> open;
  // The stacks at which the open data constructs were entered.
  SmallStack<uint32_t> dataStacks;
};

ThreadState& threadStateIn(const Session& session) {
  thread_local ThreadState state{};
  if (state.session != &session) state = {&session, {}, {}};
  return state;
}

// A runtime whose device type has 64 bits, as Cray's does, has the number of a queue where the others have the file.
bool hasSource(const ProfInfo& info) {
  constexpr intptr_t kLowestAddress = 1 << 16;
  return info.validBytes >= static_cast<int32_t>(offsetof(ProfInfo, line) + sizeof info.line) &&
         reinterpret_cast<intptr_t>(info.sourceFile) >= kLowestAddress;
}

bool isOfDataConstruct(const EventInfo& event) {
  return event.parentConstruct == kConstructData || event.parentConstruct == kConstructHostData;
}

class Regions {
 public:
  explicit Regions(Session& session) : session_(session), hasCallSites_(isOn(feature::kCallSites)) {
    finishOnFatalSignals();
  }

  void start(Kind kind, const ProfInfo& info, const EventInfo& event) {
    ThreadState& thread = threadStateIn(session_);
    Spool& spool = session_.spool();
    OpenAccStart region{0, kind, threadId(), 0, 0, 0, 0};
    const bool isRecorded = window::isOpen(nowNs());
    if (!hasSource(info)) {
      region.stack = stackOf(kind, event, thread, isRecorded);
    } else if (isRecorded) {
      region.file = spool.intern(info.sourceFile);
      region.function = spool.intern(info.function);
      region.line = std::max(info.line, 0);
    }
    thread.open.push({region.stack, isRecorded});
    region.timeNs = nowNs();
    if (isRecorded) spool.write(region);
  }

  // Only the end tells that an `if` clause has kept a region on the host.
  void end(Kind kind, const ProfInfo& info) {
    if (threadStateIn(session_).open.pop().isRecorded)
      session_.spool().write(OpenAccEnd{nowNs(), kind, threadId(), info.deviceType == kDeviceHost, 0});
  }

 private:
  // GCC gives no source, but its call into the runtime has the directive's line. The call that ends a data construct
  // has a line from the construct's body, or is a tail call, so it goes by the call that began the construct.
  uint32_t stackOf(Kind kind, const EventInfo& event, ThreadState& thread, bool isRecorded) {
    if (event.isImplicit && thread.open.top().stack) return thread.open.top().stack;
    if (kind == Kind::kExitData && isOfDataConstruct(event)) return thread.dataStacks.pop();
    const bool entersData = kind == Kind::kEnterData && isOfDataConstruct(event);
    const bool isWanted = hasCallSites_ && (isRecorded || entersData);
    const uint32_t stack = isWanted ? session_.part<host::StackTable>().idOfOwnStack(noPython_) : 0;
    if (entersData) thread.dataStacks.push(stack);
    return stack;
  }

  Session& session_;
  const bool hasCallSites_;
  const host::PythonStack noPython_{};
};

// Every program with OpenMP loads libgomp, which registers us. So nothing is set up before the first region.
template <Kind RegionKind>
void onStart(const ProfInfo* info, const EventInfo* event, const ApiInfo* api) {
  guarded([&] {
    if (RegionKind == Kind::kCompute) allowNestedRegions(info, api);
    if (Session* session = Session::current()) session->part<Regions>().start(RegionKind, *info, *event);
  });
}

template <Kind RegionKind>
void onEnd(const ProfInfo* info, const EventInfo*, const ApiInfo*) {
  guarded([&] {
    if (Session* session = Session::current()) session->part<Regions>().end(RegionKind, *info);
  });
}

template <Kind RegionKind>
void follow(Register registerCallback, StartEvent start) {
  registerCallback(start, onStart<RegionKind>, kRegister);
  registerCallback(start + 1, onEnd<RegionKind>, kRegister);
}

}  // namespace

// An OpenACC runtime calls this when ACC_PROFLIB lists us.
HOTWARP_EXPORT void acc_register_library(Register registerCallback, void*, void*) {
  guarded([&] {
    if (!registerCallback || !isOn(feature::kOpenacc) || (setting(env::kSpool).empty() && !standby::isOn())) return;
    follow<Kind::kDeviceInit>(registerCallback, kDeviceInitStart);
    follow<Kind::kDeviceShutdown>(registerCallback, kDeviceShutdownStart);
    follow<Kind::kEnterData>(registerCallback, kEnterDataStart);
    follow<Kind::kExitData>(registerCallback, kExitDataStart);
    follow<Kind::kUpdate>(registerCallback, kUpdateStart);
    follow<Kind::kCompute>(registerCallback, kComputeConstructStart);
    follow<Kind::kLaunch>(registerCallback, kEnqueueLaunchStart);
    follow<Kind::kUpload>(registerCallback, kEnqueueUploadStart);
    follow<Kind::kDownload>(registerCallback, kEnqueueDownloadStart);
    follow<Kind::kWait>(registerCallback, kWaitStart);
  });
}

}  // namespace hotwarp::openacc
