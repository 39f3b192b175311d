// One rank of a job, with a stand-in for NCCL that loads and calls a profiler plug-in as the real one does.
// Usage: nccl VERSION RANKS RANK GROUP…, where VERSION is that of the plug-in interface.
// A GROUP is HOW,CALL,CALL… and a CALL is FUNCTION:TYPE:COUNT. The calls of a group share one kernel. HOW is
//   direct     the tasks are told after the launch
//   deferred   they are told from another thread, as when a graph needs the proxy thread
//   nested     the same, and the group's event ends early, after the first call
//   split      the same, and each call gets a kernel of its own
//   hung       as direct, but the kernel never ends
// The GROUP "pause" prints that word, and waits until standard input closes.
// Events are built from byte offsets, so that a mistake in the collector's structures is not repeated here.
#include <cuda.h>
#include <dlfcn.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <iostream>
#include <sstream>
#include <thread>
#include <vector>

#include "fake_cuda.h"

using Names = std::vector<const char*>;
const Names kFunctions = {"Broadcast", "Reduce", "AllGather", "ReduceScatter", "AllReduce",
                          "SendRecv",  "Send",   "Recv",      "AlltoAll"};
const Names kTypes = {"ncclInt8", "Unknown", "ncclInt32", "", "", "", "ncclFloat16", "ncclFloat32", "", "ncclBfloat16"};
const size_t kTypeBytes[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2};
enum { kBroadcast = 0, kAllGather = 2, kSend = 6, kRecv = 7, kAlltoAll = 8 };
enum { kColl = 2, kP2p = 4, kGroupApi = 256, kCollApi = 512, kP2pApi = 1024 };
constexpr uint64_t kCommunicator = 0xfedcba9876543210;

struct Plugin {
  const char* name;
  void* init;
  int (*start)(void*, void**, void*);
  int (*stop)(void*);
  int (*state)(void*, int, void*);
  int (*finalize)(void*);
};

struct Call {
  int function, type;
  size_t count;
  void* handle;
};

int version, ranks, rank, mask;
Plugin* plugin;
void* context;

class Event {
 public:
  Event(int type, void* parent) {
    memset(bytes_, 0xa5, sizeof bytes_);
    version >= 5 ? put(0, uint64_t(type)) : put(0, uint8_t(type));
    put(8, parent), put(16, rank);
  }
  template <typename Value>
  void put(int offset, Value value) {
    memcpy(bytes_ + offset, &value, sizeof value);
  }
  void name(int offset, int number, const Names& names) {
    version == 1 ? put(offset, uint8_t(number)) : put(offset, names[number]);
  }
  void* start() {
    void* handle = nullptr;
    if (plugin) plugin->start(context, &handle, bytes_);
    return handle;
  }

 private:
  alignas(8) char bytes_[160];
};

void stop(void* handle) {
  if (handle) plugin->stop(handle);
}

void tellTask(Call call) {
  static uint64_t sequences[kSend];
  const bool isTransfer = call.function >= kSend;
  if (!(mask & (isTransfer ? kP2p : kColl))) return;
  Event event(isTransfer ? kP2p : kColl, call.handle);
  const int base = version <= 3 ? 40 : 24;
  if (version <= 3) event.put(32, kCommunicator);
  if (isTransfer) {
    event.name(base, call.function, kFunctions), event.name(base + 16, call.type, kTypes);
    event.put(base + 24, call.count), event.put(base + 32, (rank + 1) % ranks);
  } else {
    if (call.function == kAllGather || call.function == kBroadcast) call.count *= kTypeBytes[call.type], call.type = 0;
    event.put(base, sequences[call.function]++), event.name(base + 8, call.function, kFunctions);
    event.put(base + 32, call.count), event.name(base + (version == 1 ? 44 : 48), call.type, kTypes);
    const int algorithm = base + (version == 1 ? 66 : version == 2 ? 72 : 64);
    event.name(algorithm, 1, {"TREE", "RING"}), event.name(algorithm + (version == 1 ? 1 : 8), 1, {"LL", "LL128"});
  }
  stop(event.start());
}

