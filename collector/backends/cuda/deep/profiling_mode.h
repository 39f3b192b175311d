#pragma once

#include <memory>

#include "backends/cuda/cupti_library.h"
#include "backends/cuda/modules.h"

namespace hotwarp::cuda {

struct MeasuredLaunch {
  uint32_t correlation;
  bool usesMatrixUnits;
};

// One way of measuring the launches of one context. Any call may throw CallFailed.
class Facility {
 public:
  virtual ~Facility() = default;
  // The GPU is idle at both.
  virtual void enable() = 0;
  virtual void disable() = 0;

  // Before each launch while it is enabled.
  virtual void begin(const MeasuredLaunch& launch) = 0;
  virtual void passOver() = 0;
  // After a launch that `begin` announced has ended.
  virtual void end(const MeasuredLaunch& launch) = 0;
};

struct FacilitySetting {
  const Cupti& cupti;
  Spool& spool;
  Modules& modules;
  CUcontext context;
  uint32_t device;
};

// Per instruction, by patching the code.
std::unique_ptr<Facility> makeInstructionCounts(const FacilitySetting& setting);
// Per launch, by replaying it.
std::unique_ptr<Facility> makeHardwareCounters(const FacilitySetting& setting);

}  // namespace hotwarp::cuda
