#include "core/spool/slow_steps.h"

#include <algorithm>
#include <vector>

#include "core/system.h"

namespace hotwarp {
namespace {

constexpr uint64_t kBlockGaps = 4, kBlockNs = 250 * kMillisecond, kLeastBlocks = 4;
constexpr uint64_t kSlowFactor = 3, kSpreadFactor = 10, kPhaseFactor = 4;
// Schedulers delay any program by less.
constexpr uint64_t kLeastDelayNs = 50 * kMillisecond;
// Past this it starts afresh, for a program that keeps making new kernels.
constexpr size_t kMaxNames = 1 << 15;

uint64_t slowBeyondNs(uint64_t usualNs) { return std::max(kSlowFactor * usualNs, usualNs + kLeastDelayNs); }

uint64_t percentile(std::vector<uint64_t>& values, size_t percent) {
  const auto wanted = values.begin() + (values.size() - 1) * percent / 100;
  std::nth_element(values.begin(), wanted, values.end());
  return *wanted;
}

}  // namespace

// A slow gap counts only up to the limit, so one does not hide the next, and many still become usual.
void SlowSteps::Rhythm::learn(uint64_t gapNs, uint64_t timeNs) {
  blockLongestNs = std::max(blockLongestNs, usualNs ? std::min(gapNs, limitNs) : gapNs);
  if (++blockGaps < kBlockGaps || timeNs - blockStartNs < kBlockNs) return;
  longestNs[blocks++ % longestNs.size()] = blockLongestNs;
  blockStartNs = timeNs;
  blockGaps = blockLongestNs = 0;
  if (blocks < kLeastBlocks) return;
  std::vector<uint64_t> known(longestNs.begin(), longestNs.begin() + std::min(blocks, longestNs.size()));
  usualNs = percentile(known, 50);
  limitNs = std::max(slowBeyondNs(usualNs), usualNs + kSpreadFactor * (percentile(known, 90) - usualNs));
}

void SlowSteps::see(record::TextId name, uint64_t startNs) {
  if (byName_.size() > kMaxNames) byName_.clear();
  Rhythm& rhythm = byName_[name];
  ++launches_;
  latestNs_ = std::max(latestNs_, startNs);
  if (startNs == 0 || rhythm.lastNs == 0) {
    rhythm.blockStartNs = startNs;
    rhythm.steadySinceLaunch = launches_;
  } else if (startNs < rhythm.lastNs) {
    if (found_ && found_->name == name && startNs > found_->startNs && startNs < found_->startNs + found_->gapNs)
      found_.reset();
    return;
  } else {
    const uint64_t gapNs = startNs - rhythm.lastNs;
    if (rhythm.usualNs != 0 && gapNs > rhythm.limitNs) {
      judge({name, rhythm.lastNs, gapNs, rhythm.usualNs}, rhythm);
      rhythm.steadySinceLaunch = launches_;
    }
    rhythm.learn(gapNs, startNs);
  }
  rhythm.lastNs = startNs;
  rhythm.lastLaunch = launches_;
}

// Of the names that tell of one slow step, the rarest has the gap that is most like the step itself.
void SlowSteps::judge(const SlowStep& gap, const Rhythm& rhythm) {
  if (gap.startNs < dismissedNs_) return;
  if (kPhaseFactor * (launches_ - rhythm.lastLaunch) > rhythm.lastLaunch - rhythm.steadySinceLaunch) return;
  if (found_ && (gap.usualNs <= found_->usualNs || gap.startNs >= found_->startNs + found_->gapNs)) return;
  if (gap.gapNs > slowBeyondNs(usualOfRarerNamesNs())) found_ = gap;
}

uint64_t SlowSteps::usualOfRarerNamesNs() const {
  std::vector<uint64_t> usualNs;
  for (const auto& [name, rhythm] : byName_)
    if (rhythm.usualNs != 0) usualNs.push_back(rhythm.usualNs);
  return percentile(usualNs, 75);
}

void SlowSteps::dismiss() {
  found_.reset();
  dismissedNs_ = latestNs_;
}

}  // namespace hotwarp
