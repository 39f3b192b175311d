#pragma once

#include <deque>
#include <map>
#include <variant>

#include "backends/opencl/objects.h"

namespace hotwarp::opencl {

using Work = std::variant<record::Kernel, record::Memcpy, record::Memset>;

// Commands that are queued or running. Their events are polled: the program never waits on our account.
class PendingCommands final : public Source {
 public:
  explicit PendingCommands(Session& session);

  // Takes over one reference to the event.
  void add(const Call& call, const Queue& queue, Word event, Work work);

  void poll() override { collect(false); }
  void finish(Ending) override { collect(true); }

 private:
  struct Command {
    const Runtime* runtime;
    Word event;
    uint64_t callStartNs, callEndNs;
    bool isInOrder;
    Work work;
  };
  struct Clock {
    int64_t offsetNs;
    uint64_t lastCallNs;
  };

  void collect(bool isLast);
  void readTimes(const Command& command, record::Work& work);

  Spool& spool_;
  std::mutex arrivalsMutex_, collectingMutex_;
  std::vector<Command> arrivals_;
  std::map<uint32_t, std::deque<Command>> byQueue_;
  std::map<uint32_t, Clock> clocks_;
  bool isFinished_ = false;
};

}  // namespace hotwarp::opencl
