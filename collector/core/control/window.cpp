#include "core/control/window.h"

#include <atomic>

#include "core/control/settings.h"
#include "core/system.h"

namespace hotwarp::window {
namespace {

struct Conditions {
  // The launcher gives its own start, so that all processes share one window.
  const uint64_t startNs = numberSetting(env::kStartNs) ? numberSetting(env::kStartNs) : nowNs();
  const uint64_t delayNs = numberSetting(env::kDelayNs), durationNs = numberSetting(env::kDurationNs);
  const std::string range = environment(env::kRange);
  const bool needsProfilerOn = numberSetting(env::kProfilerApi) != 0;
  const bool restricts = delayNs || durationNs || !range.empty() || needsProfilerOn;
};

const Conditions& conditions() {
  static const auto& read = *new Conditions;
  return read;
}

std::atomic<bool> profilerOn{false};
std::atomic<int> openTriggers{0};

}  // namespace

bool isRestricted() { return conditions().restricts; }

bool isOpen(uint64_t timeNs) {
  const Conditions& required = conditions();
  if (!required.restricts) return true;
  const uint64_t opensNs = required.startNs + required.delayNs;
  const bool isInTime = (required.delayNs == 0 || timeNs >= opensNs) &&
                        (required.durationNs == 0 || timeNs < opensNs + required.durationNs);
  return isInTime && (required.range.empty() || openTriggers > 0) && (!required.needsProfilerOn || profilerOn);
}

void setProfilerOn(bool on) { profilerOn = on; }
bool isTriggerRange(std::string_view name) { return !name.empty() && name == conditions().range; }
void enterTriggerRange() { ++openTriggers; }
void leaveTriggerRange() { --openTriggers; }

}  // namespace hotwarp::window
