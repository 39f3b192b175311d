#include "backends/cuda/api_calls.h"

#include <algorithm>
#include <cstring>

#include "backends/pytorch/operators.h"
#include "core/control/settings.h"
#include "core/control/window.h"
#include "core/system.h"

namespace hotwarp::cuda {
namespace {

// Frameworks make these by the million, and they neither queue work nor wait.
constexpr std::string_view kMutedRuntimeCalls[] = {"cudaGetDevice",
                                                   "cudaSetDevice",
                                                   "cudaGetLastError",
                                                   "cudaPeekAtLastError",
                                                   "cudaGetError",
                                                   "cudaStreamIsCapturing",
                                                   "cudaStreamGet",
                                                   "cudaDeviceGet",
                                                   "cudaFuncGet",
                                                   "cudaFuncSet",
                                                   "cudaOccupancy",
                                                   "cudaPointerGet",
                                                   "cudaGetDriverEntryPoint",
                                                   "cudaDriverGetVersion",
                                                   "cudaRuntimeGetVersion",
                                                   "cudaThreadExchangeStreamCaptureMode",
                                                   "cudaEventQuery",
                                                   "cudaStreamQuery",
                                                   "cudaGetKernel",
                                                   "cudaGetFuncBySymbol",
                                                   "cudaGetExportTable",
                                                   "cudaCreateChannelDesc",
                                                   "__cudaRegister",
                                                   "__cudaUnregister",
                                                   "__cudaPush",
                                                   "__cudaPop",
                                                   "__cudaGet",
                                                   "__cudaInit"};

// Triton, cuBLAS and others go to the driver directly.
constexpr std::string_view kTracedDriverCalls[] = {"cuLaunch",
                                                   "cuMemcpy",
                                                   "cuMemset",
                                                   "cuMemAlloc",
                                                   "cuMemFree",
                                                   "cuMemHostAlloc",
                                                   "cuMemHostRegister",
                                                   "cuMemHostUnregister",
                                                   "cuMemCreate",
                                                   "cuMemMap",
                                                   "cuMemUnmap",
                                                   "cuMemRelease",
                                                   "cuMemSetAccess",
                                                   "cuMemPrefetch",
                                                   "cuMemAdvise",
                                                   "cuCtxSynchronize",
                                                   "cuStreamSynchronize",
                                                   "cuEventSynchronize",
                                                   "cuEventRecord",
                                                   "cuStreamWait",
                                                   "cuStreamCreate",
                                                   "cuStreamDestroy",
                                                   "cuStreamBeginCapture",
                                                   "cuStreamEndCapture",
                                                   "cuGraphLaunch",
                                                   "cuGraphInstantiate",
                                                   "cuGraphAdd",
                                                   "cuModuleLoad",
                                                   "cuLibraryLoad",
                                                   "cuLink",
                                                   "cuCtxCreate",
                                                   "cuCtxDestroy",
                                                   "cuDevicePrimaryCtxRetain",
                                                   "cuDevicePrimaryCtxReset",
                                                   "cuProfilerStart",
                                                   "cuProfilerStop"};

template <typename Prefixes>
bool startsWithAny(std::string_view name, const Prefixes& prefixes) {
  return std::any_of(std::begin(prefixes), std::end(prefixes), [&](auto prefix) { return startsWith(name, prefix); });
}

ApiCalls::Role roleOf(std::string_view name) {
  using Role = ApiCalls::Role;
  constexpr std::pair<std::string_view, Role> kRoles[] = {{"cuLaunch", Role::kLaunch},
                                                          {"cuGraphLaunch", Role::kLaunch},
                                                          {"cuStreamBeginCapture", Role::kBeginCapture},
                                                          {"cuStreamEndCapture", Role::kEndCapture},
                                                          {"cuModuleLoad", Role::kLoad},
                                                          {"cuLibraryLoad", Role::kLoad},
                                                          {"cudaDeviceSynchronize", Role::kDeviceSynchronize},
                                                          {"cuCtxSynchronize", Role::kDeviceSynchronize},
                                                          {"cudaProfilerStart", Role::kProfilerStart},
                                                          {"cuProfilerStart", Role::kProfilerStart},
                                                          {"cudaProfilerStop", Role::kProfilerStop},
                                                          {"cuProfilerStop", Role::kProfilerStop},
                                                          {"cudaMallocManaged", Role::kManagedAllocation},
                                                          {"cuMemAllocManaged", Role::kManagedAllocation}};
  for (const auto& [prefix, role] : kRoles)
    if (startsWith(name, prefix)) return role;
  return Role::kOther;
}

bool isHeardAsleep(ApiCalls::Role role) {
  using Role = ApiCalls::Role;
  return role == Role::kBeginCapture || role == Role::kEndCapture || role == Role::kProfilerStart ||
         role == Role::kProfilerStop || role == Role::kManagedAllocation || role == Role::kDeviceSynchronize;
}

// CU_GRAPH_NODE_TYPE_CONDITIONAL, which the headers have only from CUDA 12.3.
constexpr int kConditionalNode = 13;

}  // namespace

ApiCalls::ApiCalls(const Cupti& cupti, Session& session, LaunchFilter& filter)
    : cupti_(cupti),
      spool_(session.spool()),
      filter_(filter),
      sites_(session.part<host::CallSites>()),
      synchronizations_(cupti, spool_),
      tracesGraphNodes_(isOn(feature::kGraphOrigins)),
      switches_(cupti, spool_) {}

// Calls are chosen by name, so that those which a newer CUDA adds are traced too.
std::vector<std::pair<CUpti_CallbackId, const char*>> ApiCalls::namesIn(CUpti_CallbackDomain domain) const {
  std::vector<std::pair<CUpti_CallbackId, const char*>> names;
  for (CUpti_CallbackId id = 1; id < CallbackSwitches::kMaxIds; ++id)
    if (const char* name = nullptr; cupti_.cuptiGetCallbackName(domain, id, &name) == CUPTI_SUCCESS && name)
      names.emplace_back(id, name);
  return names;
}

void ApiCalls::listFunctions() {
  for (const auto domain : {CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_CB_DOMAIN_DRIVER_API}) {
    for (const auto& [id, name] : namesIn(domain)) {
      const bool isOfRuntime = domain == CUPTI_CB_DOMAIN_RUNTIME_API;
      const bool traced =
          isOfRuntime ? !startsWithAny(name, kMutedRuntimeCalls) : startsWithAny(name, kTracedDriverCalls);
      const Role role = roleOf(name);
      const bool isAlwaysHeard = isHeardAsleep(role) || std::strstr(name, "GraphLaunch");
      Function& listed = functions_[CallbackSwitches::indexOf(domain, id)];
      if (traced)
        listed = {spool_.intern(name),
                  role,
                  queuingCallOf(name),
                  Synchronizations::signatureOf(name),
                  isAlwaysHeard ? Listening::kAsleep : Listening::kTraced,
                  isOfRuntime};
      else
        listed.heardFrom = Listening::kAll;
      callbacks_.emplace_back(domain, id);
    }
  }
}

void ApiCalls::subscribe(CUpti_SubscriberHandle subscriber) {
  {
    const std::lock_guard lock(listeningMutex_);
    switches_.restart(subscriber);
    if (callbacks_.empty()) listFunctions();
    listening_ = Listening::kAsleep;
  }
  listenTo(Listening::kTraced);
}

void ApiCalls::listenTo(Listening listening) {
  const std::lock_guard lock(listeningMutex_);
  if (listening_ == listening) return;
  switches_.keepOn();
  const bool hearsLess = listening < listening_.exchange(listening);
  ++listeningChanges_;
  if (hearsLess) return switches_.askToSwitchOff();
  for (const auto& [domain, id] : callbacks_)
    if (isHeard(function(domain, id))) switches_.switchOn(domain, id);
}

void ApiCalls::switchOffUnheard(bool hasOtherCallers) {
  switches_.switchOff(hasOtherCallers, [&](size_t index) { return isHeard(functions_[index]); });
}

void ApiCalls::subscribeUnlisted(CUpti_SubscriberHandle subscriber, bool (*isWanted)(std::string_view)) {
  for (const auto& [id, name] : namesIn(CUPTI_CB_DOMAIN_DRIVER_API))
    if (isWanted(name)) cupti_.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
}

ApiCalls::Role ApiCalls::onExit(OpenCall& open, const Function& called, const CUpti_CallbackData& call) {
  if (open.depth > 1) return --open.depth, Role::kOther;
  const int32_t error = call.functionReturnValue ? *static_cast<const int32_t*>(call.functionReturnValue) : 0;
  // The call that loads us returns without our having seen it begin, as do those under way when we wake or sleep.
  if (std::exchange(open.depth, 0) == 0) return followProfiler(called, error), Role::kOther;
  if (open.isWanted) {
    const uint64_t endNs = std::max(open.startNs, nowNs() - (OverheadScope::totalNs() - open.overheadNsAtStart));
    const record::Call written{open.startNs, endNs, called.name, open.thread, open.correlation, error, open.flags, 0};
    sites_.write(written, reinterpret_cast<uintptr_t>(call.symbolName));
    if (error == 0 && called.synchronization.kind != Synchronizations::Kind::kNone)
      synchronizations_.write(called.synchronization, written, call);
  }
  if (pytorch::isObserving.load(std::memory_order_acquire)) {
    const uint64_t kernel = open.configuration ? open.configuration : reinterpret_cast<uintptr_t>(call.symbolName);
    pytorch::attributeCall(open.correlation, mixHash(called.name, kernel), open.isWanted);
  }
  followProfiler(called, error);
  return error == 0 ? called.role : Role::kOther;
}

void ApiCalls::onThreadLost(uint32_t correlation) {
  if (correlation != 0 && filter_.addStuckId(correlation)) spool_.write(problem("lost-thread"));
}

void ApiCalls::followProfiler(const Function& called, int32_t error) {
  if (error == 0 && (called.role == Role::kProfilerStart || called.role == Role::kProfilerStop))
    setProfilerOn(called.role == Role::kProfilerStart);
}

void ApiCalls::startLater(OpenCall& open) {
  open.startNs += OverheadScope::totalNs() - open.overheadNsAtStart;
  open.overheadNsAtStart = OverheadScope::totalNs();
}

// Each interval from start to stop is also a range, so that reports can be narrowed to it.
void ApiCalls::setProfilerOn(bool on) {
  using record::RangeEdge;
  window::setProfilerOn(on);
  if (on == (profilerRange_ != 0)) return;
  const uint64_t id = on ? profilerRange_ = nextRangeId() : profilerRange_.exchange(0);
  spool_.writeRange(on ? RangeEdge::kStart : RangeEdge::kEnd, id, on ? "cudaProfilerStart" : "", "");
}

uint64_t ApiCalls::idOf(CUgraphNode node) const {
  uint64_t id = 0;
  cupti_.cuptiGetGraphNodeId(node, &id);
  return id;
}

void ApiCalls::onGraphNodeCreated(OpenCall& open, CUgraphNode node, CUgraphNodeType type) {
  if (static_cast<int>(type) == kConditionalNode) spool_.write(problem("conditional-graph"));
  if (open.depth == 0) return;
  open.flags |= record::Call::kCaptured;
  if (tracesGraphNodes_) spool_.write(record::GraphNode{idOf(node), 0, open.correlation, 0});
}

void ApiCalls::onGraphNodeCloned(CUgraphNode node, CUgraphNode original) {
  if (tracesGraphNodes_) spool_.write(record::GraphNode{idOf(node), idOf(original), 0, 0});
}

}  // namespace hotwarp::cuda
