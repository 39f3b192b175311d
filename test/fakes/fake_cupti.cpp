// Stands in for libcupti. FAKE_FAIL="function=code" makes one of its functions fail.
// FAKE_HANDOVER_MS is how long it takes to hand samples over, and FAKE_SET_UP_MS how long the first launch or load
// of code takes after sampling is enabled. FAKE_SAMPLER lists the sampler's quirks: a setting ("buffer" or "period")
// that it "refuses", "ignores", "fails-with" or is "silent-with", as in "refuses-period"; or "silent" or "full".
#include <cupti_activity.h>
#include <cupti_pcsampling.h>
#include <cupti_version.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "fake_cuda.h"

namespace {

const char* const kRuntimeCalls[] = {nullptr,
                                     "cudaLaunchKernel_v7000",
                                     "cudaDeviceSynchronize_v3020",
                                     "cudaMalloc_v3020",
                                     "cudaGetDevice_v3020",
                                     "cudaProfilerStart_v4000",
                                     "cudaProfilerStop_v4000",
                                     "cudaMallocManaged_v6000",
                                     "cudaEventRecord_v3020",
                                     "cudaEventSynchronize_v3020",
                                     "cudaStreamWaitEvent_v3020",
                                     "cudaStreamSynchronize_ptsz_v7000"};
const char* const kDriverCalls[] = {nullptr,
                                    "cuLaunchKernel",
                                    "cuCtxGetCurrent",
                                    "cuLaunchKernelEx",
                                    "cuLibraryLoadData",
                                    "cuLibraryGetKernel",
                                    "cuModuleLoad",
                                    "cuModuleLoadDataEx",
                                    "cuModuleGetFunction",
                                    "cuStreamBeginCapture_v2",
                                    "cuDevicePrimaryCtxRetain",
                                    "cuStreamEndCapture",
                                    "cuMemAlloc_v2",
                                    "cuGraphLaunch"};
const char* const kStalls[] = {"smsp__pcsamp_sample_count", "smsp__pcsamp_warps_issue_stalled_long_scoreboard",
                               "smsp__pcsamp_warps_issue_stalled_long_scoreboard_not_issued"};
const CUcontext kContext = reinterpret_cast<CUcontext>(16);
// Every fake activity record takes this much of a buffer.
constexpr size_t kRecordBytes = 256;

struct Sample {
  char* function;
  unsigned pc, count;
};

struct State {
  std::recursive_mutex mutex;
  std::atomic<CUpti_CallbackFunc> callback;
  std::atomic<void*> subscriber;
  std::atomic<bool> enabledCalls[8][64];
  std::atomic<int> threadsInCalls;
  std::atomic<bool> hasHung, isCapturing;
  bool isDamaged;
  // The driver's own copy of the latest module.
  std::string cubin;
  std::set<int> enabledKinds;
  CUpti_TimestampCallbackFunc now;
  CUpti_BuffersCallbackRequestFunc request;
  CUpti_BuffersCallbackCompleteFunc complete;
  uint8_t* buffer;
  size_t capacity, used, dropped, flushes, handovers;
  bool heldBack, sampling, isSamplerSetUp, overflowed, isShutDown;
  bool hasPeriod, hasBufferSize;
  size_t samplerStarts, unsampledNs;
  std::map<CUcontext, uint32_t> periods;
  int hardware = -1;
  uint64_t moduleCrc;
  std::vector<Sample> samples;
  std::set<std::string> names;
  std::atomic<uint32_t> correlation;
};
State& state = *new State{};

// PyTorch's CPU operators launch fake kernels in a forked worker too. At the fork another thread may have held the
// lock, and been handing the buffer over.
const int forkHandler [[maybe_unused]] = pthread_atfork(nullptr, nullptr, [] {
  new (&state.mutex) std::recursive_mutex;
  state.buffer = nullptr;
});

CUptiResult outcome(const std::string& function) {
  const std::string wanted = getenv("FAKE_FAIL") ? getenv("FAKE_FAIL") : "";
  return wanted.rfind(function + "=", 0) == 0 ? CUptiResult(atoi(&wanted[function.size() + 1])) : CUPTI_SUCCESS;
}

bool hasQuirk(const std::string& quirk) {
  const std::string quirks = getenv("FAKE_SAMPLER") ? getenv("FAKE_SAMPLER") : "";
  return (" " + quirks + " ").find(" " + quirk + " ") != std::string::npos;
}

bool isSilent() { return hasQuirk("silent") || (state.hasPeriod && hasQuirk("silent-with-period")); }
bool seemsFull() {
  return state.overflowed || hasQuirk("full") || (state.hasBufferSize && hasQuirk("fails-with-buffer"));
}

// CUPTI 13 dropped Volta, and Blackwell came with 12.8.
bool supports(int major) { return CUPTI_API_VERSION >= 130000 ? major > 7 : major < 10 || CUPTI_API_VERSION >= 26; }
bool supportsGpu() { return !getenv("FAKE_MAJOR") || supports(atoi(getenv("FAKE_MAJOR"))); }

uint64_t crcOf(const void* cubin, size_t size) {
  return std::hash<std::string_view>{}({static_cast<const char*>(cubin), size});
}

void deliver() {
  if (state.buffer) state.complete(nullptr, 0, state.buffer, state.capacity, state.used);
  state.buffer = nullptr;
  state.heldBack = false;
}

template <typename Record>
void append(const Record& record) {
  static_assert(sizeof record <= kRecordBytes);
  const std::lock_guard lock(state.mutex);
  if (!state.enabledKinds.count(record.kind)) return;
  if (state.buffer && state.used + kRecordBytes > state.capacity) deliver();
  if (!state.buffer) {
    size_t unlimited;
    state.request(&state.buffer, &state.capacity, &unlimited);
    state.used = 0;
  }
  // CUPTI drops a record for which it gets no buffer, as in a forked child.
  if (!state.buffer) return;
  memcpy(state.buffer + state.used, &record, sizeof record);
  state.used += kRecordBytes;
}

void callBack(CUpti_CallbackDomain domain, unsigned id, const void* data) {
  const CUpti_CallbackFunc callback = state.enabledCalls[domain][id] ? state.callback.load() : nullptr;
  if (callback) callback(state.subscriber, domain, id, data);
}

// The real one would wait for ever, or break the program's capture.
void waitForGpu() {
  if (state.hasHung || state.isCapturing) abort();
}

void notify(CUpti_CallbackDomain domain, unsigned id, CUpti_ApiCallbackSite site, uint32_t correlation, int error,
            const void* parameters = nullptr, const char* symbol = nullptr) {
  CUpti_CallbackData data{site, "", parameters, &error, symbol, kContext, 1, nullptr, correlation};
  callBack(domain, id, &data);
}

void notifyResource(unsigned id, void* descriptor, CUcontext context = kContext) {
  CUpti_ResourceData data{context, {}, descriptor};
  callBack(CUPTI_CB_DOMAIN_RESOURCE, id, &data);
}

char* kept(const char* name) {
  const std::lock_guard lock(state.mutex);
  return const_cast<char*>(state.names.insert(name).first->c_str());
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

void setSamplerUp() {
  const char* milliseconds = getenv("FAKE_SET_UP_MS");
  if (!milliseconds || !state.sampling || std::exchange(state.isSamplerSetUp, true)) return;
  usleep(1000 * atoi(milliseconds));
  if (getenv("FAKE_MACHINE") && !takeHardware()) shutDown();
}

// One with no duration has not finished.
CUpti_ActivityKernel9 kernelRecord(const char* name, uint32_t correlation, size_t durationNs) {
  setSamplerUp();
  CUpti_ActivityKernel9 kernel{};
  kernel.kind = state.enabledKinds.count(CUPTI_ACTIVITY_KIND_KERNEL) ? CUPTI_ACTIVITY_KIND_KERNEL
                                                                     : CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
  kernel.start = !durationNs ? 0 : state.now ? state.now() : 1;
  kernel.end = kernel.start + durationNs;
  kernel.gridX = kernel.gridY = kernel.gridZ = kernel.blockY = kernel.blockZ = 1;
  kernel.blockX = kernel.registersPerThread = 32;
  kernel.contextId = 1;
  kernel.streamId = 7;
  kernel.correlationId = correlation;
  kernel.name = kept(name);
  const std::lock_guard lock(state.mutex);
  if (state.sampling) state.unsampledNs += durationNs;
  return kernel;
}

}  // namespace

void fakeCreateContext() {
  if (const CUpti_CallbackFunc callback = state.callback)
    callback(state.subscriber, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CU_INIT_FINISHED, nullptr);
  notifyResource(CUPTI_CBID_RESOURCE_CONTEXT_CREATED, nullptr);
}

void fakeCreateContextOn(unsigned device) {
  notifyResource(CUPTI_CBID_RESOURCE_CONTEXT_CREATED, nullptr, reinterpret_cast<CUcontext>(uintptr_t{device} << 8));
}

void fakeEndOtherContext() {
  notifyResource(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, nullptr, reinterpret_cast<CUcontext>(32));
}

void fakeDropRecords(size_t count) {
  const std::lock_guard lock(state.mutex);
  state.dropped += count;
}
void fakeOverflowSamples() {
  const std::lock_guard lock(state.mutex);
  state.overflowed = true;
}

void fakePrintCosts() {
  const std::lock_guard lock(state.mutex);
  double samplesPerCycle = 0;
  for (const auto& [context, periodLog2] : state.periods) samplesPerCycle += 1.0 / (1u << periodLog2);
  printf(R"({"flushes":%zu,"handovers":%zu,"samplerStarts":%zu,"samplesPerCycle":%g})", state.flushes, state.handovers,
         state.samplerStarts, samplesPerCycle);
  fflush(stdout);
}

void fakePrintState() {
  const std::lock_guard lock(state.mutex);
  const bool isTracing = state.enabledKinds.count(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) || state.sampling;
  printf("CUPTI is %s\n", !state.callback ? "off" : isTracing ? "tracing" : "subscribed");
  fflush(stdout);
}

void fakeHasHung(bool* hasHung) { *hasHung = state.hasHung; }

void fakeSetCapturing(bool isCapturing) { state.isCapturing = isCapturing; }

void fakeLoadModule(const char* cubin, size_t size) {
  CUpti_ModuleResourceData module{1, size, cubin};
  {
    const std::lock_guard lock(state.mutex);
    state.moduleCrc = crcOf(cubin, size);
    state.cubin.assign(cubin, size);
  }
  setSamplerUp();
  notifyResource(CUPTI_CBID_RESOURCE_MODULE_LOADED, &module);
}

void fakeLaunch(const char* name, int error, bool finishes) {
  const uint32_t correlation = ++state.correlation;
  ++state.threadsInCalls;
  notify(CUPTI_CB_DOMAIN_RUNTIME_API, 1, CUPTI_API_ENTER, correlation, 0);
  notify(CUPTI_CB_DOMAIN_DRIVER_API, 1, CUPTI_API_ENTER, correlation, 0);
  CUpti_ModuleResourceData module{1, state.cubin.size(), state.cubin.data()};
  if (module.cubinSize > 0) notifyResource(CUPTI_CBID_RESOURCE_MODULE_PROFILED, &module);
  if (!finishes) state.hasHung = true;
  if (const std::lock_guard lock(state.mutex); error == 0 && state.now) {
    append(kernelRecord(name, correlation, finishes ? 2000 : 0));
    state.heldBack |= !finishes;
  }
  notify(CUPTI_CB_DOMAIN_DRIVER_API, 1, CUPTI_API_EXIT, correlation, error);
  notify(CUPTI_CB_DOMAIN_RUNTIME_API, 1, CUPTI_API_EXIT, correlation, error, nullptr, kept(name));
  --state.threadsInCalls;
}

// CUPTI does not show the module of a graph's kernel.
void fakeLaunchGraph(const char* name) {
  const uint32_t correlation = ++state.correlation;
  const unsigned id = std::size(kDriverCalls) - 1;
  notify(CUPTI_CB_DOMAIN_DRIVER_API, id, CUPTI_API_ENTER, correlation, 0);
  if (const std::lock_guard lock(state.mutex); state.now) {
    CUpti_ActivityKernel9 kernel = kernelRecord(name, correlation, 2000);
    kernel.graphId = kernel.graphNodeId = 1;
    append(kernel);
  }
  notify(CUPTI_CB_DOMAIN_DRIVER_API, id, CUPTI_API_EXIT, correlation, 0);
}

// Calls from within a callback get none of their own.
void fakeDriverCallback(const char* function, bool isEntry, void* parameters, const char* symbol, void* result) {
  thread_local bool isInside = false;
  const unsigned id = std::find(kDriverCalls + 1, std::end(kDriverCalls), std::string(function)) - kDriverCalls;
  if (isInside || !state.enabledCalls[CUPTI_CB_DOMAIN_DRIVER_API][id]) return;
  CUpti_CallbackData data{isEntry ? CUPTI_API_ENTER : CUPTI_API_EXIT,
                          function,
                          parameters,
                          result,
                          symbol,
                          kContext,
                          1,
                          nullptr,
                          state.correlation += isEntry};
  isInside = true;
  callBack(CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
  isInside = false;
}

void fakeKernelRan(const char* name, const unsigned* sizes, int registers, size_t durationNs) {
  CUpti_ActivityKernel9 kernel = kernelRecord(name, state.correlation, durationNs);
  kernel.gridX = sizes[0], kernel.blockX = sizes[1], kernel.blockY = sizes[2], kernel.registersPerThread = registers;
  append(kernel);
}

void fakeCopyRan(unsigned stream) {
  CUpti_ActivityMemcpy5 copy{};
  copy.kind = CUPTI_ACTIVITY_KIND_MEMCPY, copy.copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_DTOH, copy.streamId = stream;
  copy.start = state.now(), copy.end = copy.start + 10;
  append(copy);
}

CUptiResult cuptiGetStreamIdEx(CUcontext, CUstream stream, uint8_t isPerThread, uint32_t* id) {
  return *id = stream ? *reinterpret_cast<unsigned*>(stream) : isPerThread ? 13 : 7, CUPTI_SUCCESS;
}

CUptiResult cuptiGetContextId(CUcontext, uint32_t* id) { return *id = 1, CUPTI_SUCCESS; }

void fakeCall(const char* function, int error, const void* parameters) {
  const uint32_t correlation = ++state.correlation;
  for (unsigned id = 1; id < std::size(kRuntimeCalls); ++id) {
    if (std::string(kRuntimeCalls[id]).rfind(std::string(function) + "_", 0) != 0) continue;
    notify(CUPTI_CB_DOMAIN_RUNTIME_API, id, CUPTI_API_ENTER, correlation, 0, parameters);
    notify(CUPTI_CB_DOMAIN_RUNTIME_API, id, CUPTI_API_EXIT, correlation, error, parameters);
  }
}

void fakeOtherActivity() {
  const uint64_t now = state.now();
  CUpti_ActivityMemcpyPtoP4 peer{};
  peer.kind = CUPTI_ACTIVITY_KIND_MEMCPY2, peer.copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_PTOP;
  peer.start = now, peer.end = now + 10, peer.bytes = 512, peer.dstDeviceId = 1;
  append(peer);
  CUpti_ActivityUnifiedMemoryCounter2 moved{};
  moved.kind = CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER;
  moved.counterKind = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD;
  moved.start = now, moved.end = now + 10, moved.value = 4096;
  append(moved);
  CUpti_ActivityMemory3 memory{};
  memory.kind = CUPTI_ACTIVITY_KIND_MEMORY2, memory.memoryKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
  memory.timestamp = now, memory.address = 256, memory.bytes = 1000;
  append(memory);
}

CUptiResult cuptiActivityConfigureUnifiedMemoryCounter(CUpti_ActivityUnifiedMemoryCounterConfig*, uint32_t) {
  return outcome(__func__);
}

void fakeSample(const char* function, unsigned pc, unsigned samples) {
  const std::lock_guard lock(state.mutex);
  if (state.sampling && !seemsFull() && !isSilent()) state.samples.push_back({kept(function), pc, samples});
}

CUptiResult cuptiGetVersion(uint32_t* version) { return *version = CUPTI_API_VERSION, CUPTI_SUCCESS; }
CUptiResult cuptiGetResultString(CUptiResult, const char** name) { return *name = "CUPTI_ERROR_FAKE", CUPTI_SUCCESS; }
CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t* device) {
  return *device = uintptr_t(context) >> 8, CUPTI_SUCCESS;
}
CUptiResult cuptiComputeCapabilitySupported(int major, int, int* isSupported) {
  return *isSupported = supports(major), CUPTI_SUCCESS;
}
CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle) { return state.callback = nullptr, CUPTI_SUCCESS; }
CUptiResult cuptiGetCubinCrc(CUpti_GetCubinCrcParams* p) {
  return p->cubinCrc = crcOf(p->cubin, p->cubinSize), CUPTI_SUCCESS;
}
CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc now) {
  const std::lock_guard lock(state.mutex);
  return state.now = now, CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle*, CUpti_CallbackFunc callback, void* subscriber) {
  if (outcome(__func__)) return outcome(__func__);
  if (state.callback) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  waitForGpu();
  const std::lock_guard lock(state.mutex);
  if (state.isDamaged) abort();
  state.subscriber = subscriber;
  state.callback = callback;
  return CUPTI_SUCCESS;
}

