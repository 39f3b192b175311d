#include "backends/cuda/recording.h"

#include "backends/cuda/devices.h"
#include "backends/cuda/gpu_support.h"
#include "backends/cuda/thread_state.h"
#include "backends/pytorch/operators.h"
#include "core/control/settings.h"
#include "core/control/standby_settings.h"
#include "core/control/window.h"
#include "host/call_sites.h"

namespace hotwarp::cuda {
namespace {

constexpr uint64_t kRunningWorkTimeoutNs = 2 * kSecond;
// Work that takes no longer is awaited without asking the driver anything.
constexpr uint64_t kQuietWaitNs = 20 * kMillisecond;

// The events that the recorder handles. With the whole domain on, every launch would take 0.1 µs longer.
constexpr CUpti_CallbackId kResourceEvents[] = {
    CUPTI_CBID_RESOURCE_CONTEXT_CREATED,   CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
    CUPTI_CBID_RESOURCE_MODULE_LOADED,     CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING,
    CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED};

// CUPTI_CBID_STATE_FATAL_ERROR, which older headers lack.
constexpr CUpti_CallbackId kFatalError = 1;

bool sleepsDeeply() { return standby::sleeps() && isOn(feature::kDeepSleep); }

}  // namespace

Recording::Recording(const Cupti& cupti, const Driver& givenDriver, Session& session, CUpti_CallbackFunc callback,
                     void* subscriber)
    : cupti(cupti),
      driver(givenDriver),
      spool(session.spool()),
      filter(sleepsDeeply()),
      modules(cupti, session),
      activity(cupti, spool, modules, filter),
      calls(cupti, session, filter),
      arguments(driver, spool),
      samplers(cupti, driver, spool, modules, filter, activity.kernelTime()),
      telemetry(spool),
      gate(spool),
      rightOfWay(spool, standby::isOn() || window::isRestricted()),
      session_(session),
      callback_(callback),
      callbackData_(subscriber),
      keptNs_(standby::settings().keepLastNs) {
  if (capture::isCapturing()) offers.emplace(cupti, driver, arguments);
  if (!setting(env::kPasses).empty()) {
    deep.emplace(cupti, driver, spool, modules, activity, arguments,
                 [this](CUcontext context, bool isOn) { setDefaultMode(context, isOn); });
    activity.reportKernelsTo(deep->launchTimes());
  }
  if (!window::isRestricted() || deep || offers) return;
  if (sleepsDeeply())
    sleeper.emplace(static_cast<Tracing&>(*this), driver, spool, gate, session.isAwake());
  else
    sleepsLightly_ = true;
}

bool Recording::start() {
  if (maySleep()) pytorch::setAwake(session_.isAwake());
  if (sleeper && !sleeper->isTracing()) {
    pytorch::observeIfLoaded();
    return true;
  }
  if (!subscribe()) return false;
  if (activity.start()) return true;
  cupti.cuptiUnsubscribe(subscriber_);
  return false;
}

bool Recording::subscribe() {
  if (const CUptiResult result = cupti.cuptiSubscribe(&subscriber_, callback_, callbackData_);
      result != CUPTI_SUCCESS) {
    spool.write(cupti.failure("tracing", "cuptiSubscribe", result));
    return false;
  }
  if (!activity.connect()) {
    cupti.cuptiUnsubscribe(subscriber_);
    return false;
  }
  calls.subscribe(subscriber_);
  if (deep) calls.subscribeUnlisted(subscriber_, DeepAnalysis::isUnlisted);
  for (const auto id : kResourceEvents) cupti.cuptiEnableCallback(1, subscriber_, CUPTI_CB_DOMAIN_RESOURCE, id);
  cupti.cuptiEnableCallback(1, subscriber_, static_cast<CUpti_CallbackDomain>(kStateDomain), kFatalError);
  return isSubscribed_ = true;
}

bool Recording::subscribeLate() {
  const std::lock_guard lock(handOverMutex_);
  if (isSilenced) return false;
  modules.restart();
  filter.restart();
  if (!subscribe()) return false;
  hasStartedLate_ = true;
  Session::finishBeforeEarlierExitHandlers();
  for (const CUcontext context : activePrimaryContexts(driver)) addContext(context);
  return true;
}

void Recording::wake() {
  if (!maySleep()) return;
  if (standby::isOn()) {
    spool.write(hasGivenWay_ ? problem("gave-way") : Fact("late-start").with("isDeep", int{sleeper.has_value()}));
    arguments.forget();
  }
  if (isSilenced) return;
  if (sleeper) return sleeper->wake();
  // The samples so far are dropped, since the window is not open yet.
  if (!filter.needsPromptSamples()) save();
  listenAsNeeded();
  pytorch::setAwake(true);
}

void Recording::sleep() {
  if (!maySleep()) return;
  sleeper ? sleeper->sleep() : sleepLightly();
  // The calls that have returned meanwhile still wait for their stacks.
  session_.part<host::CallSites>().save();
}

void Recording::sleepLightly() {
  openLaunches.await();
  if (standby::isOn()) cut();
  pytorch::setAwake(false);
  listenAsNeeded();
}

// A new sampler must hear of its context's first launch, and a capture's calls tell what its collectives are.
void Recording::listenAsNeeded() {
  const std::lock_guard lock(listeningMutex_);
  if (!sleepsLightly_ || isSilenced) return;
  const bool listens = session_.isAwake() || !devicesDescribed_ || samplers.needLaunch() || gate.isCapturing();
  calls.listenTo(listens ? Listening::kTraced : Listening::kAsleep);
  filter.setHearing(listens);
}

void Recording::onSleeperStarted() {
  threadState.isInOwnCalls = true;
  // Otherwise asking about an event would break a capture that another thread is making.
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  if (driver.cuThreadExchangeStreamCaptureMode) driver.cuThreadExchangeStreamCaptureMode(&mode);
}

std::set<CUcontext> Recording::contexts() {
  if (isSilenced) return {};
  if (!isSubscribed_) return activePrimaryContexts(driver);
  const std::lock_guard lock(contextsMutex_);
  return contexts_;
}

bool Recording::resumeTracing() {
  const std::lock_guard lock(handOverMutex_);
  if (isSilenced || !isSubscribed_) return false;
  soleCaller.endWatch();
  calls.listenTo(Listening::kTraced);
  filter.setHearing(true);
  if (hasStartedLate_)
    cupti.cuptiEnableCallback(1, subscriber_, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_PROFILED);
  if (!activity.start()) {
    calls.listenTo(Listening::kAsleep);
    return false;
  }
  pytorch::observeIfLoaded();
  pytorch::setAwake(true);
  const std::lock_guard contextsLock(contextsMutex_);
  unsampledContexts_ = contexts_;
  return true;
}

bool Recording::hasContextToSample() {
  const std::lock_guard lock(contextsMutex_);
  return isOn(feature::kSampling) && !unsampledContexts_.empty();
}

void Recording::resumeSampling() {
  const std::lock_guard lock(handOverMutex_);
  std::unique_lock contextsLock(contextsMutex_);
  const std::set<CUcontext> unsampled = std::exchange(unsampledContexts_, {});
  contextsLock.unlock();
  for (const CUcontext context : unsampled) {
    if (isSilenced || !samplers.add(context)) continue;
    threadState.newContext = context;
    samplers.warmUp(context);
    threadState.newContext = nullptr;
    // The program is at work on this GPU, so the claim is settled here and not within its next launch.
    const auto sampler = samplers.of(context);
    if (sampler && !sampler->beforeLaunch()) sampler->afterLaunch();
  }
}

void Recording::pause() {
  openLaunches.await();
  const std::lock_guard lock(handOverMutex_);
  if (isSilenced) return;
  activity.waitUntilIdle(kCutPatienceNs, [&] { return !session_.isEnding(); });
  samplers.removeAll();
  activity.flushUnfinished();
  modules.writeLaunched();
  filter.setHearing(false);
  if (!hasGraphs_ || cupti.canRestartWithGraphs()) activity.pause();
  activity.traceResources(false);
  pytorch::setAwake(false);
  cupti.cuptiEnableCallback(0, subscriber_, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_PROFILED);
  const bool mayFinalize = soleCaller.isPossible();
  calls.listenTo(mayFinalize ? Listening::kAll : Listening::kAsleep);
  if (mayFinalize) soleCaller.beginWatch();
}

void Recording::saveUnfinished() {
  const std::lock_guard lock(handOverMutex_);
  if (isSilenced) return;
  activity.flushUnfinished();
  modules.writeLaunched();
  for (const auto& sampler : samplers.all()) sampler->save();
}

void Recording::finalizeIfSafe() {
  if (soleCaller.isPossible() && !soleCaller.isProven()) return;
  const std::unique_lock lock(handOverMutex_, std::try_to_lock);
  if (!lock || isSilenced || !soleCaller.isWatching()) return;
  soleCaller.endWatch();
  if (!soleCaller.isPossible()) return calls.listenTo(Listening::kAsleep);
  const OwnCalls ownCalls(threadState);
  cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  isSubscribed_ = false;
  cupti.cuptiFinalize();
  threadState.lastContext = nullptr;
  threadState.lastCubin = nullptr;
  const std::lock_guard contextsLock(contextsMutex_);
  contexts_.clear();
}

void Recording::onGraphUsed() {
  hasGraphs_ = true;
  soleCaller.ruleOut();
}

void Recording::onCaptureBeginning() {
  onGraphUsed();
  gate.beginCapture();
  listenAsNeeded();
}

void Recording::cut() {
  const std::lock_guard lock(handOverMutex_);
  if (isSilenced) return;
  const RightOfWay::Claim claim(rightOfWay);
  activity.cut(kCutPatienceNs, [&] { return !session_.isEnding(); });
  modules.writeLaunched();
  for (const auto& sampler : samplers.all()) sampler->save();
}

void Recording::poll() {
  if (sleeper && !sleeper->isTracing()) return;
  listenAsNeeded();
  takeRecords(&Activity::poll, &PcSampler::poll);
  telemetry.poll();
  // A ring must always hold some launches that have their arguments.
  if (keptNs_ == 0 || nowNs() < argumentsForgottenNs_ + keptNs_ / 2) return;
  argumentsForgottenNs_ = nowNs();
  arguments.forget();
}

void Recording::takeRecords(void (Activity::*takeActivity)(), void (PcSampler::*takeSamples)()) {
  const std::unique_lock lock(handOverMutex_, std::try_to_lock);
  if (!lock || hasCuptiShutDown_ || !isSubscribed_) return;
  const auto quiet = deep ? deep->lockIfQuiet() : std::unique_lock<std::recursive_timed_mutex>();
  if (deep && !quiet) return;
  const RightOfWay::Claim claim(rightOfWay);
  (activity.*takeActivity)();
  modules.writeLaunched();

  for (const auto& sampler : samplers.all()) (*sampler.*takeSamples)();
}

void Recording::finish(Ending ending) {
  if (sleeper) sleeper->end(ending == Ending::kExit ? kRunningWorkTimeoutNs : 0);
  const std::unique_lock lock(handOverMutex_, std::chrono::system_clock::now() + host::kLockPatience);
  if (lock && !hasCuptiShutDown_ && isSubscribed_) takeLastRecords(ending);
}

void Recording::takeLastRecords(Ending ending) {
  const OwnCalls ownCalls(threadState);
  if (deep) deep->finish();
  const uint64_t askFromNs = nowNs() + kQuietWaitNs;
  const bool isIdle = activity.waitUntilIdle(ending == Ending::kExit ? kRunningWorkTimeoutNs : 0,
                                             [&] { return nowNs() < askFromNs || !haveAllContextsFaulted(); });
  activity.flushUnfinished();
  if (ending == Ending::kExit && !activity.hasSeenKernel()) {
    // If CUPTI shuts down during the warm-up it says nothing, but keeps a buffer and never reports a kernel.
    if (!tellOfUnsupportedGpu() && !isIdle && !samplers.all().empty()) spool.write(problem("shut-down"));
  }
  modules.writeLaunched();
  for (const auto& sampler : samplers.all()) {
    if (isIdle && !activity.hasTakenUnfinished() && ending == Ending::kExit)
      sampler->stop();
    else
      sampler->abandon();
  }
  isSilenced = true;
}

void Recording::giveWay() {
  if (sleeper) sleeper->end(kRunningWorkTimeoutNs);
  const std::lock_guard lock(handOverMutex_);
  if (isSilenced) return;
  const OverheadScope overhead(spool, OverheadScope::Kind::kSaving);
  if (isSubscribed_) {
    takeLastRecords(Ending::kExit);
    const OwnCalls ownCalls(threadState);
    samplers.removeAll();
    activity.stop();
    calls.switches().keepOn();
    cupti.cuptiUnsubscribe(subscriber_);
  }
  hasGivenWay_ = hasCuptiShutDown_ = isSilenced = true;
  pytorch::stopObserving();
  spool.write(problem("gave-way"));
}

void Recording::onShutDown(CUptiResult result, const char* message) {
  hasCuptiShutDown_ = isSilenced = true;
  if (!tellOfUnsupportedGpu()) spool.write(cupti.failure("shut-down", message, result));
  samplers.releaseClaims();
}

bool Recording::tellOfUnsupportedGpu() {
  const Fact* unsupported = unsupportedGpu_;
  if (unsupported) spool.write(*unsupported);
  return unsupported;
}

// After a kernel's fault the records of a context's work never complete, and every query of it fails.
bool Recording::haveAllContextsFaulted() {
  const auto hasFaulted = [&](CUcontext context) {
    if (!driver.cuStreamQuery || driver.contextPush(context) != CUDA_SUCCESS) return false;
    const CUresult result = driver.cuStreamQuery(nullptr);
    driver.contextPop(&context);
    return result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_READY;
  };
  const std::lock_guard lock(contextsMutex_);
  return std::all_of(contexts_.begin(), contexts_.end(), hasFaulted);
}

void Recording::setDefaultMode(CUcontext context, bool isOn) {
  const auto sampler = samplers.of(context);
  if (sampler && !isOn) sampler->stop();
  activity.setSerialised(!isOn);
  if (sampler && isOn) sampler->start();
}

bool Recording::addContext(CUcontext context) {
  {
    const std::lock_guard lock(contextsMutex_);
    if (!contexts_.insert(context).second) return false;
  }
  if (!devicesDescribed_.exchange(true)) {
    describeDevices(driver, spool);
    telemetry.watch(driver);
  }
  uint32_t device = 0;
  cupti.cuptiGetDeviceId(context, &device);
  if (const auto unsupported = unsupportedGpuProblem(cupti, driver, device); unsupported && !unsupportedGpu_)
    unsupportedGpu_ = new Fact(*unsupported);
  return true;
}

bool Recording::onContextCreated(CUcontext context) {
  addContext(context);
  pytorch::observeIfLoaded();
  const bool isSampled = (!sleeper || sleeper->isTracing()) && samplers.add(context);
  listenAsNeeded();
  Session::finishBeforeEarlierExitHandlers();
  // --deep stops the sampler at the first launch, so setting it up before would be wasted. But CUPTI 12 would set it
  // up earlier still, while that launch loads its code, where the time would pass for the program's own.
  return isSampled && (!deep || cupti.isBefore13());
}

void Recording::onContextUsed(CUcontext context) {
  const OwnCalls ownCalls(threadState);
  if (!hasStartedLate_ || !context || !addContext(context)) return;
  {
    const std::lock_guard lock(contextsMutex_);
    unsampledContexts_.insert(context);
  }
  sleeper->onContextFound();
}

void Recording::onContextEnding(CUcontext context) {
  const OverheadScope overhead(spool, OverheadScope::Kind::kSaving);
  if (deep) deep->onContextEnding(context);
  if (offers) offers->onContextEnding(context);
  samplers.remove(context);
  const std::lock_guard lock(contextsMutex_);
  contexts_.erase(context);
  unsampledContexts_.erase(context);
}

}  // namespace hotwarp::cuda
