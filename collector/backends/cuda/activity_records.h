#pragma once

#include "backends/cuda/cupti_library.h"
#include "backends/cuda/kernel_time.h"
#include "backends/cuda/launch_filter.h"
#include "backends/cuda/modules.h"
#include "core/control/launch_times.h"

namespace hotwarp::cuda {

// Turns the activity records of one buffer into ours.
class RecordWriter {
 public:
  RecordWriter(Spool& spool, Modules& modules, LaunchFilter& filter, KernelTime& kernelTime, LaunchTimes* times)
      : spool_(spool), modules_(modules), filter_(filter), kernelTime_(kernelTime), times_(times) {}

  void write(const CUpti_Activity& activity);
  void finish() {
    spool_.writeAll(kernels_);
    kernels_.clear();
  }
  // Our warm-up kernel counts only if it has its times.
  bool hasSeenKernel() const { return hasSeenKernel_; }

 private:
  void writeKernel(const CUpti_ActivityKernel9& kernel);

  template <typename Record>
  void writeIfWanted(uint32_t correlation, const Record& written) {
    if (filter_.keeps(correlation, written.work.startNs, written.work.graph != 0)) spool_.write(written);
  }

  Spool& spool_;
  Modules& modules_;
  LaunchFilter& filter_;
  KernelTime& kernelTime_;
  LaunchTimes* const times_;
  std::vector<record::Kernel> kernels_;
  bool hasSeenKernel_ = false;
  // Launches of one kernel share their name's address, and names can be very long.
  const char* lastName_ = nullptr;
  record::TextId lastNameId_ = 0;
};

}  // namespace hotwarp::cuda
