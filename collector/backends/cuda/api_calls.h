#pragma once

#include <array>
#include <utility>

#include "backends/cuda/callback_switches.h"
#include "backends/cuda/cupti_library.h"
#include "backends/cuda/launch_filter.h"
#include "backends/cuda/queued_work.h"
#include "backends/cuda/synchronizations.h"
#include "core/overhead_scope.h"
#include "core/session.h"
#include "host/call_sites.h"

namespace hotwarp::cuda {

// Times the runtime and driver calls that matter. Callbacks cost no more than CUPTI's own API records,
// and their records do not wait in a buffer behind a kernel that may never end.
class ApiCalls {
 public:
  enum class Role : uint8_t {
    kOther,
    kLaunch,
    kBeginCapture,
    kEndCapture,
    kLoad,
    kDeviceSynchronize,
    kProfilerStart,
    kProfilerStop,
    kManagedAllocation
  };
  // Some calls are heard asleep too: those that begin or end a window or a capture, launch a graph, allocate managed
  // memory, or let the sampler restart.
  enum class Listening : uint8_t { kAsleep, kTraced, kAll };
  struct Function {
    record::TextId name;
    Role role;
    QueuingCall queuing;
    Synchronizations::Signature synchronization;
    Listening heardFrom;
    bool isOfRuntime;
  };
  // Only the program's own call is recorded, not the driver calls that the runtime makes for it.
  struct OpenCall {
    int depth;
    const Function* function;
    uint64_t startNs, overheadNsAtStart;
    // That of the QueuedWork, once the driver has launched a kernel for this call.
    uint64_t configuration;
    uint32_t thread, correlation, flags, listeningChanges;
    bool isWanted;
  };

  ApiCalls(const Cupti& cupti, Session& session, LaunchFilter& filter);

  void subscribe(CUpti_SubscriberHandle subscriber);
  // This only switches callbacks on. Until `switchOffUnheard`, `isHeard` drops the unwanted ones.
  void listenTo(Listening listening);
  bool isHeard(const Function& called) const { return listening_.load(std::memory_order_relaxed) >= called.heardFrom; }
  CallbackSwitches& switches() { return switches_; }
  [[gnu::cold]] void switchOffUnheard(bool hasOtherCallers);
  // After a change, a thread may never hear the end of the call that it is in.
  void forgetIfStale(OpenCall& open) const {
    const uint32_t changes = listeningChanges_.load(std::memory_order_relaxed);
    if (std::exchange(open.listeningChanges, changes) != changes) open.depth = 0, open.correlation = 0;
  }
  // Further driver calls, which must not be passed to onEnter or onExit.
  void subscribeUnlisted(CUpti_SubscriberHandle subscriber, bool (*isWanted)(std::string_view));

  const Function& function(CUpti_CallbackDomain domain, CUpti_CallbackId id) const {
    return functions_[CallbackSwitches::indexOf(domain, id)];
  }

  // CUPTI can skip the exit of a call, and then gives its id to all later calls of the thread. A call that is never
  // made within the open one shows that this has ended.
  void onEnter(OpenCall& open, const Function& called, const CUpti_CallbackData& call) {
    const bool isOutermost = called.isOfRuntime || (&called == open.function && called.role == Role::kLaunch);
    const bool hasLastEnded = open.depth++ == 0;
    if (!hasLastEnded && !isOutermost) return;
    // An entry that is told twice repeats its id too, but with no exit in between.
    if (isOutermost && hasLastEnded && call.correlationId == open.correlation) onThreadLost(call.correlationId);
    open.depth = 1;
    open.function = &called;
    if (open.thread == 0) open.thread = threadId();
    open.startNs = nowNs();
    open.overheadNsAtStart = OverheadScope::totalNs();
    open.correlation = call.correlationId;
    open.configuration = open.flags = 0;
    open.isWanted = filter_.onCall(call.correlationId, open.startNs);
  }

  // Returns the role of a call of the program's that has just succeeded.
  Role onExit(OpenCall& open, const Function& called, const CUpti_CallbackData& call);

  // Our own time comes off a call's end. This takes what has passed so far off its start instead, for when the
  // call's work is still to come.
  static void startLater(OpenCall& open);

  // A call that makes a graph node is being captured: it runs nothing now.
  void onGraphNodeCreated(OpenCall& open, CUgraphNode node, CUgraphNodeType type);
  void onGraphNodeCloned(CUgraphNode node, CUgraphNode original);

 private:
  std::vector<std::pair<CUpti_CallbackId, const char*>> namesIn(CUpti_CallbackDomain domain) const;
  void listFunctions();
  [[gnu::cold]] void onThreadLost(uint32_t correlation);
  void followProfiler(const Function& called, int32_t error);
  void setProfilerOn(bool on);
  uint64_t idOf(CUgraphNode node) const;

  const Cupti& cupti_;
  Spool& spool_;
  LaunchFilter& filter_;
  host::CallSites& sites_;
  Synchronizations synchronizations_;
  const bool tracesGraphNodes_;
  std::atomic<uint64_t> profilerRange_{0};
  std::mutex listeningMutex_;
  CallbackSwitches switches_;
  std::vector<std::pair<CUpti_CallbackDomain, CUpti_CallbackId>> callbacks_;
  std::atomic<Listening> listening_{Listening::kAsleep};
  std::atomic<uint32_t> listeningChanges_{0};
  std::array<Function, 2 * CallbackSwitches::kMaxIds> functions_{};
};

}  // namespace hotwarp::cuda
