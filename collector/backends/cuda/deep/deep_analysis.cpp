#include "backends/cuda/deep/deep_analysis.h"

#include "backends/cuda/cubin_sections.h"
#include "backends/cuda/metric_host.h"
#include "core/control/settings.h"

namespace hotwarp::cuda {

// Tracing gives no kernel fewer than this.
constexpr uint32_t kFewestTracedRegisters = 16;

DeepAnalysis::DeepAnalysis(const Cupti& cupti, const Driver& driver, Spool& spool, Modules& modules, Activity& activity,
                           LaunchArguments& arguments, SetOrdinary setOrdinary)
    : cupti_(cupti),
      driver_(driver),
      spool_(spool),
      modules_(modules),
      activity_(activity),
      arguments_(arguments),
      setOrdinary_(std::move(setOrdinary)),
      waiting_(driver) {
  if (isInstrumenting()) probes_.emplace(cupti, driver, spool);
  spool_.write(
      Fact("deep").with("passes", hotwarp::setting(env::kPasses)).with("asked", hotwarp::setting(env::kAskedMetrics)));
}

template <typename Body>
bool DeepAnalysis::attempt(Pass pass, Body&& body) {
  try {
    body();
    return true;
  } catch (const CallFailed& failure) {
    spool_.write(cupti_.failure(pass == Pass::kSassMetrics ? "counts" : "counters", failure.function,
                                CUptiResult(failure.result)));
    schedule_.giveUp(pass);
    return false;
  }
}

bool DeepAnalysis::onDriverCall(const CUpti_CallbackData& call, bool isInWindow) {
  thread_local OpenCall open{};
  const std::string_view name = call.functionName;
  if (probes_ && call.callbackSite == CUPTI_API_EXIT && LoadedImages::follows(name) &&
      *static_cast<const CUresult*>(call.functionReturnValue) == CUDA_SUCCESS) {
    const std::lock_guard lock(mutex_);
    probes_->images().onCall(name, call.functionParams);
  }
  if (name.find("Capture") != name.npos) {
    onCapture(name, call);
    return false;
  }
  if (startsWith(name, "cuLibraryLoad") || startsWith(name, "cuModuleLoad") || startsWith(name, "cuGraphAdd") ||
      startsWith(name, "cuGraphInstantiate") || loadsLazily(name)) {
    const std::lock_guard lock(mutex_);
    prepareForLoad();
    return false;
  }
  const std::optional<QueuedWork> work = queuedWorkOf(name, call.functionParams);
  if (!work) return false;
  if (call.callbackSite == CUPTI_API_ENTER) {
    std::unique_lock lock(mutex_);
    open = {true, false, false, {}};
    onEnter(*work, call, isInWindow, open);
    if ((isInWindow && arguments_.isAmongFirst(*work)) || open.measured) arguments_.record(*work, call);
    // An ordinary launch may block until another thread's has run, so it must not hold the others up.
    open.holdsLock = facility_ != Pass::kNone || open.measured;
    if (open.holdsLock)
      lock.release();
    else
      ++ordinaryCallsOpen_;
    return open.holdsLock;
  }
  if (std::exchange(open.isOpen, false)) {
    const auto lock = open.holdsLock ? std::unique_lock(mutex_, std::adopt_lock) : std::unique_lock(mutex_);
    if (!open.holdsLock) --ordinaryCallsOpen_;
    onExit(*work, call, open);
  }
  return false;
}

bool DeepAnalysis::isUnlisted(std::string_view driverCall) {
  const bool isLoad = startsWith(driverCall, "cuLibraryLoad") || startsWith(driverCall, "cuModuleLoad");
  return loadsLazily(driverCall) || (isInstrumenting() && !isLoad && LoadedImages::follows(driverCall));
}

bool DeepAnalysis::loadsLazily(std::string_view driverCall) {
  constexpr std::string_view kCalls[] = {"cuKernelSet",         "cuKernelGetAttribute",
                                         "cuKernelGetFunction", "cuKernelGetParam",
                                         "cuFuncLoad",          "cuFuncSet",
                                         "cuFuncGetAttribute",  "cuOccupancy",
                                         "cuModuleGetFunction", "cuModuleGetGlobal",
                                         "cuLibraryGetModule",  "cuLibraryGetGlobal",
                                         "cuLibraryGetManaged", "cuLibraryGetUnifiedFunction"};
  return std::any_of(std::begin(kCalls), std::end(kCalls), [&](auto prefix) { return startsWith(driverCall, prefix); });
}

// Code that loads while sampling is off is never sampled afterwards, and loading while counts are on can deadlock.
void DeepAnalysis::prepareForLoad() { change(Pass::kNone); }

// Synchronising would break a capture, in whichever thread.
void DeepAnalysis::onCapture(std::string_view name, const CUpti_CallbackData& call) {
  const std::lock_guard lock(mutex_);
  const bool begins = startsWith(name, "cuStreamBeginCapture");
  if (call.callbackSite == CUPTI_API_ENTER) {
    if (begins) change(Pass::kNone), ++captures_;
  } else if (!begins || *static_cast<const CUresult*>(call.functionReturnValue) != CUDA_SUCCESS) {
    captures_ = std::max(0, captures_ - 1);
  }
}

void DeepAnalysis::onEnter(const QueuedWork& work, const CUpti_CallbackData& call, bool isInWindow, OpenCall& open) {
  const char* symbol = work.function ? call.symbolName : nullptr;
  if (captures_ > 0) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
    driver_.cuStreamIsCapturing(work.stream, &status);
    if (status != CU_STREAM_CAPTURE_STATUS_NONE) return;
  }
  const Kernel* kernel = symbol ? &kernelOf(symbol, work.function) : nullptr;
  const char* danger = work.kind == QueuedWork::kCooperativeKernel ? "cooperative" : kernel ? kernel->danger : "";
  if (danger) {
    if (kernel && kernel->isChosen) noteUnmeasured(symbol, danger);
    open.isWaiting = true;
    return change(Pass::kNone);
  }
  const bool isWanted = kernel->isChosen && isInWindow && isOurs(call.context);
  if (kernel->isChosen && isInWindow && !isWanted) noteUnmeasured(symbol, "other-context");
  const Schedule::Launch scheduled{hashOf(symbol), work.threads, work.function,
                                   mixHash(work.configuration, arguments_.signatureOf(work))};
  schedule_.times().onLaunch(scheduled.kind, call.correlationId);
  if (facility_ == Pass::kNone) {
    if (!isWanted || !schedule_.wants(scheduled)) return;
    if (captures_ > 0 || ordinaryCallsOpen_ > 0 || !waiting_.hasEnded())
      return noteUnmeasured(symbol, "beside-waiting");
  }

