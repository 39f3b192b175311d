#pragma once

#include <deque>
#include <map>
#include <variant>

#include "backends/opencl/objects.h"

namespace hotwarp::opencl {

using Work = std::variant<record::Kernel, record::Memcpy, record::Memset, record::CommandBufferRun>;

// Commands that are queued or running. Their events are polled: the program never waits on our account.
class PendingCommands final : public Source {
 public:
  explicit PendingCommands(Session& session);

  // Takes over one reference to each event. A command buffer starts when its `startMarker` ends, or without one when it
  // is queued.
  void add(const Call& call, const Queue& queue, Word event, Work work, Word startMarker = 0);

  void sleep() override;
  void cut() override;
  void poll() override { collect(0, false); }
  void finish(Ending) override { collect(UINT64_MAX, true); }

 private:
  struct Command {
    const Runtime* runtime;
    Word event, startMarker;
    uint64_t callStartNs, callEndNs;
    bool isInOrder;
    Work work;
  };
  struct Clock {
    int64_t offsetNs;
    uint64_t lastCallNs;
  };

  // Writes those that have ended, and without times any that were queued before `giveUpBeforeNs`. Returns when the
  // oldest of the rest was queued.
  uint64_t collect(uint64_t giveUpBeforeNs, bool isLast);
  void readTimes(const Command& command, record::Work& work);

  Session& session_;
  Spool& spool_;
  std::mutex arrivalsMutex_, collectingMutex_;
  std::vector<Command> arrivals_;
  std::map<uint32_t, std::deque<Command>> byQueue_;
  std::map<uint32_t, Clock> clocks_;
  bool isFinished_ = false;
};

}  // namespace hotwarp::opencl
