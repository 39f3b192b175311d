#include "backends/cuda/sample_tally.h"

#include <algorithm>
#include <vector>

#include "core/control/standby_settings.h"
#include "core/system.h"

namespace hotwarp::cuda {

SampleTally::SampleTally(Spool& spool, uint32_t device)
    : spool_(spool), firstStartNs_(nowNs()), batch_{firstStartNs_, 0, 0, 0, 0, device, 0} {}

void SampleTally::addTotals(uint64_t total, uint64_t dropped, uint64_t outsideKernels) {
  batch_.total += total;
  batch_.dropped += dropped;
  batch_.outsideKernels += outsideKernels;
}

bool SampleTally::isDue() const {
  // On standby each segment has its own samples, since any may be the first that is kept.
  static const uint64_t longestNs = standby::isOn() ? 400 * kMillisecond : 30 * kSecond;
  const uint64_t windowNs = std::clamp((batch_.startNs - firstStartNs_) / 20, 100 * kMillisecond, longestNs);
  return nowNs() - batch_.startNs >= windowNs;
}

void SampleTally::write(uint32_t periodLog2) {
  std::vector<record::SampleCount> counts;
  counts.reserve(counts_.size());
  for (const auto& [key, samples] : counts_) {
    const auto& [moduleCrc, function, offset, stall] = key;
    counts.push_back({moduleCrc, function, stall, offset, samples});
  }
  batch_.endNs = nowNs();
  batch_.periodLog2 = periodLog2;
  if (batch_.total > 0 || !counts.empty())
    spool_.write(batch_, {reinterpret_cast<const char*>(counts.data()), counts.size() * sizeof(record::SampleCount)});
  counts_.clear();
  batch_ = {batch_.endNs, 0, 0, 0, 0, batch_.device, 0};
}

}  // namespace hotwarp::cuda