// As in the real one, the next subscription crashes if another thread is in a call now.
CUptiResult cuptiFinalize() {
  const std::lock_guard lock(state.mutex);
  state.isDamaged = state.threadsInCalls > 1;
  state.callback = nullptr;
  for (auto& domain : state.enabledCalls) std::fill(std::begin(domain), std::end(domain), false);
  state.enabledKinds.clear();
  state.now = nullptr;
  state.correlation = 0;
  return CUPTI_SUCCESS;
}

#if CUPTI_API_VERSION >= 130000
CUptiResult cuptiSubscribe_v2(CUpti_SubscriberHandle*, CUpti_CallbackFunc, void*, CUpti_SubscriberParams*) {
  return state.callback ? CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED : CUPTI_SUCCESS;
}
#endif

CUptiResult cuptiEnableCallback(uint32_t isOn, CUpti_SubscriberHandle, CUpti_CallbackDomain domain,
                                CUpti_CallbackId id) {
  // The real one can lose track of a thread that is within the call.
  if (!isOn && (domain == CUPTI_CB_DOMAIN_RUNTIME_API || domain == CUPTI_CB_DOMAIN_DRIVER_API)) abort();
  return state.enabledCalls[domain][id] = isOn, CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char** name) {
  const bool isRuntime = domain == CUPTI_CB_DOMAIN_RUNTIME_API;
  if (id >= (isRuntime ? std::size(kRuntimeCalls) : std::size(kDriverCalls))) return CUPTI_ERROR_INVALID_PARAMETER;
  return *name = (isRuntime ? kRuntimeCalls : kDriverCalls)[id], CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  const std::lock_guard lock(state.mutex);
  if (!outcome(__func__) && supportsGpu()) state.enabledKinds.insert(kind);
  return outcome(__func__);
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  const std::lock_guard lock(state.mutex);
  state.enabledKinds.erase(kind);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  const std::lock_guard lock(state.mutex);
  state.request = request;
  state.complete = complete;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t validBytes, CUpti_Activity** record) {
  uint8_t* next = *record ? reinterpret_cast<uint8_t*>(*record) + kRecordBytes : buffer;
  if (next >= buffer + validBytes) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  return *record = reinterpret_cast<CUpti_Activity*>(next), CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, uint32_t, size_t* dropped) {
  const std::lock_guard lock(state.mutex);
  *dropped = state.dropped;
  return state.dropped = 0, CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flags) {
  const std::lock_guard lock(state.mutex);
  ++state.flushes;
  // The records are late for two flushes in three.
  if (getenv("FAKE_LATE_RECORDS") && state.flushes % 3 != 0) return CUPTI_SUCCESS;
  if (!state.heldBack || flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED) deliver();
  return CUPTI_SUCCESS;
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
