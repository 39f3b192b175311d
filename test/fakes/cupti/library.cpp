// The fake CUPTI's state, its queries, and its subscriber.
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "state.h"

using namespace fake;

namespace fake {

State& state = *new State{};

namespace {

// PyTorch's CPU operators launch fake kernels in a forked worker too. At the fork another thread may have held the
// lock, and been handing the buffer over.
const int forkHandler [[maybe_unused]] = pthread_atfork(nullptr, nullptr, [] {
  new (&state.mutex) std::recursive_mutex;
  state.buffer = nullptr;
});

// CUPTI 13 dropped Volta, and Blackwell came with 12.8.
bool supports(int major) { return CUPTI_API_VERSION >= 130000 ? major > 7 : major < 10 || CUPTI_API_VERSION >= 26; }

// With FAKE_ENTRY_US, that much time passes between a call's beginning and the callback that tells of it.
void followCall(CUpti_CallbackDomain domain, unsigned id, CUpti_ApiCallbackSite site, bool isTold) {
  static const int entryUs = getenv("FAKE_ENTRY_US") ? atoi(getenv("FAKE_ENTRY_US")) : 0;
  thread_local bool isEntered[8][64];
  const bool isEntry = site == CUPTI_API_ENTER && isTold;
  state.callers[domain][id] += isEntry - std::exchange(isEntered[domain][id], isEntry);
  if (isEntry && entryUs > 0) usleep(entryUs);
}

}  // namespace

CUptiResult outcome(const std::string& function) {
  const std::string wanted = getenv("FAKE_FAIL") ? getenv("FAKE_FAIL") : "";
  return wanted.rfind(function + "=", 0) == 0 ? CUptiResult(atoi(&wanted[function.size() + 1])) : CUPTI_SUCCESS;
}

bool supportsGpu() { return !getenv("FAKE_MAJOR") || supports(atoi(getenv("FAKE_MAJOR"))); }

// The real one would wait for ever, or break the program's capture.
void waitForGpu() {
  if (state.hasHung || state.isCapturing) abort();
}

char* kept(const char* name) {
  const std::lock_guard lock(state.mutex);
  return const_cast<char*>(state.names.insert(name).first->c_str());
}

void callBack(CUpti_CallbackDomain domain, unsigned id, const void* data) {
  const CUpti_CallbackFunc callback = state.enabledCalls[domain][id] ? state.callback.load() : nullptr;
  const bool isCall = domain == CUPTI_CB_DOMAIN_RUNTIME_API || domain == CUPTI_CB_DOMAIN_DRIVER_API;
  if (isCall) followCall(domain, id, static_cast<const CUpti_CallbackData*>(data)->callbackSite, callback != nullptr);
  if (!callback) return;
  callback(state.subscriber, domain, id, data);
  if (isCall && state.tellsTwice) callback(state.subscriber, domain, id, data);
}

}  // namespace fake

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
  const bool hearsLaunches =
      state.enabledCalls[CUPTI_CB_DOMAIN_RUNTIME_API][1] || state.enabledCalls[CUPTI_CB_DOMAIN_DRIVER_API][1];
  printf("CUPTI is %s\n", !state.callback ? "off" : isTracing ? "tracing" : hearsLaunches ? "listening" : "subscribed");
  fflush(stdout);
}

CUptiResult cuptiGetVersion(uint32_t* version) { return *version = CUPTI_API_VERSION, CUPTI_SUCCESS; }

CUptiResult cuptiGetResultString(CUptiResult, const char** name) { return *name = "CUPTI_ERROR_FAKE", CUPTI_SUCCESS; }

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t* device) {
  return *device = uintptr_t(context) >> 8, CUPTI_SUCCESS;
}

CUptiResult cuptiGetContextId(CUcontext, uint32_t* id) { return *id = 1, CUPTI_SUCCESS; }

CUptiResult cuptiGetStreamIdEx(CUcontext, CUstream stream, uint8_t isPerThread, uint32_t* id) {
  return *id = stream ? *reinterpret_cast<unsigned*>(stream) : isPerThread ? 13 : 7, CUPTI_SUCCESS;
}

CUptiResult cuptiComputeCapabilitySupported(int major, int, int* isSupported) {
  return *isSupported = supports(major), CUPTI_SUCCESS;
}

CUptiResult cuptiGetCubinCrc(CUpti_GetCubinCrcParams* p) {
  return p->cubinCrc = crcOf(p->cubin, p->cubinSize), CUPTI_SUCCESS;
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

#if CUPTI_API_VERSION >= 130000
CUptiResult cuptiSubscribe_v2(CUpti_SubscriberHandle*, CUpti_CallbackFunc, void*, CUpti_SubscriberParams*) {
  return state.callback ? CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED : CUPTI_SUCCESS;
}
#endif

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle) { return state.callback = nullptr, CUPTI_SUCCESS; }

// As in the real one, the next subscription crashes if another thread is in a call now.
CUptiResult cuptiFinalize() {
  const std::lock_guard lock(state.mutex);
  state.isDamaged = state.threadsInCalls > 1;
  state.callback = nullptr;
  for (auto& domain : state.enabledCalls) std::fill(std::begin(domain), std::end(domain), false);
  state.enabledKinds.clear();
  state.hasMetCode = false;
  state.now = nullptr;
  state.correlation = 0;
  return CUPTI_SUCCESS;
}

// The real one loses track of a thread if a callback goes off under its call.
CUptiResult cuptiEnableCallback(uint32_t isOn, CUpti_SubscriberHandle, CUpti_CallbackDomain domain,
                                CUpti_CallbackId id) {
  if (!isOn && state.callers[domain][id] > 0) abort();
  return state.enabledCalls[domain][id] = isOn, CUPTI_SUCCESS;
}
