// The callbacks and records that the fake program's calls and GPU work bring.
#include <algorithm>
#include <chrono>
#include <iostream>
#include <thread>
#include <utility>

#include "state.h"

using namespace fake;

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

void notify(CUpti_CallbackDomain domain, unsigned id, CUpti_ApiCallbackSite site, uint32_t correlation, int error,
            const void* parameters = nullptr, const char* symbol = nullptr) {
  CUpti_CallbackData data{site, "", parameters, &error, symbol, kContext, 1, nullptr, correlation};
  callBack(domain, id, &data);
}

void notifyResource(unsigned id, void* descriptor, CUcontext context = kContext) {
  CUpti_ResourceData data{context, {}, descriptor};
  callBack(CUPTI_CB_DOMAIN_RESOURCE, id, &data);
}

// The real one can skip the exits of a call. The thread then keeps that call's id.
thread_local bool skipsNextExits = false;
thread_local uint32_t stuckId = 0;

thread_local int nextStallMs = 0;

uint32_t nextCorrelation() { return stuckId ? stuckId : ++state.correlation; }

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
  if (!state.enabledKinds.empty() && !std::exchange(state.hasMetCode, true))
    state.isCodeLost =
        !state.enabledKinds.count(kernel.kind) || !state.enabledKinds.count(CUPTI_ACTIVITY_KIND_FUNCTION);
  return kernel;
}

}  // namespace

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char** name) {
  const bool isRuntime = domain == CUPTI_CB_DOMAIN_RUNTIME_API;
  if (id >= (isRuntime ? std::size(kRuntimeCalls) : std::size(kDriverCalls))) return CUPTI_ERROR_INVALID_PARAMETER;
  return *name = (isRuntime ? kRuntimeCalls : kDriverCalls)[id], CUPTI_SUCCESS;
}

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

void fakeLoseThread() { skipsNextExits = true; }
void fakeTellTwice() { state.tellsTwice = true; }
void fakeStallLaunch(int milliseconds) { nextStallMs = milliseconds; }

void fakeLaunch(const char* name, int error, bool finishes) {
  const uint32_t correlation = nextCorrelation();
  ++state.threadsInCalls;
  notify(CUPTI_CB_DOMAIN_RUNTIME_API, 1, CUPTI_API_ENTER, correlation, 0);
  const auto entered = std::chrono::steady_clock::now();
  notify(CUPTI_CB_DOMAIN_DRIVER_API, 1, CUPTI_API_ENTER, correlation, 0);
  ++state.launches;
  state.slowLaunches += std::chrono::steady_clock::now() - entered > std::chrono::microseconds(400);
  CUpti_ModuleResourceData module{1, state.cubin.size(), state.cubin.data()};
  if (module.cubinSize > 0) notifyResource(CUPTI_CBID_RESOURCE_MODULE_PROFILED, &module);
  if (!finishes) state.hasHung = true;
  if (const std::lock_guard lock(state.mutex); error == 0 && state.now) {
    append(kernelRecord(name, correlation, finishes ? 2000 : 0));
    state.heldBack |= !finishes;
  }
  if (const int stallMs = std::exchange(nextStallMs, 0)) {
    std::cout << "stalled" << std::endl;
    std::this_thread::sleep_for(std::chrono::milliseconds(stallMs));
  }
  if (std::exchange(skipsNextExits, false)) {
    stuckId = correlation;
  } else {
    notify(CUPTI_CB_DOMAIN_DRIVER_API, 1, CUPTI_API_EXIT, correlation, error);
    notify(CUPTI_CB_DOMAIN_RUNTIME_API, 1, CUPTI_API_EXIT, correlation, error, nullptr, kept(name));
  }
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

void fakeCall(const char* function, int error, const void* parameters) {
  const uint32_t correlation = nextCorrelation();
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
