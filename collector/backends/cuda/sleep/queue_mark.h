#pragma once

#include <algorithm>
#include <set>
#include <vector>

#include "backends/cuda/cupti_library.h"

namespace hotwarp::cuda {

// Marks the end of all work that some contexts have queued. CUPTI waits for that work without limit when it starts, and
// when its sampler starts or stops, and keeps the program out of the driver meanwhile. Beside a kernel that never
// ends, that would hang the program. Drivers before 12.5 cannot make the mark, and it then counts as passed.
//
// Making one breaks a graph capture that is under way.
class QueueMark {
 public:
  QueueMark(const Driver& driver, const std::set<CUcontext>& contexts) : driver_(driver) {
    for (CUcontext context : contexts) {
      CUevent event;
      if (!driver.contextRecordEvent || driver.contextPush(context) != CUDA_SUCCESS) continue;
      if (driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING) == CUDA_SUCCESS) {
        driver.contextRecordEvent(context, event);
        events_.push_back(event);
      }
      driver.contextPop(&context);
    }
  }
  QueueMark(const QueueMark&) = delete;
  ~QueueMark() {
    for (const CUevent event : events_) driver_.eventDestroy(event);
  }

  bool isPassed() const {
    const auto isPending = [&](CUevent event) { return driver_.cuEventQuery(event) == CUDA_ERROR_NOT_READY; };
    return std::none_of(events_.begin(), events_.end(), isPending);
  }

 private:
  const Driver& driver_;
  std::vector<CUevent> events_;
};

}  // namespace hotwarp::cuda
