// The CUDA driver's entry point, and the routing of CUPTI's callbacks to the parts that record.
#include <dlfcn.h>
#include <pthread.h>

#include <map>
#include <memory>
#include <set>

#include "core/gpu_start.h"
#include "core/settings.h"
#include "core/system.h"
#include "core/window.h"
#include "cuda/activity.h"
#include "cuda/api_calls.h"
#include "cuda/deep/deep_analysis.h"
#include "cuda/devices.h"
#include "cuda/launch_arguments.h"
#include "cuda/pc_sampler.h"
#include "cuda/telemetry.h"

namespace hotwarp::cuda {
namespace {

constexpr uint64_t kRunningWorkTimeoutNs = 2 * kSecond;

// Those of onResource. With the whole domain on, every launch would take 0.1 µs longer.
constexpr CUpti_CallbackId kResourceEvents[] = {
    CUPTI_CBID_RESOURCE_CONTEXT_CREATED,   CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
    CUPTI_CBID_RESOURCE_MODULE_LOADED,     CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING,
    CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED};

// CUDA does not work in a forked child, and CUPTI's threads are not there.
std::atomic<bool> silenced{false};

class Recorder final : public Source {
 public:
  Recorder(const Cupti& cupti, const Driver& driver, Session& session)
      : cupti_(cupti),
        driver_(driver),
        spool_(session.spool()),
        modules_(cupti, spool_),
        activity_(cupti, spool_, modules_, filter_),
        calls_(cupti, session, filter_),
        arguments_(driver_, spool_),
        telemetry_(spool_) {
    if (setting("HOTWARP_PASSES").empty()) return;
    deep_.emplace(cupti, driver_, spool_, modules_, activity_, arguments_,
                  [this](CUcontext context, bool isOn) { setOrdinary(context, isOn); });
    activity_.reportKernelsTo(deep_->launchTimes());
  }

  Activity& activity() { return activity_; }

  bool start() {
    CUpti_SubscriberHandle subscriber{};
    if (const CUptiResult result = cupti_.cuptiSubscribe(&subscriber, onCallback, this); result != CUPTI_SUCCESS) {
      spool_.write(cupti_.failure("tracing", "cuptiSubscribe", result));
      return false;
    }
    if (!activity_.start()) {
      cupti_.cuptiUnsubscribe(subscriber);
      return false;
    }
    calls_.subscribe(subscriber);
    if (deep_) calls_.subscribeUnlisted(subscriber, DeepAnalysis::isUnlisted);
    for (const auto id : kResourceEvents) cupti_.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, id);
    return true;
  }

  void poll() override { takeRecords(&Activity::poll, &PcSampler::poll); }
  void save() override { takeRecords(&Activity::flush, &PcSampler::save); }

  void finish(Ending ending) override {
    if (deep_) deep_->finish();
    const bool isIdle = activity_.waitUntilIdle(ending == Ending::kExit ? kRunningWorkTimeoutNs : 0);
    activity_.flushUnfinished();
    modules_.writeLaunched();
    for (const auto& [context, sampler] : samplers()) {
      if (isIdle && ending == Ending::kExit)
        sampler->stop();
      else
        sampler->save();
    }
    silenced = true;
  }

 private:
  using Samplers = std::map<CUcontext, std::shared_ptr<PcSampler>>;

  void takeRecords(void (Activity::*takeActivity)(), void (PcSampler::*takeSamples)()) {
    const auto quiet = deep_ ? deep_->lockIfQuiet() : std::unique_lock<std::recursive_timed_mutex>();
    if (deep_ && !quiet) return;
    (activity_.*takeActivity)();
    modules_.writeLaunched();
    for (const auto& [context, sampler] : samplers()) (*sampler.*takeSamples)();
    telemetry_.poll();
  }

  static void CUPTIAPI onCallback(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
    // Some resource callbacks, such as the end of cuInit, come with no data.
    if (!data || silenced.load(std::memory_order_relaxed)) return;
    auto& recorder = *static_cast<Recorder*>(self);
    guarded([&] {
      if (domain == CUPTI_CB_DOMAIN_RESOURCE)
        recorder.onResource(id, *static_cast<const CUpti_ResourceData*>(data));
      else
        recorder.onCall(domain, id, *static_cast<const CUpti_CallbackData*>(data));
    });
  }