  const Schedule::Step step = schedule_.next(scheduled, isWanted);
  if (step.facility != Pass::kNone) schedule_.times().ignore(call.correlationId);
  if (probes_) return beginProbes(work, call, open);
  change(step.facility);
  if (facility_ == Pass::kNone) return;
  const MeasuredLaunch launch{call.correlationId, kernel->usesMatrixUnits};
  if (step.isMeasured) {
    synchronize();
    if (!attempt(facility_, [&] { facilities_[facility_]->begin(launch); })) return change(Pass::kNone);
    open.measured = launch;
    if (facility_ == Pass::kHardwareCounters) activity_.setSerialisedTracing(false);
  } else {
    facilities_[facility_]->passOver();
  }
  spool_.write(record::SerialisedLaunch{call.correlationId, step.isMeasured ? facility_ : Pass::kNone});
}

void DeepAnalysis::onExit(const QueuedWork& work, const CUpti_CallbackData& call, const OpenCall& open) {
  if (open.isWaiting) waiting_.onQueued(call.context, work.stream);
  if (!open.measured) return;
  if (probes_) return endProbes(work, call);
  synchronize();
  const bool hasEnded = attempt(facility_, [&] { facilities_[facility_]->end(*open.measured); });
  if (facility_ == Pass::kHardwareCounters) {
    activity_.setSerialisedTracing(true);
    writeReplayed(work, call);
  }
  if (!hasEnded) change(Pass::kNone);
  noteStint();
}

// CUPTI never completes its record of a replayed launch. That record holds its buffer back, and points into what the
// replay has freed, which crashes CUPTI's thread once a copy reuses that memory. So the launch is not traced.
void DeepAnalysis::writeReplayed(const QueuedWork& work, const CUpti_CallbackData& call) {
  if (*static_cast<const CUresult*>(call.functionReturnValue) != CUDA_SUCCESS) return;
  const auto attribute = [&, function = loadedFunction(work.function)](CUfunction_attribute which) {
    int value = 0;
    return driver_.cuFuncGetAttribute(&value, which, function) == CUDA_SUCCESS ? static_cast<uint32_t>(value)
                                                                               : record::kNone;
  };
  record::Kernel kernel{};
  kernel.work.device = device_;
  kernel.work.correlation = call.correlationId;
  cupti_.cuptiGetContextId(call.context, &kernel.work.context);
  cupti_.cuptiGetStreamIdEx(call.context, work.stream, work.stream == CU_STREAM_PER_THREAD, &kernel.work.stream);
  kernel.name = spool_.intern(call.symbolName);
  std::copy_n(work.sizes, 3, kernel.grid);
  std::copy_n(work.sizes + 3, 3, kernel.block);
  kernel.registers = std::max(kFewestTracedRegisters, attribute(CU_FUNC_ATTRIBUTE_NUM_REGS));
  kernel.staticSharedBytes = attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  kernel.dynamicSharedBytes = work.sharedBytes;
  modules_.onLaunched(call.symbolName);
  spool_.write(kernel);
}

// The handle is a library's kernel or a module's function.
CUfunction DeepAnalysis::loadedFunction(CUfunction handle) const {
  CUfunction loaded;
  return driver_.cuKernelGetFunction(&loaded, reinterpret_cast<CUkernel>(handle)) == CUDA_SUCCESS ? loaded : handle;
}

