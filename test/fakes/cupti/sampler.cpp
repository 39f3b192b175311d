// The fake CUPTI's PC sampler. FAKE_HANDOVER_MS is how long it takes to hand samples over, and FAKE_SET_UP_MS how long
// the first launch or load of code takes after sampling is enabled. FAKE_SAMPLER lists its quirks: a setting ("buffer"
// or "period") that it "refuses", "ignores", "fails-with" or is "silent-with", as in "refuses-period"; or "silent" or
// "full".
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <utility>

#include "state.h"

using namespace fake;

namespace {

const char* const kStalls[] = {"smsp__pcsamp_sample_count", "smsp__pcsamp_warps_issue_stalled_long_scoreboard",
                               "smsp__pcsamp_warps_issue_stalled_long_scoreboard_not_issued"};

bool hasQuirk(const std::string& quirk) {
  const std::string quirks = getenv("FAKE_SAMPLER") ? getenv("FAKE_SAMPLER") : "";
  return (" " + quirks + " ").find(" " + quirk + " ") != std::string::npos;
}

bool isSilent() { return hasQuirk("silent") || (state.hasPeriod && hasQuirk("silent-with-period")); }

bool seemsFull() {
  return state.overflowed || hasQuirk("full") || (state.hasBufferSize && hasQuirk("fails-with-buffer"));
}

// One process of a FAKE_MACHINE at a time gets the sampling hardware.
bool takeHardware() {
  sockaddr_un name{AF_UNIX, {}};
  snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "fake-sampler-%s", getenv("FAKE_MACHINE"));
  state.hardware = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  return bind(state.hardware, reinterpret_cast<sockaddr*>(&name), sizeof name) == 0;
}

// With FAKE_SILENT the subscriber is not told.
void shutDown() {
#if CUPTI_API_VERSION >= 20
  CUpti_StateData data{};
  data.notification = {CUPTI_ERROR_HARDWARE_BUSY, nullptr};
  if (!getenv("FAKE_SILENT")) callBack(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, &data);
#endif
  const std::lock_guard lock(state.mutex);
  state.callback = nullptr;
  state.enabledKinds.clear();
  state.isShutDown = true;
  size_t unlimited;
  uint8_t* neverReturned;
  state.request(&neverReturned, &unlimited, &unlimited);
}

}  // namespace

namespace fake {

void setSamplerUp() {
  const char* milliseconds = getenv("FAKE_SET_UP_MS");
  if (!milliseconds || !state.sampling || std::exchange(state.isSamplerSetUp, true)) return;
  usleep(1000 * atoi(milliseconds));
  if (getenv("FAKE_MACHINE") && !takeHardware()) shutDown();
}

}  // namespace fake

void fakeSample(const char* function, unsigned pc, unsigned samples) {
  const std::lock_guard lock(state.mutex);
  if (state.sampling && !seemsFull() && !isSilent() && !state.isCodeLost)
    state.samples.push_back({kept(function), pc, samples});
}

void fakeOverflowSamples() {
  const std::lock_guard lock(state.mutex);
  state.overflowed = true;
}

CUptiResult cuptiPCSamplingEnable(CUpti_PCSamplingEnableParams*) {
  waitForGpu();
  const std::lock_guard lock(state.mutex);
  state.sampling = !outcome(__func__);
  state.hasPeriod = state.hasBufferSize = false;
  ++state.samplerStarts;
  return outcome(__func__);
}

CUptiResult cuptiPCSamplingDisable(CUpti_PCSamplingDisableParams*) {
  const std::lock_guard lock(state.mutex);
  if (state.isShutDown) abort();
  waitForGpu();
  if (state.hardware >= 0) close(std::exchange(state.hardware, -1));
  return state.sampling = state.isSamplerSetUp = state.overflowed = false, CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingSetConfigurationAttribute(CUpti_PCSamplingConfigurationInfoParams* p) {
  const std::lock_guard lock(state.mutex);
  for (size_t index = 0; index < p->numAttributes; ++index) {
    CUpti_PCSamplingConfigurationInfo& attribute = p->pPCSamplingConfigurationInfo[index];
    if (attribute.attributeType == CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_HARDWARE_BUFFER_SIZE) {
      if (hasQuirk("refuses-buffer")) return CUPTI_ERROR_INVALID_PARAMETER;
      state.hasBufferSize = true;
    }
    if (attribute.attributeType != CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_PERIOD) continue;
    if (hasQuirk("refuses-period")) return CUPTI_ERROR_NOT_SUPPORTED;
    state.hasPeriod = !hasQuirk("ignores-period");
    state.periods[p->ctx] = attribute.attributeData.samplingPeriodData.samplingPeriod;
    if (!state.hasPeriod) attribute.attributeStatus = CUPTI_ERROR_INVALID_OPERATION;
  }
  return outcome(__func__);
}

CUptiResult cuptiPCSamplingGetConfigurationAttribute(CUpti_PCSamplingConfigurationInfoParams* p) {
  return p->pPCSamplingConfigurationInfo->attributeData.samplingPeriodData.samplingPeriod = 11, CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingGetNumStallReasons(CUpti_PCSamplingGetNumStallReasonsParams* p) {
  return *p->numStallReasons = std::size(kStalls), outcome(__func__);
}

CUptiResult cuptiPCSamplingGetStallReasons(CUpti_PCSamplingGetStallReasonsParams* p) {
  for (unsigned index = 0; index < p->numStallReasons; ++index) {
    p->stallReasonIndex[index] = 10 + index;
    strcpy(p->stallReasons[index], kStalls[index]);
  }
  return CUPTI_SUCCESS;
}

// Two PCs a call, so that their stride matters and the collector must come back for the rest.
CUptiResult cuptiPCSamplingGetData(CUpti_PCSamplingGetDataParams* p) {
  const std::lock_guard lock(state.mutex);
  auto& data = *static_cast<CUpti_PCSamplingData*>(p->pcSamplingData);
  ++state.handovers;
  if (const char* ms = getenv("FAKE_HANDOVER_MS")) usleep(1000 * atoi(ms));
  data.remainingNumPcs = 0;
  if (outcome(__func__)) return outcome(__func__);
  if (seemsFull()) return CUPTI_ERROR_OUT_OF_MEMORY;
  // A working sampler never misses so much work, though a test may name no sample.
  if (state.unsampledNs >= 40'000'000 && !isSilent()) {
    data.totalSamples = data.nonUsrKernelsTotalSamples = 1;
    state.unsampledNs = 0;
  }
  for (data.totalNumPcs = 0; data.totalNumPcs < 2 && !state.samples.empty(); state.samples.pop_back()) {
    const Sample& sample = state.samples.back();
    CUpti_PCSamplingPCData& pc = data.pPcData[data.totalNumPcs++];
    if (pc.size != sizeof pc) abort();
    pc.cubinCrc = state.moduleCrc;
    pc.functionName = sample.function;
    pc.pcOffset = sample.pc;
    pc.stallReasonCount = std::size(kStalls);
    for (unsigned index = 0; index < std::size(kStalls); ++index) pc.stallReason[index] = {10 + index, sample.count};
    data.totalSamples += sample.count;
  }
  data.remainingNumPcs = state.samples.size();
  return CUPTI_SUCCESS;
}
