#pragma once

#include <array>

#include "core/session.h"
#include "cuda/cupti_library.h"
#include "cuda/launch_filter.h"
#include "cuda/queued_work.h"
#include "cuda/waits.h"
#include "host/call_sites.h"

namespace hotwarp::cuda {

// Times the runtime and driver calls that matter. Callbacks cost no more than CUPTI's own API records,
// and their records do not wait in a buffer behind a kernel that may never end.
class ApiCalls {
 public:
  enum class Role : uint8_t { kOther, kLaunch, kDeviceSynchronize, kProfilerStart, kProfilerStop, kManagedAllocation };

  ApiCalls(const Cupti& cupti, Session& session, LaunchFilter& filter);

  void subscribe(CUpti_SubscriberHandle subscriber);
  // Further driver calls, which must not be passed to onCallback.
  void subscribeUnlisted(CUpti_SubscriberHandle subscriber, bool (*isWanted)(std::string_view));

  // Returns the role of a call of the program's that has just succeeded.
  Role onCallback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData& call);

  bool isLaunch(CUpti_CallbackDomain domain, CUpti_CallbackId id) { return function(domain, id).role == Role::kLaunch; }
  QueuingCall queuingCall(CUpti_CallbackDomain domain, CUpti_CallbackId id) { return function(domain, id).queuing; }

  // Takes time that we spent out of the call that this thread is in.
  static void excuse(uint64_t durationNs);

  // A call that makes a graph node is being captured: it runs nothing now.
  void onGraphNodeCreated(CUgraphNode node, CUgraphNodeType type);
  void onGraphNodeCloned(CUgraphNode node, CUgraphNode original);

 private:
  static constexpr size_t kMaxCallbackIds = 2048;
  struct Function {
    record::TextId name;
    Role role;
    QueuingCall queuing;
    Waits::Signature wait;
  };

  Function& function(CUpti_CallbackDomain domain, CUpti_CallbackId id);
  std::vector<std::pair<CUpti_CallbackId, const char*>> namesIn(CUpti_CallbackDomain domain) const;
  void setProfilerOn(bool on);
  uint64_t idOf(CUgraphNode node) const;

  const Cupti& cupti_;
  Spool& spool_;
  LaunchFilter& filter_;
  host::CallSites& sites_;
  Waits waits_;
  const bool tracesGraphNodes_;
  std::atomic<uint64_t> profilerRange_{0};
  std::array<Function, 2 * kMaxCallbackIds> functions_{};
};

}  // namespace hotwarp::cuda
