// The CUDA driver's entry point, and the routing of CUPTI's callbacks to the parts that record.
#include "backends/cuda/recorder.h"

#include <pthread.h>

#include "backends/cuda/gpu_support.h"
#include "backends/cuda/recording.h"
#include "backends/cuda/thread_state.h"
#include "backends/pytorch/operators.h"
#include "core/control/settings.h"
#include "core/control/window.h"
#include "core/gpu_start.h"
#include "core/overhead_scope.h"
#include "core/system.h"

namespace hotwarp::cuda {
namespace {

// CUpti_StateData, which older headers lack.
struct FatalError {
  CUptiResult result;
  const char* message;
};

CUresult resultOf(const CUpti_CallbackData& call) { return *static_cast<const CUresult*>(call.functionReturnValue); }

class Recorder {
 public:
  Recorder(const Cupti& cupti, const Driver& driver, Session& session)
      : recording_(cupti, driver, session, onCallback, this) {}

  Recording& recording() { return recording_; }

 private:
  using Role = ApiCalls::Role;

  static void CUPTIAPI onCallback(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
    // Some resource callbacks, such as the end of cuInit, come with no data.
    if (!data || Recording::isSilenced.load(std::memory_order_relaxed)) return;
    auto& recorder = *static_cast<Recorder*>(self);
    ThreadState& thread = threadState;
    guarded([&] {
      if (domain == CUPTI_CB_DOMAIN_RESOURCE)
        recorder.onResource(thread, id, *static_cast<const CUpti_ResourceData*>(data));
      else if (static_cast<int>(domain) == kStateDomain)
        recorder.onFatalError(*static_cast<const FatalError*>(data));
      else
        recorder.onAnyCall(thread, domain, id, *static_cast<const CUpti_CallbackData*>(data));
    });
  }

  void onFatalError(const FatalError& error) {
    recording_.onShutDown(error.result, error.message ? error.message : "");
  }

  void onAnyCall(ThreadState& thread, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                 const CUpti_CallbackData& call) {
    if (thread.isInOwnCalls) return;
    // Light sleep keeps its callbacks, in which launches give way to the thread that opens the window.
    if (sleepsDeeply_ && calls_.switches().follow(thread.caller, domain, id, call.callbackSite))
      calls_.switchOffUnheard(!recording_.soleCaller.isPossible());
    if (recording_.rightOfWay.isClaimed()) yieldBeforeQueuing(thread, calls_.function(domain, id), call);
    maySleep_ ? onCallThatMaySleep(thread, domain, id, call) : onCall(thread, domain, id, call);
  }

  [[gnu::cold]] void yieldBeforeQueuing(ThreadState& thread, const ApiCalls::Function& called,
                                        const CUpti_CallbackData& call) {
    if (call.callbackSite == CUPTI_API_ENTER && called.queuing != QueuingCall::kNone)
      recording_.rightOfWay.yield(thread.lastYieldNs);
  }

  void onCallThatMaySleep(ThreadState& thread, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                          const CUpti_CallbackData& call) {
    const ApiCalls::Function& called = calls_.function(domain, id);
    if (!calls_.isHeard(called)) return;
    SoleCaller& soleCaller = recording_.soleCaller;
    if (call.callbackSite == CUPTI_API_ENTER) {
      soleCaller.onCall();
      if (called.queuing == QueuingCall::kGraphLaunch) recording_.onGraphUsed();
      recording_.gate.pass();
      if (called.role == Role::kBeginCapture) recording_.onCaptureBeginning();
      if (called.role == Role::kLaunch && std::exchange(thread.lastContext, call.context) != call.context)
        recording_.onContextUsed(call.context);
      thread.watchedDepth = soleCaller.isWatching() ? thread.watchedDepth + 1 : 0;
    }
    calls_.forgetIfStale(thread.call);
    onCall(thread, domain, id, call);
    if (call.callbackSite == CUPTI_API_ENTER) {
      // A launch counts only from the driver's call, since the gate can hold it until then.
      if (called.role == Role::kLaunch && thread.call.isWanted) recording_.openLaunches.begin(thread.isInLaunch);
      return;
    }
    if (thread.call.depth == 0) recording_.openLaunches.end(thread.isInLaunch);
    const bool hasNotBegun = called.role == Role::kBeginCapture && resultOf(call) != CUDA_SUCCESS;
    if (called.role == Role::kEndCapture || hasNotBegun) recording_.gate.endCapture();
    if (thread.watchedDepth > 0 && --thread.watchedDepth == 0) recording_.finalizeIfSafe();
  }

