#include "backends/cuda/pc_sampler.h"

#include <algorithm>
#include <array>
#include <utility>

#include "backends/cuda/devices.h"
#include "backends/cuda/warm_up.h"
#include "core/control/settings.h"
#include "core/overhead_scope.h"
#include "core/system.h"

namespace hotwarp::cuda {
namespace {

// Each restart costs about 0.15 s, so a sampler that keeps failing is given up.
constexpr int kMostRecoveries = 8;
// Launches wait while CUPTI hands samples over: about 3 ms for a framework's many instructions, and little more after
// a longer rest, since it adds them up meanwhile.
constexpr uint64_t kPollIntervalPerBlockingTime = 100, kLongestPollIntervalNs = 500 * kMillisecond;
constexpr size_t kPcsPerDrain = 4096, kPcsLeftOver = 65536;

uint32_t idOf(CUptiResult (*getId)(CUcontext, uint32_t*), CUcontext context) {
  uint32_t id = 0;
  getId(context, &id);
  return id;
}

}  // namespace

PcSampler::PcSampler(const Cupti& cupti, const Driver& driver, Spool& spool, Modules& modules,
                     const LaunchFilter& filter, KernelTime& kernelTime, CUcontext context, SamplerCounts& counts)
    : cupti_(cupti),
      spool_(spool),
      modules_(modules),
      filter_(filter),
      kernelTime_(kernelTime),
      context_(context),
      contextId_(idOf(cupti.cuptiGetContextId, context)),
      device_(idOf(cupti.cuptiGetDeviceId, context)),
      counts_(counts),
      claim_(isOn(feature::kSamplingClaim) ? uuidOf(driver, device_) : ""),
      settings_(driver, device_),
      drained_(cupti.version),
      leftOver_(cupti.version),
      tally_(spool, device_) {}

// The driver may hold its own lock while it calls us, and the thread that holds ours may want that one.
std::unique_lock<std::timed_mutex> PcSampler::lockOrGiveUp() {
  return std::unique_lock(mutex_, std::chrono::system_clock::now() + std::chrono::seconds(1));
}

bool PcSampler::succeeded(const char* call, CUptiResult result) {
  if (result != CUPTI_SUCCESS)
    spool_.write(cupti_.failure("sampling", call, result).with("device", device_).with("isPartial", hasEverSampled_));
  return result == CUPTI_SUCCESS;
}

bool PcSampler::start() {
  if (!isChosenDevice(device_)) return false;
  const auto lock = lockOrGiveUp();
  if (!lock || isShutOut_) return false;
  if (claim_.takeIfFree()) return enableOrRelease();
  awaitClaim();
  return true;
}

void PcSampler::awaitClaim() {
  awaitsClaim_ = true;
  setSettled(false);
}

// Returns whether the sampler is enabled afterwards.
bool PcSampler::askForClaim() {
  if (!awaitsClaim_ || !claim_.take()) return enabled_;
  awaitsClaim_ = false;
  return enableOrRelease();
}

bool PcSampler::enableOrRelease() {
  if (enable()) return true;
  claim_.release();
  setSettled(true);
  return false;
}

void PcSampler::setSettled(bool isSettled) {
  if (isSettled_.exchange(isSettled) != isSettled) counts_.unsettled += isSettled ? -1 : 1;
}

void PcSampler::warmUp(const std::function<bool()>& launchKernel) {
  if (const auto lock = lockOrGiveUp(); lock && !claim_.isKept() && askForClaim()) isWarm_ = launchKernel();
}

void PcSampler::beforeLoad() {
  if (isSettled_) return;
  const auto lock = lockOrGiveUp();
  if (lock && awaitsClaim_ && !std::exchange(hasAskedAtLoad_, true) && askForClaim()) claim_.keep();
}

bool PcSampler::beforeLaunch() {
  if (isSettled_) return false;
  const auto lock = lockOrGiveUp();
  if (!lock) return false;
  if (askForClaim()) {
    claim_.keep();
    return !isWarm_;
  }
  if (!std::exchange(awaitsClaim_, false)) return false;
  isShutOut_ = true;
  setSettled(true);
  spool_.write(problem("sampling-taken").with("device", device_));
  return false;
}

void PcSampler::giveWayIfAsked() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || !claim_.isAskedFor()) return;
  if (enabled_) disable();
  claim_.release();
  awaitClaim();
}

