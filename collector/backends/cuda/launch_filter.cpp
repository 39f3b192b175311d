#include "backends/cuda/launch_filter.h"

#include <algorithm>

#include "core/control/standby_settings.h"
#include "core/control/window.h"
#include "core/system.h"

namespace hotwarp::cuda {
namespace {

constexpr size_t kRememberedChanges = 1 << 16;
constexpr uint64_t kSampleLagNs = 200 * kMillisecond;

}  // namespace

LaunchFilter::LaunchFilter()
    : isRestricted_(window::isRestricted()), choosesSamples_(isRestricted_ && !standby::isOn()) {}

void LaunchFilter::restart() {
  const std::lock_guard lock(mutex_);
  changes_ = {{0, false}};
}

bool LaunchFilter::onRestrictedCall(uint32_t correlation, uint64_t timeNs) {
  const bool isOpen = window::isOpen(timeNs);
  if (isOpen) lastWantedNs_ = timeNs;
  const std::lock_guard lock(mutex_);
  if (changes_.back().isOpen != isOpen) changes_.push_back({correlation, isOpen});
  if (changes_.size() > kRememberedChanges) changes_.pop_front();
  return isOpen;
}

bool LaunchFilter::keeps(uint32_t correlation) {
  if (!isRestricted_) return true;
  const std::lock_guard lock(mutex_);
  auto change = changes_.rbegin();
  while (change != changes_.rend() && change->firstCorrelation > correlation) ++change;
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
