// The stub that LD_PRELOAD puts into every process. Most never use a GPU, so it starts no thread, opens nothing and
// needs no C++ library. The driver or the OpenCL loader brings the collector itself.
#include <link.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "core/control/settings.generated.h"
#include "core/system.h"
#include "tools/preload/next_function.h"

hotwarp::Preloaded hotwarpPreloaded;

extern "C" [[gnu::weak, gnu::visibility("default")]] const char* Py_GetVersion();

namespace hotwarp::preload {
namespace {

[[gnu::constructor]] void onLoad() {
  hotwarpPreloaded.loadedNs = nowNs();
  hotwarpPreloaded.isAsleep = isOnStandby();
  if (Py_GetVersion) hotwarpPreloaded.pythonVersion = Py_GetVersion();
  const char* path = std::getenv(env::kLoadAtStart);
  void* collector = path && *path ? dlopen(path, RTLD_NOW) : nullptr;
  if (collector) reinterpret_cast<void (*)()>(dlsym(collector, "hotwarpStartSampling"))();
}

// CUPTI may have been opened privately, where RTLD_NEXT does not look.
void* loadedCupti() {
  const char* path = nullptr;
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t, void* result) -> int {
        const bool isCupti = std::strstr(object->dlpi_name, "libcupti.so");
        if (isCupti) *static_cast<const char**>(result) = object->dlpi_name;
        return isCupti;
      },
      &path);
  return path ? dlopen(path, RTLD_NOW | RTLD_NOLOAD) : nullptr;
}

// A profiler inside the program comes through here, and the collector gives way to it.
template <typename... Arguments>
int subscribe(const char* function, Arguments... arguments) {
  constexpr int kNotInitialized = 15;
  void* cupti = loadedCupti();
  const auto real = reinterpret_cast<int (*)(Arguments...)>(dlsym(cupti ? cupti : RTLD_NEXT, function));
  if (!real) return kNotInitialized;
  if (const auto giveWay = hotwarpPreloaded.beforeCuptiSubscribe.load()) giveWay();
  return real(arguments...);
}

}  // namespace

HOTWARP_EXPORT int cuptiSubscribe(void* subscriber, void* callback, void* data) {
  return subscribe(__func__, subscriber, callback, data);
}

HOTWARP_EXPORT int cuptiSubscribe_v2(void* subscriber, void* callback, void* data, void* parameters) {
  return subscribe(__func__, subscriber, callback, data, parameters);
}

// Python's worker processes end this way, past all exit handlers.
HOTWARP_EXPORT void wrapExit(int status) asm("_exit");
HOTWARP_EXPORT void wrapStandardExit(int status) asm("_Exit");

void wrapExit(int status) {
  if (const auto onExit = hotwarpPreloaded.onAbruptExit.load()) onExit(status);
  syscall(SYS_exit_group, status);
}

void wrapStandardExit(int status) { wrapExit(status); }

}  // namespace hotwarp::preload