bool PcSampler::enable() {
  CUpti_PCSamplingEnableParams params{CUpti_PCSamplingEnableParamsSize, nullptr, context_};
  if (!succeeded("cuptiPCSamplingEnable", cupti_.cuptiPCSamplingEnable(&params))) return false;
  enabled_ = listStallReasons() && configure();
  if (enabled_) {
    ++counts_.enabled;
    setSettled(false);
    kernelTime_.countFromNow(contextId_);
    flow_.onEnabled(settings_.periodLog2());
    spool_.write(Fact("sampling").with("device", device_).with("periodLog2", settings_.periodLog2()));
    if (settings_.hasLostFixedPeriod())
      spool_.write(problem("sampling-period").with("periodLog2", settings_.periodLog2()));
  } else {
    CUpti_PCSamplingDisableParams undo{CUpti_PCSamplingDisableParamsSize, nullptr, context_};
    cupti_.cuptiPCSamplingDisable(&undo);
  }
  return enabled_;
}

bool PcSampler::listStallReasons() {
  size_t count = 0;
  CUpti_PCSamplingGetNumStallReasonsParams size{CUpti_PCSamplingGetNumStallReasonsParamsSize, nullptr, context_,
                                                &count};
  const CUptiResult counted = cupti_.cuptiPCSamplingGetNumStallReasons(&size);
  if (!succeeded("cuptiPCSamplingGetNumStallReasons",
                 counted == CUPTI_SUCCESS && count == 0 ? CUPTI_ERROR_NOT_SUPPORTED : counted))
    return false;

  std::vector<std::array<char, CUPTI_STALL_REASON_STRING_SIZE>> storage(count);
  std::vector<char*> names;
  for (auto& name : storage) names.push_back(name.data());
  stallIndices_.resize(count);
  CUpti_PCSamplingGetStallReasonsParams list{
      CUpti_PCSamplingGetStallReasonsParamsSize, nullptr, context_, count, stallIndices_.data(), names.data()};
  if (!succeeded("cuptiPCSamplingGetStallReasons", cupti_.cuptiPCSamplingGetStallReasons(&list))) return false;
  for (size_t index = 0; index < count; ++index) stallNames_[stallIndices_[index]] = spool_.intern(names[index]);
  return true;
}

bool PcSampler::configure() {
  drained_.allocate(kPcsPerDrain, stallIndices_.size());
  leftOver_.allocate(kPcsLeftOver, stallIndices_.size());
  settings_.shareAmong(counts_.enabled + 1);
  return succeeded("cuptiPCSamplingSetConfigurationAttribute",
                   settings_.apply(cupti_, context_, stallIndices_, leftOver_.data));
}

void PcSampler::poll() {
  if (!isSettled_) giveWayIfAsked();
  // A chosen period may fill the hardware buffer sooner, and a window needs to know when each sample came.
  if (nowNs() >= nextPollNs_ || settings_.isPeriodFixed() || filter_.needsPromptSamples()) collect();
}

void PcSampler::collect() {
  const auto lock = lockOrGiveUp();
  if (!lock || !enabled_) return;
  drain();
  if (tally_.isDue()) tally_.write(settings_.periodLog2());
}

void PcSampler::save() {
  const auto lock = lockOrGiveUp();
  if (!lock || !enabled_) return;
  drain();
  tally_.write(settings_.periodLog2());
}

void PcSampler::abandon() {
  save();
  if (const auto lock = lockOrGiveUp(); lock && flow_.hasLongBeenStalled() && !overflowed_) tellOfStall();
}

void PcSampler::onDeviceIdle() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || !enabled_) return;
  const bool isTooFast = settings_.isTooFast(flow_.samples(), counts_.enabled);
  if (!isTooFast && !overflowed_ && !flow_.hasLongBeenStalled()) return;
  const OverheadScope overhead(spool_, OverheadScope::Kind::kSetUp);
  disable();
  const bool mayGoOn = isTooFast || ++recoveries_ <= kMostRecoveries;
  if (!mayGoOn || !adjustSettings(isTooFast)) return giveUp();
  hasGap_ |= flow_.isStalled() && !overflowed_;
  flow_ = {};
  overflowed_ = false;
  enableOrRelease();
}

