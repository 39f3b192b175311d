// NCCL's profiler plug-in, in each version of the interface. NCCL loads it when NCCL_PROFILER_PLUGIN names us.
#include <dlfcn.h>

#include "backends/nccl/collectives.h"
#include "backends/nccl/interface.h"
#include "core/control/settings.h"
#include "core/loaded_objects.h"
#include "core/session.h"
#include "core/system.h"

namespace hotwarp::nccl {
namespace {

// What the numbers of version 1 stand for.
constexpr const char* kFunctions[] = {"Broadcast", "Reduce",   "AllGather", "ReduceScatter",
                                      "AllReduce", "SendRecv", "Send",      "Recv"};
constexpr const char* kDataTypes[] = {"ncclInt8",   "ncclUint8",   "ncclInt32",   "ncclUint32",  "ncclInt64",
                                      "ncclUint64", "ncclFloat16", "ncclFloat32", "ncclFloat64", "ncclBfloat16"};
constexpr const char* kAlgorithms[] = {"TREE", "RING", "COLLNET_DIRECT", "COLLNET_CHAIN", "NVLS", "NVLS_TREE", "PAT"};
constexpr const char* kProtocols[] = {"LL", "LL128", "SIMPLE"};

template <size_t kCount>
const char* nameOf(uint8_t number, const char* const (&names)[kCount]) {
  return number < kCount ? names[number] : nullptr;
}

template <size_t kCount>
const char* nameOf(const char* name, const char* const (&)[kCount]) {
  return name;
}

template <typename Event>
void readTask(const Event& event, const Communicator& communicator) {
  if (event.type == kCollectiveTask) {
    const auto& task = event.collective;
    onTask(
        {communicator, nameOf(task.function, kFunctions), nameOf(task.dataType, kDataTypes), task.count, record::kNone,
         static_cast<uint32_t>(task.sequence), nameOf(task.algorithm, kAlgorithms), nameOf(task.protocol, kProtocols)},
        event.parent);
  } else if (event.type == kPeerTask) {
    const auto& task = event.transfer;
    onTask({communicator, nameOf(task.function, kFunctions), nameOf(task.dataType, kDataTypes), task.count,
            static_cast<uint32_t>(task.peer)},
           event.parent);
  }
}

// NCCL ends only the events that were given a handle, and groups are the only ones whose end matters.
int groupHandle;

template <typename Event>
int startEarlyEvent(void*, void** handle, const Event* event) {
  *handle = nullptr;
  guarded([&] { readTask(*event, {event->communicator, record::kNone, static_cast<uint32_t>(event->rank)}); });
  return kSuccess;
}

template <typename Event>
int startLateEvent(void* context, void** handle, const Event* event) {
  *handle = nullptr;
  guarded([&] {
    if (!context) return;
    const auto& communicator = *static_cast<const Communicator*>(context);
    const uint64_t type = event->type;
    if (type == kGroupCall) {
      onGroupStart();
      *handle = &groupHandle;
    } else if (type == kCollectiveCall || type == kPeerCall) {
      *handle = onCall({communicator, event->call.function, event->call.dataType, event->call.count});
    } else {
      readTask(*event, communicator);
    }
  });
  return kSuccess;
}

int stopEvent(void* handle) {
  if (handle == &groupHandle) guarded(onGroupEnd);
  return kSuccess;
}

int ignoreState(void*, int, void*) { return kSuccess; }

// A context is never freed, since a graph that outlives its communicator may still bring events with it.
int keepContext(void*) { return kSuccess; }

int init1(void** context, int* events) {
  *context = nullptr;
  *events = kCollectiveTask | kPeerTask;
  return kSuccess;
}

int init4(void** context, int* events, const char*, uint64_t id, int, int ranks, int rank, void*) {
  *context = new (std::nothrow) Communicator{id, static_cast<uint32_t>(ranks), static_cast<uint32_t>(rank)};
  *events = kCollectiveTask | kPeerTask;
  return kSuccess;
}

int init5(void** context, uint64_t id, int* events, const char* name, int nodes, int ranks, int rank, void* log) {
  init4(context, events, name, id, nodes, ranks, rank, log);
  *events |= kGroupCall | kCollectiveCall | kPeerCall;
  return kSuccess;
}

template <typename Init, typename Event>
constexpr Plugin<Init, Event> pluginOf(Init* init, int (*startEvent)(void*, void**, const Event*)) {
  return {"hotwarp", init, startEvent, stopEvent, ignoreState, keepContext};
}

constexpr auto kPlugin1 = pluginOf(init1, startEarlyEvent<Event1>);
constexpr auto kPlugin2 = pluginOf(init1, startEarlyEvent<Event2>);
constexpr auto kPlugin3 = pluginOf(init1, startEarlyEvent<Event3>);
constexpr auto kPlugin4 = pluginOf(init4, startLateEvent<Event4>);
constexpr auto kPlugin5 = pluginOf(init5, startLateEvent<Event5>);

constexpr int kNewestVersion = 6;
constexpr int kFirstToTryNetworkPlugin = 5;

void* pluginIn(void* library, int version) {
  return dlsym(library, ("ncclProfiler_v" + std::to_string(version)).c_str());
}

// The library that NCCL would have taken its profiler from, had the variable not named us: the one with the default
// name, or else, in later versions, the network plug-in that it has loaded by now.
void* displacedLibrary(int newestAskedFor) {
  if (void* installed = dlopen("libnccl-profiler.so", RTLD_NOW | RTLD_LOCAL)) return installed;
  if (newestAskedFor < kFirstToTryNetworkPlugin) return nullptr;
  const std::string named = environment("NCCL_NET_PLUGIN");
  for (const LoadedObject& object : loadedObjects()) {
    const std::string_view name = baseName(object.path);
    if (name.empty() || (!startsWith(name, "libnccl-net") && named.find(name) == named.npos)) continue;
    void* library = dlopen(object.path.c_str(), RTLD_NOW | RTLD_NOLOAD);
    if (!library) continue;
    for (int version = 1; version <= kNewestVersion; ++version)
      if (pluginIn(library, version)) return library;
    dlclose(library);
  }
  return nullptr;
}

using Entry = void (*)();

// NCCL has room for one plug-in, and asks for versions from its newest down. The user's own gets the place.
Entry resolve(int version, const void* ours) {
  const void* chosen = nullptr;
  guarded([&] {
    static void* const displaced = displacedLibrary(version);
    if (displaced)
      chosen = pluginIn(displaced, version);
    else if (isOn(feature::kCollectives) && Session::current())
      chosen = ours;
    dlerror();
  });
  return reinterpret_cast<Entry>(const_cast<void*>(chosen));
}

}  // namespace
}  // namespace hotwarp::nccl

// NCCL expects these symbols to be structures. As indirect functions they are whatever `resolve` returns when NCCL
// looks them up, which may be another library's structure, or null for a version that the library lacks.
#define HOTWARP_NCCL_PLUGIN(version, plugin)                        \
  extern "C" hotwarp::nccl::Entry hotwarpResolveNccl##version() {   \
    return hotwarp::nccl::resolve(version, &hotwarp::nccl::plugin); \
  }                                                                 \
  HOTWARP_EXPORT void ncclProfiler_v##version() __attribute__((ifunc("hotwarpResolveNccl" #version)))

HOTWARP_NCCL_PLUGIN(1, kPlugin1);
HOTWARP_NCCL_PLUGIN(2, kPlugin2);
HOTWARP_NCCL_PLUGIN(3, kPlugin3);
HOTWARP_NCCL_PLUGIN(4, kPlugin4);
HOTWARP_NCCL_PLUGIN(5, kPlugin5);
HOTWARP_NCCL_PLUGIN(6, kPlugin5);
