#include "backends/cuda/cupti_library.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>

#include "core/control/settings.generated.h"
#include "core/system.h"

namespace hotwarp::cuda {
namespace {

constexpr uint32_t kCupti12 = 18, kCupti13 = 130000;

int majorOfVersion(uint32_t version) {
  if (version >= kCupti13) return version / 10000;
  return version >= kCupti12 ? 12 : 11;
}

// 0 where the name does not say, as in "libcupti.so".
int majorOfLibrary(const std::string& path) {
  const size_t suffix = path.rfind(".so.");
  const int number = suffix == std::string::npos ? 0 : std::atoi(path.c_str() + suffix + 4);
  return number < 100 ? number : 0;
}

std::vector<std::string> candidates(int driverMajor) {
  // Two CUPTIs in one process fight over the driver, so the program's own is the only choice.
  if (std::string loaded = loadedLibrary("libcupti.so"); !loaded.empty()) return {loaded};
  std::vector<std::string> paths = split(environment(env::kCuptiLibraries), ':');
  const int runtimeMajor = majorOfLibrary(loadedLibrary("libcudart.so"));
  const auto rank = [&](const std::string& path) {
    const int major = majorOfLibrary(path);
    if (driverMajor > 0 && major > driverMajor) return 2;
    return major == runtimeMajor ? 0 : 1;
  };
  std::stable_sort(paths.begin(), paths.end(), [&](const auto& a, const auto& b) { return rank(a) < rank(b); });
  return paths;
}

}  // namespace

Fact Cupti::failure(std::string_view what, std::string_view call, CUptiResult result) const {
  const char* name = nullptr;
  cuptiGetResultString(result, &name);
  return problem(what).with("call", call).with("code", result).with("detail", name ? name : "");
}

Driver::Driver() : library(dlopen("libcuda.so.1", RTLD_NOW)) {}

int Driver::attribute(CUdevice device, CUdevice_attribute which) const {
  int value = 0;
  if (cuDeviceGetAttribute) cuDeviceGetAttribute(&value, which, device);
  return value;
}

const Cupti* loadCupti(Spool& spool, int driverVersion) {
  std::string reasons;
  for (const std::string& path : candidates(driverVersion / 1000)) {
    void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!library) {
      reasons += std::string(dlerror()) + ". ";
      continue;
    }
    Cupti cupti{library, path};
    if (cupti.cuptiGetVersion) cupti.cuptiGetVersion(&cupti.version);
    const int major = majorOfVersion(cupti.version);
    if (major == 12 || major == 13 || major == majorOfVersion(CUPTI_API_VERSION)) {
      spool.write(Fact("cupti").with("path", path).with("major", major).with("driverVersion", driverVersion));
      return new Cupti(cupti);
    }
    reasons += path + " is neither CUPTI 12 nor 13. ";
    dlclose(library);
  }
  spool.write(problem("no-cupti").with("detail", reasons));
  return nullptr;
}

}  // namespace hotwarp::cuda
