// The parts that we use of NCCL's profiler plug-in interface. NCCL never changes a version's layout, but adds a
// version.
//
//   NCCL      2.23   2.24, 2.25   2.26   2.27   2.28   2.29, 2.30
//   version   1      2            3      4      5      6, which adds only events that we do not ask for
#pragma once

#include <cstddef>
#include <cstdint>

namespace hotwarp::nccl {

constexpr int kSuccess = 0;

// The types of events, which are also the bits that ask for them. The others would have NCCL's kernels take timestamps,
// or its proxy thread call us for every chunk.
enum EventType : int {
  // A collective, or a send or receive, as NCCL has scheduled it into a kernel.
  kCollectiveTask = 1 << 1,
  kPeerTask = 1 << 2,
  // From version 5: the program's own calls, and the group that they are in. A lone call is a group too.
  kGroupCall = 1 << 8,
  kCollectiveCall = 1 << 9,
  kPeerCall = 1 << 10,
};

template <typename Init, typename Event>
struct Plugin {
  const char* name;
  Init* init;
  int (*startEvent)(void* context, void** handle, const Event* event);
  int (*stopEvent)(void* handle);
  int (*recordEventState)(void* handle, int state, void* arguments);
  int (*finalize)(void* context);
};

// Up to version 3 each task names its communicator, and nothing says how many ranks that has.
template <typename Collective, typename Name>
struct EarlyEvent {
  uint8_t type;
  void* parent;
  int rank;
  const char* communicatorName;
  uint64_t communicator;
  union {
    Collective collective;
    struct {
      Name function;
      void* buffer;
      Name dataType;
      size_t count;
      int peer;
    } transfer;
  };
};

// Version 1 numbers what the later ones name.
struct Collective1 {
  uint64_t sequence;
  uint8_t function;
  const void *input, *output;
  size_t count;
  int root;
  uint8_t dataType;
  uint32_t reduction;
  size_t trafficBytes;
  uint8_t channels, warps, algorithm, protocol;
};

struct Collective2 {
  uint64_t sequence;
  const char* function;
  const void *input, *output;
  size_t count;
  int root;
  const char* dataType;
  size_t trafficBytes;
  uint8_t channels, warps;
  const char *algorithm, *protocol;
};

struct Collective3 {
  uint64_t sequence;
  const char* function;
  const void *input, *output;
  size_t count;
  int root;
  const char* dataType;
  uint8_t channels, warps;
  const char *algorithm, *protocol;
};

template <typename Type>
struct LateEvent {
  Type type;
  void* parent;
  int rank;
  union {
    Collective3 collective;
    struct {
      const char* function;
      void* buffer;
      const char* dataType;
      size_t count;
      int peer;
    } transfer;
    struct {
      const char* function;
      size_t count;
      const char* dataType;
    } call;
  };
};

using Event1 = EarlyEvent<Collective1, uint8_t>;
using Event2 = EarlyEvent<Collective2, const char*>;
using Event3 = EarlyEvent<Collective3, const char*>;
using Event4 = LateEvent<uint8_t>;
using Event5 = LateEvent<uint64_t>;

using Init1 = int(void** context, int* events);
using Init4 = int(void** context, int* events, const char* name, uint64_t id, int nodes, int ranks, int rank,
                  void* log);
using Init5 = int(void** context, uint64_t id, int* events, const char* name, int nodes, int ranks, int rank,
                  void* log);

}  // namespace hotwarp::nccl
