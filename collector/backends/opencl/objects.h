#pragma once

#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include "backends/opencl/call.h"

namespace hotwarp::opencl {

struct Queue {
  uint32_t id, device;
  Word deviceHandle;
  bool isInOrder;
  // What the program asked for, if we added profiling to it.
  std::optional<std::vector<uint64_t>> originalProperties;
};

// What we know of the program's objects. Addresses are used again after a release, so creation always overwrites.
class Objects {
 public:
  explicit Objects(Session& session) : spool_(session.spool()) {}

  // The spool's id for a device, which is described when first seen.
  uint32_t deviceId(const Runtime& runtime, Word device);

  void addQueue(const Runtime& runtime, Word queue, std::optional<std::vector<uint64_t>> originalProperties);
  Queue queue(const Runtime& runtime, Word queue);

  record::TextId kernelName(const Runtime& runtime, Word kernel);
  void forgetKernel(Word kernel);

  // The call that made an event. 0 for one that no command made.
  void setEventSource(Word event, uint32_t correlation);
  uint32_t eventSource(Word event);

  // The runtime's own reference count includes its commands', so we keep the program's ourselves.
  void addAllocation(Word handle, const record::Allocation& allocation);
  void retainAllocation(Word handle);
  // Returns the allocation if that was the last reference.
  std::optional<record::Allocation> releaseAllocation(Word handle);

 private:
  Spool& spool_;
  std::recursive_mutex mutex_;
  std::unordered_map<Word, uint32_t> devices_, eventSources_;
  std::unordered_map<Word, Queue> queues_;
  std::unordered_map<Word, record::TextId> kernelNames_;
  std::unordered_map<Word, std::pair<record::Allocation, int>> allocations_;
  uint32_t lastQueueId_ = 0;
};

}  // namespace hotwarp::opencl