void* tellCall(const Call& call) {
  Event event(call.function >= kSend ? kP2pApi : kCollApi, nullptr);
  event.put(24, kFunctions[call.function]), event.put(32, call.count), event.put(40, kTypes[call.type]);
  void* handle = event.start();
  return stop(handle), handle;
}

void launch(const Call& first, bool finishes) {
  static CUmodule module = nullptr;
  if (!module) cuModuleLoadData(&module, "");
  const std::string name = first.function >= kSend ? "SendRecv" : kFunctions[first.function];
  CUfunction function;
  cuModuleGetFunction(&function, module, ("ncclDevKernel_" + name).c_str());
  FakeArgument endless{0, 0};
  void* arguments[] = {&endless};
  cuLaunchKernel(function, 2, 1, 1, 512, 1, 1, 0, nullptr, finishes ? nullptr : arguments, nullptr);
}

void runGroup(const std::string& how, std::vector<Call> calls) {
  void* group = nullptr;
  for (Call& call : calls) {
    if (version < 5) break;
    if (!group) group = Event(kGroupApi, nullptr).start();
    if (group) plugin->state(group, 23, nullptr);
    call.handle = tellCall(call);
    if (how == "nested" && &call == &calls[0]) stop(group), group = nullptr;
  }
  for (size_t index = 0; index < (how == "split" ? calls.size() : 1); ++index) launch(calls[index], how != "hung");
  const auto tellTasks = [&] { std::for_each(calls.begin(), calls.end(), tellTask); };
  how == "direct" || how == "hung" ? tellTasks() : std::thread(tellTasks).join();
  stop(group);
}

void loadPlugin() {
  if (const char* network = getenv("NCCL_NET_PLUGIN")) dlopen(network, RTLD_NOW);
  const char* named = getenv("NCCL_PROFILER_PLUGIN");
  void* library = dlopen(named ? named : "libnccl-profiler.so", RTLD_NOW);
  for (; library && version > 0 && !plugin; version -= !plugin)
    plugin = static_cast<Plugin*>(dlsym(library, ("ncclProfiler_v" + std::to_string(version)).c_str()));
  if (!plugin) return void(std::cout << "no plug-in\n");
  if (version <= 3)
    reinterpret_cast<int (*)(void**, int*)>(plugin->init)(&context, &mask);
  else if (version == 4)
    reinterpret_cast<int (*)(void**, int*, const char*, uint64_t, int, int, int, void*)>(plugin->init)(
        &context, &mask, nullptr, kCommunicator, 1, ranks, rank, nullptr);
  else
    reinterpret_cast<int (*)(void**, uint64_t, int*, const char*, int, int, int, void*)>(plugin->init)(
        &context, kCommunicator, &mask, nullptr, 1, ranks, rank, nullptr);
  std::cout << plugin->name << " v" << version << " asks for " << mask << "\n";
}

int numberOf(std::istream& text, const Names& names) {
  std::string name;
  std::getline(text, name, ':');
  return std::find(names.begin(), names.end(), name) - names.begin();
}

int main(int argc, char** argv) {
  version = atoi(argv[1]), ranks = atoi(argv[2]), rank = atoi(argv[3]);
  cuInit(0), cuDevicePrimaryCtxRetain(nullptr, 0);
  loadPlugin();
  for (int index = 4; index < argc; ++index) {
    std::istringstream text(argv[index]);
    std::string how;
    std::getline(text, how, ',');
    if (how == "pause") {
      std::cout << how << std::endl;
      std::cin.get();
      continue;
    }
    std::vector<Call> calls;
    for (Call call{}; text.peek() != EOF; text.ignore()) {
      call.function = numberOf(text, kFunctions), call.type = numberOf(text, kTypes), text >> call.count;
      calls.push_back(call);
    }
    runGroup(how, calls);
  }
  if (plugin) plugin->finalize(context);
}
