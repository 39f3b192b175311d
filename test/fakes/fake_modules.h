// The fake driver's modules and launches. As in the real one, a call reads its parameters back after CUPTI's callback.
// Every launch prints what ran. A kernel's argument is a FakeArgument.
#pragma once

#include <cuda.h>
#include <cupti.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstring>
#include <map>

#include "fake_cuda.h"
#include "fake_gpu.h"
#include "fake_traced.h"

struct CUmod_st {
  // Of a probed copy only.
  std::string ptx;
  std::map<std::string, std::string> variables;
};
struct CUfunc_st {
  CUmodule module;
  std::string name;
  std::map<CUfunction_attribute, int> attributes;
};
struct CUlib_st {
  CUmod_st module;
};
struct CUkern_st {
  CUlibrary library;
  CUfunc_st function;
};
struct CUstream_st {
  unsigned id = 99;
};

static std::map<const void*, CUkernel> kernels;
static bool isCapturing = false;

static CUfunction functionOf(CUfunction handle) { return kernels.count(handle) ? &kernels[handle]->function : handle; }

static CUfunc_st makeFunction(CUmodule module, const char* name) {
  const bool isCopy = !module->ptx.empty();
  return {module,
          name,
          {{CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, isCopy && refuses("fit") ? 32 : 1024},
           {CU_FUNC_ATTRIBUTE_NUM_REGS, isCopy ? 48 : 32},
           {CU_FUNC_ATTRIBUTE_PTX_VERSION, 90}}};
}

// Only with FAKE_PARAMETERS, since other tests launch real kernels' code, whose parameters are not these.
CUresult cuFuncGetParamInfo(CUfunction, size_t index, size_t* offset, size_t* size) {
  if (!getenv("FAKE_PARAMETERS") || index > 0) return CUDA_ERROR_INVALID_VALUE;
  return *offset = 0, *size = sizeof(FakeArgument), CUDA_SUCCESS;
}

static CUresult launch(CUfunction handle, const unsigned (&sizes)[3], unsigned sharedBytes, void** arguments) {
  CUfunc_st& function = *functionOf(handle);
  if (!arguments) return FAKE(fakeKernelRan, function.name.c_str(), sizes, 16, size_t{1000}), CUDA_SUCCESS;
  auto& [ptx, variables] = *function.module;
  const auto& argument = *static_cast<const FakeArgument*>(arguments[0]);
  if (sizes[1] * sizes[2] > unsigned(function.attributes[CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK]) ||
      sharedBytes > unsigned(function.attributes[CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES]) ||
      (!ptx.empty() && refuses("launch")))
    return CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
  printf("%s %s", isCapturing ? "captured" : ptx.empty() ? "original" : "probed", function.name.c_str());
  for (const auto& [name, bytes] : variables) {
    if (name == "__hotwarp_addresses") printf(" sees %s", *reinterpret_cast<char* const*>(bytes.data()));
    if (name[0] != '_' && !ptx.empty()) printf(" has %s", bytes.c_str());
  }
  puts("");
  if (!ptx.empty()) {
    const std::string counted = runProbed(ptx, sizes[0], sizes[1], sizes[2], argument.number);
    variables.at("__hotwarp_counters").replace(0, counted.size(), counted);
  }
  if (!isCapturing)
    FAKE(fakeKernelRan, function.name.c_str(), sizes, function.attributes[CU_FUNC_ATTRIBUTE_NUM_REGS],
         argument.durationNs * (ptx.empty() ? 1 : 3));
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned x, unsigned y,
                        unsigned z, unsigned sharedBytes, CUstream stream, void** arguments, void** extra) {
  const auto body = [&](auto& p) {
    return launch(refuses("swap") ? f : p.f, {p.gridDimX, p.blockDimX, p.blockDimY}, p.sharedMemBytes, p.kernelParams);
  };
  return traced(__func__, cuLaunchKernel_params{f, gridX, gridY, gridZ, x, y, z, sharedBytes, stream, arguments, extra},
                body, functionOf(f)->name.c_str());
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction f, void** arguments, void** extra) {
  const auto body = [](auto& p) {
    return launch(p.f, {p.config->gridDimX, p.config->blockDimX, p.config->blockDimY}, p.config->sharedMemBytes,
                  p.kernelParams);
  };
  return traced(__func__, cuLaunchKernelEx_params{config, f, arguments, extra}, body, functionOf(f)->name.c_str());
}

CUresult cuLibraryLoadData(CUlibrary* library, const void* code, CUjit_option*, void**, unsigned, CUlibraryOption*,
                           void**, unsigned) {
  return traced(__func__, cuLibraryLoadData_params{library, code, 0, 0, 0, 0, 0, 0},
                [](auto& p) { return *p.library = new CUlib_st, CUDA_SUCCESS; });
}

CUresult cuLibraryGetKernel(CUkernel* kernel, CUlibrary library, const char* name) {
  return traced(__func__, cuLibraryGetKernel_params{kernel, library, name}, [](auto& p) {
    *p.pKernel = new CUkern_st{p.library, makeFunction(&p.library->module, p.name)};
    return kernels[*p.pKernel] = *p.pKernel, CUDA_SUCCESS;
  });
}

