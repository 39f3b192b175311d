#include "backends/cuda/launch_filter.h"

#include <algorithm>

#include "core/control/window.h"
#include "core/system.h"

namespace hotwarp::cuda {
namespace {

constexpr size_t kRememberedChanges = 1 << 16;
constexpr uint64_t kSampleLagNs = 200 * kMillisecond;

}  // namespace

LaunchFilter::LaunchFilter(bool isStartedForWindows)
    : isRestricted_(window::isRestricted()), choosesSamples_(isRestricted_ && !isStartedForWindows) {}

void LaunchFilter::restart() {
  const std::lock_guard lock(mutex_);
  changes_ = {{0, 0, false}};
  lastCorrelation_ = 0;
  stuckIds_.clear();
}

bool LaunchFilter::addStuckId(uint32_t correlation) {
  const std::lock_guard lock(mutex_);
  return stuckIds_.insert(correlation).second;
}

void LaunchFilter::setHearing(bool isHearing) {
  const std::lock_guard lock(mutex_);
  isHearing_ = isHearing;
  if (!isHearing && changes_.back().isOpen) changes_.push_back({lastCorrelation_ + 1, nowNs(), false});
}

bool LaunchFilter::onRestrictedCall(uint32_t correlation, uint64_t timeNs) {
  const bool isOpen = window::isOpen(timeNs);
  if (isOpen) lastWantedNs_ = timeNs;
  const std::lock_guard lock(mutex_);
  lastCorrelation_ = std::max(lastCorrelation_, correlation);
  // Around a change, threads can come here in another order than that of their ids and times.
  Change& last = changes_.back();
  const bool isStuck = stuckIds_.count(correlation) > 0;
  // An opening that has only a stuck id gets its own from the next call of another thread.
  const uint32_t edge = !isStuck ? correlation : isOpen ? UINT32_MAX : lastCorrelation_ + 1;
  if (last.isOpen != isOpen && timeNs >= last.timeNs)
    changes_.push_back({edge, timeNs, isOpen});
  else if (last.isOpen && isOpen)
    last.firstCorrelation = std::min(last.firstCorrelation, edge);
  else if (isOpen && !isStuck)
    last.firstCorrelation = std::max(last.firstCorrelation, correlation + 1);
  if (changes_.size() > kRememberedChanges) changes_.pop_front();
  return isOpen;
}

bool LaunchFilter::keeps(uint32_t correlation, uint64_t startNs, bool isOfGraph) {
  if (!isRestricted_) return true;
  const std::lock_guard lock(mutex_);
  const bool isStuck = stuckIds_.count(correlation) > 0;
  // After a restart of tracing a graph's ids may be wrong too. Some work from around the window is the lesser evil.
  if ((isStuck || isOfGraph) && !choosesSamples_ && isHearing_) return true;
  // Work that has not finished has no start.
  const auto change = std::find_if(changes_.rbegin(), changes_.rend(), [&](const Change& each) {
    return isStuck ? startNs == 0 || each.timeNs <= startNs : each.firstCorrelation <= correlation;
  });
  if (change == changes_.rend() || !change->isOpen) return false;
  lastWantedNs_ = nowNs();
  return true;
}

bool LaunchFilter::wantsSamples() const {
  return !choosesSamples_ || window::isOpen(nowNs()) || nowNs() < lastWantedNs_ + kSampleLagNs;
}

void LaunchFilter::setWarmingUp(bool isWarmingUp) {
  const std::lock_guard lock(mutex_);
  if (isWarmingUp ? warmUps_++ == 0 : --warmUps_ == 0) warmUpEdgesNs_.push_back(nowNs());
}

bool LaunchFilter::wasWarmingUp(uint64_t timeNs) {
  const std::lock_guard lock(mutex_);
  return (std::upper_bound(warmUpEdgesNs_.begin(), warmUpEdgesNs_.end(), timeNs) - warmUpEdgesNs_.begin()) % 2 == 1;
}

}  // namespace hotwarp::cuda