  // It runs four times for each launch, so all that is rare lies behind one test.
  void onCall(ThreadState& thread, CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData& call) {
    const ApiCalls::Function& called = calls_.function(domain, id);
    const bool hasMoreToDo = deep_ || offers_ || thread.newContext || thread.slowLaunch || samplers_.needLaunch();
    const bool isListed = called.name != 0;
    if (call.callbackSite == CUPTI_API_ENTER) {
      if (isListed) calls_.onEnter(thread.call, called, call);
      if (hasMoreToDo && domain == CUPTI_CB_DOMAIN_DRIVER_API) beforeDriverCall(thread, called.role, call);
      return;
    }
    if (hasMoreToDo && domain == CUPTI_CB_DOMAIN_DRIVER_API) afterDriverCall(thread, called.role, call);
    if (!isListed) return;
    if (called.queuing != QueuingCall::kNone && !deep_) afterQueuing(thread, called.queuing, call);
    const Role role = calls_.onExit(thread.call, called, call);
    if (role == Role::kLaunch)
      thread.launches = {thread.launches.count + 1, thread.call.correlation,
                         thread.call.isWanted || (thread.call.flags & record::Call::kCaptured), true};
    if (role == Role::kManagedAllocation) traceUnifiedMemory();
    if (role != Role::kDeviceSynchronize) return;
    if (const auto sampler = samplers_.of(call.context)) sampler->onDeviceIdle();
  }

  [[gnu::cold]] void beforeDriverCall(ThreadState& thread, Role role, const CUpti_CallbackData& call) {
    offerForCapture(thread, call);
    const bool isMeasured = measureDeeply(thread, call);
    bool setsSamplerUp = false;
    const bool needsSampler = role == Role::kLaunch || role == Role::kBeginCapture || role == Role::kLoad;
    if (const auto sampler = needsSampler ? samplers_.of(call.context) : nullptr) {
      const OverheadScope overhead(spool_, OverheadScope::Kind::kSetUp);
      if (role == Role::kLoad)
        sampler->beforeLoad();
      else
        setsSamplerUp = sampler->beforeLaunch() && role == Role::kLaunch;
    }
    ApiCalls::startLater(thread.call);
    if ((isMeasured || setsSamplerUp) && !thread.slowLaunch)
      thread.slowLaunch =
          new OverheadScope(spool_, deep_ ? OverheadScope::Kind::kMeasuring : OverheadScope::Kind::kSetUp);
  }

  [[gnu::cold]] void afterDriverCall(ThreadState& thread, Role role, const CUpti_CallbackData& call) {
    const bool hasLaunched =
        role == Role::kLaunch && !(thread.call.flags & record::Call::kCaptured) && resultOf(call) == CUDA_SUCCESS;
    if (const auto sampler = hasLaunched ? samplers_.of(call.context) : nullptr) sampler->afterLaunch();
    measureDeeply(thread, call);
    offerForCapture(thread, call);
    if (role == Role::kLaunch) delete std::exchange(thread.slowLaunch, nullptr);
    if (!thread.newContext) return;
    {
      const OverheadScope overhead(spool_, OverheadScope::Kind::kSetUp);
      const OwnCalls calls(thread);
      samplers_.warmUp(thread.newContext);
    }
    thread.newContext = nullptr;
    ApiCalls::startLater(thread.call);
  }

  bool measureDeeply(ThreadState& thread, const CUpti_CallbackData& call) {
    if (!deep_) return false;
    const OverheadScope overhead(spool_, OverheadScope::Kind::kMeasuring);
    const OwnCalls calls(thread);
    bool isMeasured = false;
    guarded([&] { isMeasured = deep_->onDriverCall(call, window::isOpen(nowNs())); });
    return isMeasured;
  }

  void offerForCapture(ThreadState& thread, const CUpti_CallbackData& call) {
    if (!offers_) return;
    const OwnCalls calls(thread);
    guarded([&] { offers_->onDriverCall(call); });
  }

  // After the launch, which has loaded the kernel's code and shown that the arguments can be read.
  void afterQueuing(ThreadState& thread, QueuingCall queuing, const CUpti_CallbackData& call) {
    const std::optional<QueuedWork> work = queuedWorkOf(queuing, call.functionParams);
    if (!work || resultOf(call) != CUDA_SUCCESS) return;
    thread.call.configuration = work->configuration;
    if ((window::isRestricted() && !window::isOpen(nowNs())) || !arguments_.isAmongFirst(*work)) return;
    const OverheadScope overhead(spool_, OverheadScope::Kind::kCode);
    arguments_.record(*work, call);
  }

  // Setting this up takes time, so it waits until the program has managed memory.
  void traceUnifiedMemory() {
    if (tracesUnifiedMemory_.exchange(true)) return;
    const OverheadScope overhead(spool_, OverheadScope::Kind::kSetUp);
    recording_.activity.traceUnifiedMemory();
  }