CUresult cuKernelGetFunction(CUfunction* function, CUkernel kernel) {
  return kernels.count(kernel) ? (*function = &kernel->function, CUDA_SUCCESS) : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuModuleLoad(CUmodule* module, const char* path) {
  return traced(__func__, cuModuleLoad_params{module, path},
                [](auto& p) { return *p.module = new CUmod_st, CUDA_SUCCESS; });
}

CUresult cuModuleLoadData(CUmodule* module, const void*) {
  return refuses("compile") ? CUDA_ERROR_JIT_COMPILER_NOT_FOUND : (*module = new CUmod_st, CUDA_SUCCESS);
}

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned count, CUjit_option* options, void** values) {
  return traced(__func__, cuModuleLoadDataEx_params{module, image, count, options, values}, [&](auto& p) {
    const char* text = static_cast<const char*>(p.image);
    const bool isCopy = strstr(text, "__hotwarp_counters");
    if (isCopy && refuses("compile")) {
      for (unsigned index = 0; index < count; ++index)
        if (options[index] == CU_JIT_ERROR_LOG_BUFFER)
          strcpy(static_cast<char*>(values[index]), "ptxas fatal: no\nmore");
      return CUDA_ERROR_INVALID_PTX;
    }
    return *p.module = new CUmod_st{isCopy ? text : "", {}}, CUDA_SUCCESS;
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return traced(__func__, cuModuleGetFunction_params{function, module, name},
                [](auto& p) { return *p.hfunc = new CUfunc_st(makeFunction(p.hmod, p.name)), CUDA_SUCCESS; });
}

// Each of the program's variables holds its own name.
CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t* bytes, CUmodule module, const char* name) {
  if (module->ptx.empty() ? refuses("variable") : module->ptx.find(name) == std::string::npos)
    return CUDA_ERROR_NOT_FOUND;
  std::string& value = module->variables.try_emplace(name, module->ptx.empty() ? name : "").first->second;
  value.resize(*bytes = 1 << 21);
  return *address = CUdeviceptr(value.data()), CUDA_SUCCESS;
}

static CUresult copy(void* to, const void* from, size_t bytes, CUstream stream) {
  FAKE(fakeCopyRan, stream ? stream->id : 7);
  return memcpy(to, from, bytes), CUDA_SUCCESS;
}
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return copy(reinterpret_cast<void*>(to), from, bytes, stream);
}
CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return copy(to, reinterpret_cast<void*>(from), bytes, stream);
}
CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return copy(reinterpret_cast<void*>(to), reinterpret_cast<void*>(from), bytes, stream);
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  return traced("cuStreamBeginCapture_v2", cuStreamBeginCapture_v2_params{stream, mode},
                [](auto&) { return isCapturing = true, CUDA_SUCCESS; });
}
CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return traced(__func__, cuStreamEndCapture_params{stream, graph},
                [](auto&) { return isCapturing = false, CUDA_SUCCESS; });
}
CUresult cuStreamIsCapturing(CUstream, CUstreamCaptureStatus* status) {
  return *status = CUstreamCaptureStatus(isCapturing), CUDA_SUCCESS;
}

CUresult cuFuncGetModule(CUmodule* module, CUfunction function) { return *module = function->module, CUDA_SUCCESS; }
CUresult cuFuncGetAttribute(int* value, CUfunction_attribute which, CUfunction function) {
  return *value = function->attributes[which], CUDA_SUCCESS;
}
CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute which, int value) {
  return functionOf(function)->attributes[which] = value, CUDA_SUCCESS;
}
CUresult cuStreamCreate(CUstream* stream, unsigned) { return *stream = new CUstream_st, CUDA_SUCCESS; }
CUresult cuStreamSynchronize(CUstream) { return CUDA_SUCCESS; }
CUresult cuCtxPushCurrent(CUcontext) { return CUDA_SUCCESS; }
CUresult cuCtxPopCurrent(CUcontext*) { return CUDA_SUCCESS; }
CUresult cuCtxSynchronize() { return CUDA_SUCCESS; }
// FAKE_CROWDED_MS stands for a full queue: the first event is that long in the making, and each takes 0.1 s to pass.
inline std::atomic<std::chrono::steady_clock::time_point> queueEnds;
CUresult cuEventCreate(CUevent* event, unsigned) {
  static std::atomic<bool> hasWaited{false}, hasLock{false};
  if (const char* ms = getenv("FAKE_CROWDED_MS"); ms && !hasWaited.exchange(true)) usleep(1000 * atoi(ms));
  // FAKE_LOCK_TRIES stands for a lock that is free so briefly that only that many tries get it.
  static int takenLock = 0;
  for (int tries = getenv("FAKE_LOCK_TRIES") ? atoi(getenv("FAKE_LOCK_TRIES")) : 0; tries > 0 && !hasLock; --tries)
    syscall(SYS_futex, &takenLock, FUTEX_WAIT_PRIVATE, 0, nullptr);
  hasLock = true;
  return *event = nullptr, CUDA_SUCCESS;
}
CUresult cuEventDestroy(CUevent) { return CUDA_SUCCESS; }
extern "C" CUresult cuCtxRecordEvent(CUcontext, CUevent) {
  if (getenv("FAKE_CROWDED_MS")) queueEnds = std::chrono::steady_clock::now() + std::chrono::milliseconds(100);
  return CUDA_SUCCESS;
}
CUresult cuEventRecord(CUevent, CUstream) { return CUDA_SUCCESS; }
CUresult cuEventQuery(CUevent) {
  bool hasHung = false;
  FAKE(fakeHasHung, &hasHung);
  const bool isQueued = std::chrono::steady_clock::now() < queueEnds.load();
  return hasHung || isQueued || refuses("ending") ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}
CUresult cuDevicePrimaryCtxRelease(CUdevice) { return CUDA_SUCCESS; }