  void onCall(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData& call) {
    if (hasUnclaimed_.load(std::memory_order_relaxed) && calls_.isLaunch(domain, id)) claimGpu(call.context);
    if (deep_ && !measureDeeply(domain, call)) return;
    if (!deep_ && call.callbackSite == CUPTI_API_EXIT) recordArguments(calls_.queuingCall(domain, id), call);
    const ApiCalls::Role role = calls_.onCallback(domain, id, call);
    if (role == ApiCalls::Role::kManagedAllocation) traceUnifiedMemory();
    if (role != ApiCalls::Role::kDeviceSynchronize) return;
    if (const auto sampler = samplerOf(call.context)) sampler->onDeviceIdle();
  }

  // After the launch, which has loaded the kernel's code and shown that the arguments can be read.
  void recordArguments(QueuingCall queuing, const CUpti_CallbackData& call) {
    const std::optional<QueuedWork> work = queuedWorkOf(queuing, call.functionParams);
    if (!work || *static_cast<const CUresult*>(call.functionReturnValue) != CUDA_SUCCESS) return;
    if ((window::isRestricted() && !window::isOpen(nowNs())) || !arguments_.isAmongFirst(*work)) return;
    const uint64_t startNs = nowNs();
    arguments_.record(*work, call);
    ApiCalls::excuse(nowNs() - startNs);
  }

  // Not sooner, since launchers often have a context and leave the work to their children.
  void claimGpu(CUcontext context) {
    {
      const std::lock_guard lock(samplersMutex_);
      if (unclaimed_.erase(context) == 0) return;
      hasUnclaimed_ = !unclaimed_.empty();
    }
    if (const auto sampler = samplerOf(context)) sampler->claimGpu();
  }

  // False for the calls that measuring itself makes, or that only it follows.
  bool measureDeeply(CUpti_CallbackDomain domain, const CUpti_CallbackData& call) {
    thread_local bool isMeasuring = false;
    if (isMeasuring) return false;
    if (domain != CUPTI_CB_DOMAIN_DRIVER_API) return true;
    const uint64_t startNs = nowNs();
    isMeasuring = true;
    guarded([&] { deep_->onDriverCall(call, window::isOpen(startNs)); });
    isMeasuring = false;
    ApiCalls::excuse(nowNs() - startNs);
    return !DeepAnalysis::isUnlisted(call.functionName);
  }

  void setOrdinary(CUcontext context, bool isOn) {
    const auto sampler = samplerOf(context);
    if (sampler && !isOn) sampler->stop();
    activity_.setSerialised(!isOn);
    if (sampler && isOn) sampler->start();
  }

  // Setting this up takes time, so it waits until the program has managed memory.
  void traceUnifiedMemory() {
    if (!tracesUnifiedMemory_.exchange(true)) activity_.traceUnifiedMemory();
  }

  void onModuleLoaded(std::string_view cubin) {
    const std::string loadedBy = callerOutsideCuda();
    modules_.onLoaded(cubin, loadedBy);
    if (deep_) deep_->onModuleLoaded(cubin, loadedBy);
    if (hasManagedVariables(cubin)) traceUnifiedMemory();
  }

  void onResource(CUpti_CallbackId id, const CUpti_ResourceData& resource) {
    const auto* module = static_cast<const CUpti_ModuleResourceData*>(resource.resourceDescriptor);
    const auto* graph = static_cast<const CUpti_GraphData*>(resource.resourceDescriptor);
    switch (id) {
      case CUPTI_CBID_RESOURCE_CONTEXT_CREATED: return onContextCreated(resource.context);
      case CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING: return onContextEnding(resource.context);
      case CUPTI_CBID_RESOURCE_MODULE_LOADED: return onModuleLoaded({module->pCubin, module->cubinSize});
      case CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED: return calls_.onGraphNodeCreated(graph->node, graph->nodeType);
      case CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED: return calls_.onGraphNodeCloned(graph->node, graph->originalNode);
      case CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING:
        // The next module may get the same addresses.
        if (const auto sampler = samplerOf(resource.context)) sampler->collect();
        return;
      default: return;
    }
  }

