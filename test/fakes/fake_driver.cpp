// Stands in for libcuda.so.1. FAKE_DRIVER_VERSION and FAKE_GPUS say what it has. With FAKE_H100 it knows more of
// itself. Built with FAKE_RUNS_KERNELS, it has memory, and runs kernels on the CPU.
#include <cuda.h>
#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

#include "fake_gpu.h"
#ifdef FAKE_RUNS_KERNELS
#include "capture/kernels.h"
#else
#include "fake_modules.h"
#endif

static int setting(const char* name, int usual) { return getenv(name) ? atoi(getenv(name)) : usual; }

CUresult cuInit(unsigned) {
  if (setting("FAKE_GPUS", 1) == 0) return CUDA_ERROR_NO_DEVICE;
  const char* path = getenv("CUDA_INJECTION64_PATH");
  if (void* tool = path ? dlopen(path, RTLD_NOW) : nullptr)
    reinterpret_cast<int (*)()>(dlsym(tool, "InitializeInjection"))();
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) { return *version = setting("FAKE_DRIVER_VERSION", 13000), CUDA_SUCCESS; }
CUresult cuDeviceGetCount(int* count) { return *count = setting("FAKE_GPUS", 1), CUDA_SUCCESS; }
CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) { return *bytes = size_t{1} << 30, CUDA_SUCCESS; }
CUresult cuDeviceGetName(char* name, int size, CUdevice) { return snprintf(name, size, "Fake GPU"), CUDA_SUCCESS; }

// Each test has a GPU of its own, so that tests which run side by side do not compete for sampling it.
CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  const size_t machine = std::hash<std::string>{}(getenv("FAKE_MACHINE") ? getenv("FAKE_MACHINE") : "");
  *uuid = {{1, char(device)}};
  return memcpy(uuid->bytes + 8, &machine, sizeof machine), CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
  static const std::map<CUdevice_attribute, int> h100 = {
      {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 2619000},
      {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 5120},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 2048},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, 32},
      {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, 65536},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 233472}};
  if (getenv("FAKE_H100") && h100.count(attribute)) return *value = h100.at(attribute), CUDA_SUCCESS;
  *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? setting("FAKE_MAJOR", 9)
           : attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT   ? 132
           : attribute == CU_DEVICE_ATTRIBUTE_CLOCK_RATE             ? 1980000
                                                                     : 0;
  return CUDA_SUCCESS;
}

static std::atomic<bool> hasContext{false};

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned*, int* isActive) {
  if (getenv("FAKE_CROWDED_MS")) usleep(20'000);
  return *isActive = device == 0 && hasContext, CUDA_SUCCESS;
}

// Most tests list the calls, and have no use for this one.
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice) {
  if (context) *context = reinterpret_cast<CUcontext>(16);
  if (hasContext.exchange(true) && context) return CUDA_SUCCESS;
  const auto create = [](int) { return FAKE(fakeCreateContext), CUDA_SUCCESS; };
  return getenv("FAKE_SET_UP_MS") ? traced(__func__, 0, create) : create(0);
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode*) { return CUDA_SUCCESS; }

CUresult cuStreamQuery(CUstream) { return refuses("work") ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_ERROR_NOT_READY; }