// Probes need no facility, so they disturb no launch but their own.
void DeepAnalysis::beginProbes(const QueuedWork& work, const CUpti_CallbackData& call, OpenCall& open) {
  synchronize();
  stintStartNs_ = nowNs();
  try {
    probes_->begin(work, call, device_);
    open.measured = {call.correlationId, false};
  } catch (const NotProbed& refusal) {
    giveUpProbes(call.symbolName, refusal);
    noteStint();
  }
}

void DeepAnalysis::endProbes(const QueuedWork& work, const CUpti_CallbackData& call) {
  try {
    probes_->checkLaunch(work, call);
    synchronize();
    probes_->end(call);
  } catch (const NotProbed& refusal) {
    giveUpProbes(probes_->symbol().c_str(), refusal);
  }
  noteStint();
}

void DeepAnalysis::giveUpProbes(const char* symbol, const NotProbed& refusal) {
  kernels_[hashOf(symbol)].isChosen = false;
  spool_.write(Fact("unmeasured").with("symbol", symbol).with("reason", refusal.reason));
}

const DeepAnalysis::Kernel& DeepAnalysis::kernelOf(const char* symbol, CUfunction function) {
  const size_t name = hashOf(symbol);
  if (const auto known = kernels_.find(name); known != kernels_.end()) return known->second;
  // Code loads lazily, within its first launch.
  if (!traits_.of(symbol)) {
    prepareForLoad();
    int registers = 0;
    driver_.cuFuncGetAttribute(&registers, CU_FUNC_ATTRIBUTE_NUM_REGS, loadedFunction(function));
  }
  const auto found = traits_.of(symbol);
  const KernelTraits::Traits traits = found.value_or(KernelTraits::Traits{});
  const std::string_view text = symbol;
  const bool isCollective = text.find("nccl") != text.npos || text.find("nvshmem") != text.npos;
  const char* danger = isCollective                 ? "collective"
                       : !isOn(feature::kWaitCheck) ? nullptr
                       : !found                     ? "unread"
                       : traits.mayWait             ? "polls"
                                                    : nullptr;
  return kernels_[name] = {traits.isInChosenFile || traits_.isChosenName(symbol), traits.usesMatrixUnits, danger};
}

bool DeepAnalysis::isOurs(CUcontext context) {
  if (!context_ && cupti_.cuptiGetDeviceId(context, &device_) == CUPTI_SUCCESS && isChosenDevice(device_))
    context_ = context;
  return context == context_;
}

void DeepAnalysis::noteUnmeasured(const char* symbol, const char* reason) {
  if (noted_.emplace(hashOf(symbol), reason).second)
    spool_.write(Fact("unmeasured").with("symbol", symbol).with("reason", reason));
}

void DeepAnalysis::synchronize() {
  CUcontext popped;
  driver_.contextPush(context_);
  driver_.contextSynchronize();
  driver_.contextPop(&popped);
}

void DeepAnalysis::change(Pass facility) {
  if (facility == facility_) return;
  synchronize();
  if (facility_ == Pass::kNone) {
    stintStartNs_ = nowNs();
    setOrdinary_(context_, false);
  } else {
    facilities_[facility_]->disable();
  }
  const auto enable = [&] {
    std::unique_ptr<Facility>& made = facilities_[facility];
    const FacilitySetting setting{cupti_, spool_, modules_, context_, device_};
    if (!made) made = facility == Pass::kSassMetrics ? makeInstructionCounts(setting) : makeHardwareCounters(setting);
    if (!made) throw CallFailed{"headers", CUPTI_ERROR_NOT_SUPPORTED};
    made->enable();
  };
  facility_ = facility != Pass::kNone && attempt(facility, enable) ? facility : Pass::kNone;
  if (facility_ == Pass::kNone) {
    if (facility != Pass::kNone && facilities_[facility]) facilities_[facility]->disable();
    setOrdinary_(context_, true);
  }
  noteStint();
  schedule_.onFacilityChanged(facility_);
}

// In pieces, so that a crash loses little of it.
void DeepAnalysis::noteStint() {
  const uint64_t startNs = std::exchange(stintStartNs_, nowNs());
  spool_.write(Fact("disturbance").with("durationNs", stintStartNs_ - startNs));
}

void DeepAnalysis::onContextEnding(CUcontext context) {
  const std::unique_lock lock(mutex_, std::chrono::system_clock::now() + std::chrono::seconds(1));
  if (!lock) return;
  waiting_.forget(context);
  if (context != context_) return;
  if (facility_ != Pass::kNone) {
    facilities_[facility_]->disable();
    setOrdinary_(nullptr, true);
    noteStint();
    schedule_.onFacilityChanged(facility_ = Pass::kNone);
  }
  for (auto& facility : facilities_) facility.reset();
  if (probes_) probes_->onContextEnding();
  context_ = nullptr;
}

void DeepAnalysis::finish() {
  if (const auto lock = lockIfQuiet(); lock && facility_ != Pass::kNone) noteStint();
}

}  // namespace hotwarp::cuda
