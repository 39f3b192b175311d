#pragma once

#include <map>
#include <tuple>

#include "core/spool/spool.h"

namespace hotwarp::cuda {

// Adds up PC samples over a window that grows with the run, so that an hour does not fill the disk
// and a kill loses at most a twentieth of them.
class SampleTally {
 public:
  SampleTally(Spool& spool, uint32_t device);

  void add(uint64_t moduleCrc, record::TextId function, uint32_t offset, record::TextId stall, uint32_t samples) {
    counts_[{moduleCrc, function, offset, stall}] += samples;
  }
  void addTotals(uint64_t total, uint64_t dropped, uint64_t outsideKernels);

  bool isDue() const;
  void write(uint32_t periodLog2);

 private:
  Spool& spool_;
  const uint64_t firstStartNs_;
  record::SampleBatch batch_;
  std::map<std::tuple<uint64_t, record::TextId, uint32_t, record::TextId>, uint32_t> counts_;
};

}  // namespace hotwarp::cuda
