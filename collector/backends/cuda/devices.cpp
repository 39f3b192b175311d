#include "backends/cuda/devices.h"

#include "core/system.h"

namespace hotwarp::cuda {
namespace {

constexpr std::pair<const char*, CUdevice_attribute> kProperties[] = {
    {"computeMajor", CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
    {"computeMinor", CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
    {"smCount", CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
    {"clockKhz", CU_DEVICE_ATTRIBUTE_CLOCK_RATE},
    {"memoryClockKhz", CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE},
    {"memoryBusBits", CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH},
    {"l2Bytes", CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE},
    {"copyEngines", CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT},
    {"threadsPerSm", CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR},
    {"blocksPerSm", CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR},
    {"registersPerSm", CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR},
    {"sharedBytesPerSm", CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR},
    {"reservedSharedBytesPerBlock", CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK},
    {"singleToDoubleRatio", CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO},
};

constexpr std::pair<const char*, CUdevice_attribute> kFlags[] = {
    {"isIntegrated", CU_DEVICE_ATTRIBUTE_INTEGRATED},
    {"usesHostPageTables", CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES},
};

}  // namespace

std::string uuidOf(const Driver& driver, CUdevice device) {
  CUuuid uuid{};
  if (!driver.deviceGetUuid || driver.deviceGetUuid(&uuid, device) != CUDA_SUCCESS) return "";
  return hexadecimal({uuid.bytes, sizeof uuid.bytes});
}

void describeDevice(const Driver& driver, CUdevice device, Fact& fact) {
  char name[256] = {};
  size_t memoryBytes = 0;
  driver.cuDeviceGetName(name, sizeof name - 1, device);
  driver.deviceTotalMem(&memoryBytes, device);
  fact.with("name", name).with("uuid", uuidOf(driver, device)).with("memoryBytes", memoryBytes);
  for (const auto& [key, attribute] : kProperties)
    if (const int value = driver.attribute(device, attribute)) fact.with(key, value);
}

std::set<CUcontext> activePrimaryContexts(const Driver& driver) {
  std::set<CUcontext> contexts;
  int count = 0;
  if (!driver.cuDevicePrimaryCtxGetState || driver.cuDeviceGetCount(&count) != CUDA_SUCCESS) return contexts;
  for (CUdevice device = 0; device < count; ++device) {
    unsigned flags = 0;
    int isActive = 0;
    CUcontext context = nullptr;
    driver.cuDevicePrimaryCtxGetState(device, &flags, &isActive);
    if (!isActive || driver.cuDevicePrimaryCtxRetain(&context, device) != CUDA_SUCCESS) continue;
    driver.primaryContextRelease(device);
    contexts.insert(context);
  }
  return contexts;
}

void describeDevices(const Driver& driver, Spool& spool) {
  int count = 0;
  if (!driver.cuDeviceGetCount || driver.cuDeviceGetCount(&count) != CUDA_SUCCESS) return;
  for (CUdevice device = 0; device < count; ++device) {
    Fact fact("device");
    describeDevice(driver, device, fact.with("id", device).with("api", "cuda"));
    for (const auto& [key, attribute] : kFlags)
      if (driver.attribute(device, attribute) == 1) fact.with(key, 1);
    spool.write(fact);
  }
}

}  // namespace hotwarp::cuda
