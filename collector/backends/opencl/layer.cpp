// The entry points for loaders that support layers, when OPENCL_LAYERS names us.
#include <algorithm>
#include <cstring>

#include "backends/opencl/hooks.h"
#include "backends/opencl/pending_commands.h"
#include "backends/opencl/probes.h"
#include "core/system.h"

using namespace hotwarp;
using namespace hotwarp::opencl;

HOTWARP_EXPORT int32_t clGetLayerInfo(uint32_t name, size_t capacity, void* value, size_t* size) {
  constexpr uint32_t kApiVersionName = 0x4240, kLayerName = 0x4241, kApiVersion = 100;
  if (name != kApiVersionName && name != kLayerName) return CL_INVALID_VALUE;
  const std::string_view answer =
      name == kLayerName ? std::string_view("hotwarp", sizeof "hotwarp")
                         : std::string_view(reinterpret_cast<const char*>(&kApiVersion), sizeof kApiVersion);
  if (value && capacity < answer.size()) return CL_INVALID_VALUE;
  if (value) std::memcpy(value, answer.data(), answer.size());
  if (size) *size = answer.size();
  return 0;
}

HOTWARP_EXPORT int32_t clInitLayer(uint32_t slots, void* const* next, uint32_t* ourSlots, void* const** ours) {
  // Null entries pass through. A second loader in the process, or one whose vendors we have patched, gets only those.
  static Table hooked{}, empty{};
  if (!next || !ourSlots || !ours) return CL_INVALID_VALUE;
  const bool isFirst = !isLayerInstalled() && !areVendorsPatched();
  if (isFirst) guarded([&] { installHooks(hooked.data(), next, slots, nullptr); });
  *ours = (isFirst ? hooked : empty).data();
  *ourSlots = std::min<size_t>(slots, kTableSlots);
  return 0;
}

HOTWARP_EXPORT int32_t clInitLayerWithProperties(uint32_t slots, void* const* next, uint32_t* ourSlots,
                                                 void* const** ours, const void*) {
  return clInitLayer(slots, next, ourSlots, ours);
}

// The loader is about to unload the vendors.
HOTWARP_EXPORT int32_t clDeinitLayer() {
  guarded([] {
    Session* session = Session::current();
    if (session) session->part<PendingCommands>().finish(Ending::kExit);
    if (session && isInstrumenting()) session->part<Probes>().finish(Ending::kExit);
  });
  return 0;
}
