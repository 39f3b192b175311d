#include "backends/cuda/probes/probed_launches.h"

#include "backends/cuda/modules.h"

namespace hotwarp::cuda {
namespace {

// What a program may have set on its kernel.
constexpr CUfunction_attribute kSettableAttributes[] = {CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                                        CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
                                                        CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
                                                        CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
                                                        CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT,
                                                        CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH,
                                                        CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE};

void check(CUresult result, const char* doing) {
  if (result != CUDA_SUCCESS) throw NotProbed{doing + (" failed with CUDA error " + std::to_string(result))};
}

bool isExtended(const CUpti_CallbackData& call) { return startsWith(call.functionName, "cuLaunchKernelEx"); }

// CUPTI calls the parameters constant, but the driver reads them back once the callback has returned.
CUfunction& functionIn(const CUpti_CallbackData& call) {
  void* parameters = const_cast<void*>(call.functionParams);
  return isExtended(call) ? static_cast<ExtendedLaunch*>(parameters)->function
                          : static_cast<PlainLaunch*>(parameters)->function;
}

}  // namespace

void ProbedLaunches::begin(const QueuedWork& work, const CUpti_CallbackData& call, CUdevice device) {
  symbol_ = call.symbolName;
  announce(call.context);
  const Original original = originalOf(work.function);
  const auto fits = [&](CUfunction function) {
    return work.blockThreads <= static_cast<uint64_t>(attribute(function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK));
  };
  // A launch that would fail must still fail.
  if (work.threads == 0 || !fits(original.function)) throw NotProbed{"does-not-fit"};
  const int gpu = 10 * driver_.attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                  driver_.attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  kernel_ = rewrite({"cuda", symbol_.c_str(), original.image->bytes,
                     attribute(original.function, CU_FUNC_ATTRIBUTE_PTX_VERSION), gpu, work.blockThreads});

  // It is never unloaded: the kernel may leave pointers to its strings behind.
  const CUmodule module = load(kernel_.ptx);
  CUfunction copy;
  check(calls_.cuModuleGetFunction(&copy, module, symbol_.c_str()), "finding the probed copy");
  if (!fits(copy)) throw NotProbed{"does-not-fit"};
  copyAttributes(original.function, copy);
  shareVariables(original.module, module);
  counters_ = variable(module, "__hotwarp_counters").address;

  spool_.write(record::SerialisedLaunch{call.correlationId, record::SerialisedLaunch::kProbes});
  spool_.write(Fact("original")
                   .with("correlation", call.correlationId)
                   .with("registers", attribute(original.function, CU_FUNC_ATTRIBUTE_NUM_REGS))
                   .with("localBytes", attribute(original.function, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)));
  replaced_ = std::exchange(functionIn(call), copy);
}

void ProbedLaunches::checkLaunch(const QueuedWork& work, const CUpti_CallbackData& call) {
  functionIn(call) = replaced_;
  CUresult& result = *static_cast<CUresult*>(call.functionReturnValue);
  if (result == CUDA_SUCCESS) return;
  const CUresult refusal = result;
  if (isExtended(call)) {
    const auto& launch = *static_cast<const ExtendedLaunch*>(call.functionParams);
    CUlaunchConfig config = *launch.config;
    config.hStream = work.stream;
    result = calls_.cuLaunchKernelEx(&config, replaced_, launch.arguments, launch.extra);
  } else {
    const auto& launch = *static_cast<const PlainLaunch*>(call.functionParams);
    const unsigned* size = launch.sizes;
    result = calls_.cuLaunchKernel(replaced_, size[0], size[1], size[2], size[3], size[4], size[5], launch.sharedBytes,
                                   work.stream, launch.arguments, launch.extra);
  }
  check(refusal, "launching the probed copy");
}

void ProbedLaunches::end(const CUpti_CallbackData& call) {
  std::vector<uint64_t> counted(kernel_.allCounters());
  check(calls_.copyToHost(counted.data(), counters_, counted.size() * sizeof counted[0], stream_), "the kernel");
  check(calls_.cuStreamSynchronize(stream_), "the kernel");
  writeProbed(spool_, call.correlationId, kernel_, std::move(counted), 0, spool_.intern(callerOutsideCuda()));
}

// Our copies go through a stream of our own, by which the reader tells them from the program's.
void ProbedLaunches::announce(CUcontext context) {
  if (!stream_) check(calls_.cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING), "making a stream");
  Fact fact("probing");
  if (uint32_t id = 0; cupti_.cuptiGetStreamIdEx(context, stream_, 0, &id) == CUPTI_SUCCESS) fact.with("stream", id);
  spool_.write(fact);
}

// The handle is a library's kernel or a module's function.
ProbedLaunches::Original ProbedLaunches::originalOf(CUfunction handle) const {
  Original original{};
  CUlibrary library = nullptr;
  if (images_.isFunction(handle) ||
      driver_.cuKernelGetFunction(&original.function, reinterpret_cast<CUkernel>(handle)) != CUDA_SUCCESS)
    original.function = handle;
  else if (calls_.kernelGetLibrary)
    calls_.kernelGetLibrary(&library, reinterpret_cast<CUkernel>(handle));
  calls_.cuFuncGetModule(&original.module, original.function);
  for (const void* owner : std::initializer_list<const void*>{library, original.module, handle})
    if (!original.image) original.image = images_.of(owner);
  if (!original.image) throw NotProbed{"unseen-load"};
  return original;
}

CUmodule ProbedLaunches::load(const std::string& ptx) const {
  char log[1024] = {};
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void* values[] = {log, reinterpret_cast<void*>(sizeof log - 1)};
  CUmodule module;
  if (const CUresult result = calls_.cuModuleLoadDataEx(&module, ptx.c_str(), std::size(options), options, values))
    throw failedToCompile(log, result);
  return module;
}

void ProbedLaunches::shareVariables(CUmodule original, CUmodule copy) const {
  const char* const doing = "sharing the program's variables";
  for (const std::string& name : kernel_.constants) {
    const Variable from = variable(original, name), to = variable(copy, name);
    check(from.bytes == to.bytes ? calls_.copyOnDevice(to.address, from.address, to.bytes, stream_)
                                 : CUDA_ERROR_INVALID_VALUE,
          doing);
  }
  std::vector<CUdeviceptr> addresses;
  for (const std::string& name : kernel_.globals) addresses.push_back(variable(original, name).address);
  if (!addresses.empty())
    check(calls_.copyToDevice(variable(copy, "__hotwarp_addresses").address, addresses.data(),
                              addresses.size() * sizeof addresses[0], stream_),
          doing);
  check(calls_.cuStreamSynchronize(stream_), doing);
}

void ProbedLaunches::copyAttributes(CUfunction original, CUfunction copy) const {
  for (const CUfunction_attribute which : kSettableAttributes)
    if (const int value = attribute(original, which); value != attribute(copy, which))
      check(calls_.cuFuncSetAttribute(copy, which, value), "giving the probed copy the kernel's attributes");
}

ProbedLaunches::Variable ProbedLaunches::variable(CUmodule module, const std::string& name) const {
  Variable global{};
  check(calls_.moduleGetGlobal(&global.address, &global.bytes, module, name.c_str()), ("finding " + name).c_str());
  return global;
}

int ProbedLaunches::attribute(CUfunction function, CUfunction_attribute which) const {
  int value = 0;
  driver_.cuFuncGetAttribute(&value, which, function);
  return value;
}

}  // namespace hotwarp::cuda