// False if the sampler has never worked under these settings, and there are no others to try.
bool PcSampler::adjustSettings(bool isTooFast) {
  const bool hasNone = flow_.samples() == 0;
  if (overflowed_ && hasNone) settings_.dropBufferSize();
  if (overflowed_ || isTooFast) {
    settings_.slowDown();
    return true;
  }
  if (!hasNone || !flow_.isStalled()) return true;
  // A buffer's size is known to cause errors, and a period silence.
  if (flow_.lastResult() == CUPTI_SUCCESS) return settings_.dropPeriod() || settings_.dropBufferSize();
  return settings_.dropBufferSize() || settings_.dropPeriod();
}

void PcSampler::giveUp() {
  isShutOut_ = true;
  claim_.release();
  tellOfStall();
}

void PcSampler::tellOfStall() {
  if (std::exchange(hasToldOfStall_, true)) return;
  if (succeeded("cuptiPCSamplingGetData", flow_.lastResult()))
    spool_.write(problem("sampling-silent").with("device", device_).with("isPartial", hasEverSampled_));
}

void PcSampler::stop() {
  const auto lock = lockOrGiveUp();
  if (!lock) return;
  if (enabled_) disable();
  if (flow_.isStalled() && !overflowed_) tellOfStall();
  if (!claim_.isKept()) claim_.release();
  awaitsClaim_ = false;
  setSettled(true);
}

void PcSampler::disable() {
  drain();
  enabled_ = isWarm_ = false;
  --counts_.enabled;
  setSettled(true);
  CUpti_PCSamplingDisableParams params{CUpti_PCSamplingDisableParamsSize, nullptr, context_};
  cupti_.cuptiPCSamplingDisable(&params);
  take(leftOver_, flow_.lastResult());
  if (leftOver_.data.remainingNumPcs > 0) spool_.write(problem("sampling-overflow").with("device", device_));
  tally_.write(settings_.periodLog2());
}

void PcSampler::drain() {
  CUpti_PCSamplingData& data = drained_.data;
  uint64_t blockingNs = 0;
  CUptiResult result;
  do {
    data.totalSamples = data.droppedSamples = data.nonUsrKernelsTotalSamples = data.totalNumPcs = 0;
    data.hardwareBufferFull = 0;
    CUpti_PCSamplingGetDataParams params{CUpti_PCSamplingGetDataParamsSize, nullptr, context_, &data};
    const uint64_t startNs = nowNs();
    result = cupti_.cuptiPCSamplingGetData(&params);
    blockingNs += nowNs() - startNs;
    take(drained_, result);
  } while (result == CUPTI_SUCCESS && data.remainingNumPcs > 0);
  nextPollNs_ = nowNs() + std::min(blockingNs * kPollIntervalPerBlockingTime, kLongestPollIntervalNs);
}

void PcSampler::take(PcBuffer& buffer, CUptiResult result) {
  const CUpti_PCSamplingData& data = buffer.data;
  flow_.onRead(result, data.totalSamples, kernelTime_.totalNs(contextId_));
  hasEverSampled_ |= data.totalSamples > 0;
  if (data.totalSamples > 0 && std::exchange(hasGap_, false))
    spool_.write(problem("sampling-gap").with("device", device_));
  // At our own period the buffer lasts for many reads. If it seems full before the first sample, the sampler is broken.
  const bool seemsFull = data.hardwareBufferFull || result == CUPTI_ERROR_OUT_OF_MEMORY;
  if (seemsFull && (flow_.samples() > 0 || settings_.isPeriodFixed()) && !std::exchange(overflowed_, true))
    spool_.write(problem("sampling-overflow").with("device", device_));
  if (!filter_.wantsSamples()) return;
  tally_.addTotals(data.totalSamples, data.droppedSamples, data.nonUsrKernelsTotalSamples);

  const char* lastName = nullptr;
  record::TextId function = 0;
  for (size_t index = 0; index < data.totalNumPcs; ++index) {
    const CUpti_PCSamplingPCData& pc = buffer.pc(index);
    if (pc.functionName && pc.functionName == kWarmUpKernel) continue;
    modules_.onSampled(pc.cubinCrc);
    if (pc.functionName != lastName) function = spool_.intern(lastName = pc.functionName);
    for (size_t reason = 0; reason < pc.stallReasonCount; ++reason) {
      const CUpti_PCSamplingStallReason stall = pc.stallReason[reason];
      if (stall.samples == 0) continue;
      tally_.add(pc.cubinCrc, function, pc.pcOffset, stallNames_[stall.pcSamplingStallReasonIndex], stall.samples);
    }
  }
}

}  // namespace hotwarp::cuda
