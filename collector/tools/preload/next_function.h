#pragma once

#include <dlfcn.h>

#include <atomic>

#include "tools/preload/preloaded.h"

extern "C" __attribute__((visibility("default"))) hotwarp::Preloaded hotwarpPreloaded;

namespace hotwarp::preload {

// Calls the function that ours stands in front of. Nothing here may catch exceptions: cancelling a thread unwinds
// through its read().
template <typename Result, typename... Arguments>
Result callNext(std::atomic<void*>& next, const char* name, Arguments... arguments) {
  if (!next) next = dlsym(RTLD_NEXT, name);
  return reinterpret_cast<Result (*)(Arguments...)>(next.load())(arguments...);
}

}  // namespace hotwarp::preload
