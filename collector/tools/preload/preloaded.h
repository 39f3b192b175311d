// What the preloaded stub keeps in every process. The collector finds it by its name, and the launcher reads it from
// outside.
#pragma once

#include <atomic>
#include <cstdint>
#include <cstdlib>

#include "core/control/settings.generated.h"
#include "core/spool/records.generated.h"

namespace hotwarp {

constexpr char kPreloadedSymbol[] = "hotwarpPreloaded";

// For the stub, which has none of the collector's code.
inline bool isOnStandby() {
  const char* value = std::getenv(env::kStandby);
  return value && std::strtoul(value, nullptr, 10) != 0;
}

struct NamedAccess {
  record::FileAccess access;
  char path[464];
};

struct Preloaded {
  static constexpr uint32_t kKeptAccesses = 64;
  struct KeptAccess {
    // How many had been kept before it, plus one. It is written last.
    std::atomic<uint32_t> number;
    NamedAccess named;
  };

  // Tells one program from the next that a process runs.
  uint64_t loadedNs;
  // The text of Py_GetVersion, and the state of one of Python's threads.
  const char* pythonVersion;
  std::atomic<void*> pythonThread;

  // The collector sets these once it is loaded, and the first once it samples the host from inside.
  std::atomic<void (*)(const NamedAccess&)> onAccess;
  std::atomic<void (*)(int status)> onAbruptExit;
  std::atomic<void (*)()> beforeCuptiSubscribe;

  // Accesses are not timed meanwhile.
  std::atomic<bool> isAsleep;

  // A ring of the slow accesses before that.
  std::atomic<uint32_t> accessCount;
  KeptAccess accesses[kKeptAccesses];
};

}  // namespace hotwarp