  void onModuleLoaded(std::string_view cubin) {
    const OverheadScope overhead(spool_, OverheadScope::Kind::kCode);
    modules_.onLoaded(cubin);
    pytorch::observeIfLoaded();
    if (deep_) deep_->onModuleLoaded(cubin, callerOutsideCuda());
    if (offers_) offers_->onModuleLoaded(cubin, callerOutsideCuda());
    if (hasManagedVariables(cubin)) traceUnifiedMemory();
  }

  // The next module may get the same addresses.
  void onModuleUnloading(CUcontext context) {
    const OverheadScope overhead(spool_, OverheadScope::Kind::kCode);
    if (const auto sampler = samplers_.of(context)) sampler->collect();
  }

  [[gnu::cold]] void onResource(ThreadState& thread, CUpti_CallbackId id, const CUpti_ResourceData& resource) {
    const auto* module = static_cast<const CUpti_ModuleResourceData*>(resource.resourceDescriptor);
    const auto* graph = static_cast<const CUpti_GraphData*>(resource.resourceDescriptor);
    const bool isWarmingUp = thread.isInOwnCalls && thread.newContext;
    if (isWarmingUp) return;
    switch (id) {
      case CUPTI_CBID_RESOURCE_CONTEXT_CREATED: onContextCreated(thread, resource.context); break;
      case CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING: recording_.onContextEnding(resource.context); break;
      case CUPTI_CBID_RESOURCE_MODULE_PROFILED:
        if (std::exchange(thread.lastCubin, module->pCubin) == module->pCubin || !module->pCubin ||
            !modules_.isFirstSight(module->moduleId))
          return;
        onModuleLoaded({module->pCubin, module->cubinSize});
        break;
      case CUPTI_CBID_RESOURCE_MODULE_LOADED:
        if (maySleep_) modules_.isFirstSight(module->moduleId);
        onModuleLoaded({module->pCubin, module->cubinSize});
        break;
      case CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING: onModuleUnloading(resource.context); break;
      case CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED:
        return calls_.onGraphNodeCreated(thread.call, graph->node, graph->nodeType);
      case CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED: return calls_.onGraphNodeCloned(graph->node, graph->originalNode);
      default: return;
    }
    ApiCalls::startLater(thread.call);
  }

  void onContextCreated(ThreadState& thread, CUcontext context) {
    const OverheadScope overhead(spool_, OverheadScope::Kind::kSetUp);
    if (recording_.onContextCreated(context)) thread.newContext = context;
  }

  Recording recording_;
  Spool& spool_ = recording_.spool;
  Modules& modules_ = recording_.modules;
  ApiCalls& calls_ = recording_.calls;
  LaunchArguments& arguments_ = recording_.arguments;
  Samplers& samplers_ = recording_.samplers;
  std::optional<DeepAnalysis>& deep_ = recording_.deep;
  std::optional<LaunchOffers>& offers_ = recording_.offers;
  const bool maySleep_ = recording_.maySleep(), sleepsDeeply_ = recording_.sleeper.has_value();
  std::atomic<bool> tracesUnifiedMemory_{false};
};

std::atomic<Recording*> running{nullptr};

void beforeProgramSubscribes() {
  if (!Recording::isSilenced) guarded([] { running.load()->giveWay(); });
}

void startOnce() {
  static std::atomic<bool> started{false};
  Session* session = Session::current();
  if (!session || !isOn(feature::kCuda) || started.exchange(true)) return;
  const OverheadScope overhead(session->spool(), OverheadScope::Kind::kSetUp);
  const Driver driver;
  int driverVersion = 0;
  if (driver.cuDriverGetVersion) driver.cuDriverGetVersion(&driverVersion);
  const Cupti* cupti = loadCupti(session->spool(), driverVersion);
  if (!cupti) return;

  Recording& recording = (new Recorder(*cupti, driver, *session))->recording();
  if (!recording.start()) {
    session->add(*new RefusalExplainer(*cupti, driver, session->spool()));
    return;
  }
  running = &recording;
  pthread_atfork(nullptr, nullptr, [] {
    Recording::isSilenced = true;
    running.load()->samplers.releaseClaims();
  });
  if (Preloaded* stub = preloaded()) stub->beforeCuptiSubscribe = beforeProgramSubscribes;
  onGpuApiStarted(*session, recording);
}

}  // namespace

ThreadLaunches threadLaunches() {
  ThreadLaunches launches = threadState.launches;
  launches.wasLastCall &= !Recording::isSilenced && threadState.call.correlation == launches.lastCorrelation;
  return launches;
}

}  // namespace hotwarp::cuda

using namespace hotwarp;

// The driver calls this from cuInit when CUDA_INJECTION64_PATH names us.
HOTWARP_EXPORT int InitializeInjection() {
  guarded(cuda::startOnce);
  return 1;
}
