#include "core/control/schedule.h"

#include <algorithm>
#include <cmath>

#include "core/control/settings.h"
#include "core/system.h"

namespace hotwarp {
namespace {

constexpr size_t kSizesPerKernel = 3;
// About what it costs to leave a profiling mode and come back.
constexpr uint64_t kLingerNs = 500 * kMillisecond;
// An interval is the time between two changes of mode. A round is SASS metrics, hardware counters and PC sampling.
constexpr size_t kIntervalsPerRound = 3;
// A kind of launch is significant once it has taken this long, and this share of all kernels' time.
constexpr double kSignificantNs = 2 * kMillisecond, kSignificantShare = 0.03;
// Launches of one code and size, with times within this factor, are similar.
constexpr double kSimilarTimeFactor = 1.5;
constexpr size_t kUsualGroupsPerKernel = 8;

// Size classes are a factor of 16 apart.
int sizeClassOf(const Schedule::Launch& launch) { return std::ilogb(launch.threads + 1) / 4; }

}  // namespace

Schedule::Schedule() {
  for (const std::string& name : split(setting(env::kPasses), ',')) {
    passes_.push_back(startsWith(name, "counters") ? Pass::kHardwareCounters : Pass::kSassMetrics);
    repeatsLast_ = name.back() == '*';
  }
}

bool Schedule::isSignificantAndUnmeasured(const Launch& launch, const std::deque<LaunchGroup>& groups) {
  const LaunchTimes::Estimate estimate = times_.of(launch.kind);
  if (estimate.totalNs < kSignificantNs || estimate.share < kSignificantShare) return false;
  return std::none_of(groups.begin(), groups.end(), [&](const LaunchGroup& group) {
    const LaunchTimes::Estimate measured = times_.of(group.first.kind);
    const bool isSimilar =
        group.first.code == launch.code && sizeClassOf(group.first) == sizeClassOf(launch) &&
        std::max(estimate.meanNs, measured.meanNs) < kSimilarTimeFactor * std::min(estimate.meanNs, measured.meanNs);
    // Past the usual number, only a kind that has become the costliest is worth the wait.
    return isSimilar || (groups.size() >= kUsualGroupsPerKernel && estimate.totalNs < measured.totalNs);
  });
}

Schedule::LaunchGroup& Schedule::groupOf(const Launch& launch) {
  std::deque<LaunchGroup>& groups = groups_[launch.kernel];
  LaunchGroup* notSmaller = nullptr;
  for (LaunchGroup& group : groups) {
    const int size = sizeClassOf(group.first);
    if (group.first.kind == launch.kind && size == sizeClassOf(launch)) return group;
    if (size >= sizeClassOf(launch) && (!notSmaller || size < sizeClassOf(notSmaller->first))) notSmaller = &group;
  }
  // Past the limit on sizes only a larger one is new, since a warm-up is often small.
  const bool isNewSize =
      !notSmaller || (groups.size() < kSizesPerKernel && sizeClassOf(notSmaller->first) != sizeClassOf(launch));
  return isNewSize || isSignificantAndUnmeasured(launch, groups) ? groups.emplace_back(LaunchGroup{launch})
                                                                 : *notSmaller;
}

Pass Schedule::nextPassOf(LaunchGroup& group, const Launch& launch) const {
  while (group.passesDone < passes_.size() && isBroken_[passes_[group.passesDone]]) ++group.passesDone;
  if (group.hasSubstitute && launch.kind != group.first.kind) return Pass::kNone;
  return group.passesDone < passes_.size() ? passes_[group.passesDone] : Pass::kNone;
}

bool Schedule::wants(const Launch& launch) { return nextPassOf(groupOf(launch), launch) != Pass::kNone; }

Schedule::Step Schedule::next(const Launch& launch, bool isWanted) {
  LaunchGroup& group = groupOf(launch);
  const Pass wanted = isWanted ? nextPassOf(group, launch) : Pass::kNone;
  if (group.skippedInInterval != intervals_) group.skippedLaunches = 0, group.skippedInInterval = intervals_;

  // A kernel may never come again, or come only in one burst. Otherwise patience grows with every round of changes.
  const bool isUrgent = group.launches++ == 0 || previous_ == &group || (repeatsLast_ && wanted != Pass::kNone);
  previous_ = &group;
  if (wanted != mode_ && mode_ != Pass::kNone && !isUrgent &&
      group.skippedLaunches++ < intervals_ / kIntervalsPerRound && nowNs() < lastUsefulNs_ + kLingerNs)
    return {mode_, false};
  if (wanted == Pass::kNone) return {wanted, false};
  const bool isRepeated = repeatsLast_ && group.passesDone + 1 == passes_.size();
  if (group.passesDone == 0 && !isRepeated) group.first = launch;
  group.hasSubstitute = !isRepeated && launch.kind != group.first.kind;
  if (!isRepeated && !group.hasSubstitute) ++group.passesDone;
  lastUsefulNs_ = nowNs();
  return {wanted, true};
}

void Schedule::onModeChanged(Pass mode) {
  mode_ = mode;
  lastUsefulNs_ = nowNs() + kLingerNs;
  ++intervals_;
}

void Schedule::giveUp(Pass pass) { isBroken_[pass] = true; }

}  // namespace hotwarp