  void onContextCreated(CUcontext context) {
    if (!devicesDescribed_.exchange(true)) {
      describeDevices(driver_, spool_);
      telemetry_.watch(driver_);
    }
    if (isOn("sampling")) {
      auto sampler = std::make_shared<PcSampler>(cupti_, driver_, spool_, modules_, filter_, context);
      if (sampler->start()) {
        const std::lock_guard lock(samplersMutex_);
        samplers_[context] = std::move(sampler);
        unclaimed_.insert(context);
        hasUnclaimed_ = true;
      }
    }
    Session::finishBeforeEarlierExitHandlers();
  }

  void onContextEnding(CUcontext context) {
    if (deep_) deep_->onContextEnding(context);
    if (const auto sampler = samplerOf(context)) sampler->stop();
    const std::lock_guard lock(samplersMutex_);
    samplers_.erase(context);
  }

  Samplers samplers() {
    const std::lock_guard lock(samplersMutex_);
    return samplers_;
  }

  std::shared_ptr<PcSampler> samplerOf(CUcontext context) {
    const std::lock_guard lock(samplersMutex_);
    const auto found = samplers_.find(context);
    return found == samplers_.end() ? nullptr : found->second;
  }

  const Cupti& cupti_;
  const Driver driver_;
  Spool& spool_;
  LaunchFilter filter_;
  Modules modules_;
  Activity activity_;
  ApiCalls calls_;
  LaunchArguments arguments_;
  Telemetry telemetry_;
  std::optional<DeepAnalysis> deep_;
  std::atomic<bool> devicesDescribed_{false}, tracesUnifiedMemory_{false}, hasUnclaimed_{false};
  std::mutex samplersMutex_;
  Samplers samplers_;
  std::set<CUcontext> unclaimed_;
};

std::atomic<Recorder*> running{nullptr};

void startRecording() {
  static std::atomic<bool> started{false};
  Session* session = Session::current();
  if (!session || !isOn("cuda") || started.exchange(true)) return;
  const Driver driver;
  int driverVersion = 0;
  if (driver.cuDriverGetVersion) driver.cuDriverGetVersion(&driverVersion);
  const Cupti* cupti = loadCupti(session->spool(), driverVersion);
  if (!cupti) return;

  auto& recorder = *new Recorder(*cupti, driver, *session);
  if (!recorder.start()) return;
  running = &recorder;
  pthread_atfork(nullptr, nullptr, [] { silenced = true; });
  onGpuApiStarted(*session, recorder);
}

}  // namespace
}  // namespace hotwarp::cuda

using namespace hotwarp;

// The driver calls this from cuInit when CUDA_INJECTION64_PATH names us.
HOTWARP_EXPORT int InitializeInjection() {
  guarded(cuda::startRecording);
  return 1;
}

// An OpenACC runtime calls this when ACC_PROFLIB names us. CUPTI understands only NVIDIA's, and not GCC's.
HOTWARP_EXPORT void acc_register_library(void* subscribe, void* unsubscribe, void* lookUp) {
  guarded([&] {
    if (!isOn("openacc") || startsWith(baseName(objectHolding(subscribe)), "libgomp")) return;
    cuda::startRecording();
    if (cuda::Recorder* recorder = cuda::running) recorder->activity().traceOpenAcc(subscribe, unsubscribe, lookUp);
  });
}

// When we are preloaded, a profiler inside the program comes through here, and we can tell why it finds nothing.
HOTWARP_EXPORT CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* subscriber, CUpti_CallbackFunc callback, void* data) {
  CUptiResult result = CUPTI_ERROR_NOT_INITIALIZED;
  guarded([&] {
    const std::string path = loadedLibrary("libcupti.so");
    void* library = path.empty() ? nullptr : dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD);
    if (decltype(&cuptiSubscribe) real = Symbol(library, "cuptiSubscribe")) result = real(subscriber, callback, data);
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED && cuda::running && !cuda::silenced)
      Session::current()->spool().write(problem("own-profiler"));
  });
  return result;
}
