#include "core/control/window.h"

#include <atomic>

#include "core/control/settings.h"
#include "core/control/standby_settings.h"
#include "core/system.h"

namespace hotwarp::window {
namespace {

// Waking takes up to a few tenths of a second.
constexpr uint64_t kWakeAheadNs = 500 * kMillisecond;
// A trigger often comes again, and waking for each would disturb the program more than staying awake.
constexpr uint64_t kLingerNs = 2 * kSecond;

struct Conditions {
  // The launcher gives its own start, so that all processes share one window.
  const uint64_t startNs = numberSetting(env::kStartNs) ? numberSetting(env::kStartNs) : nowNs();
  const uint64_t delayNs = numberSetting(env::kDelayNs), durationNs = numberSetting(env::kDurationNs);
  const std::string range = environment(env::kRange);
  const bool needsProfilerOn = numberSetting(env::kProfilerApi) != 0;
  const bool restricts = delayNs || durationNs || !range.empty() || needsProfilerOn || standby::sleeps();
};

const Conditions& conditions() {
  static const auto& read = *new Conditions;
  return read;
}

std::atomic<bool> profilerOn{false};
std::atomic<int> openTriggers{0};
std::atomic<uint64_t> awakeFromNs{0}, asleepFromNs{UINT64_MAX}, lingersUntilNs{0};
std::atomic<void (*)()> waker{nullptr};

bool isInTime(const Conditions& required, uint64_t timeNs, uint64_t aheadNs) {
  const uint64_t opensNs = required.startNs + required.delayNs;
  return (required.delayNs == 0 || timeNs + aheadNs >= opensNs) &&
         (required.durationNs == 0 || timeNs < opensNs + required.durationNs);
}

bool isTriggered(const Conditions& required) {
  return (required.range.empty() || openTriggers > 0) && (!required.needsProfilerOn || profilerOn);
}

void afterTriggerBegins() {
  if (const auto wake = waker.load()) wake();
}

void beforeTriggerEnds() {
  if (isTriggered(conditions())) lingersUntilNs = nowNs() + kLingerNs;
}

}  // namespace

bool isRestricted() { return conditions().restricts; }

bool isOpen(uint64_t timeNs) {
  const Conditions& required = conditions();
  if (!required.restricts) return true;
  return isAwake(timeNs) && isInTime(required, timeNs, 0) && isTriggered(required);
}

void setAwakeFrom(uint64_t timeNs) {
  awakeFromNs = timeNs;
  asleepFromNs = UINT64_MAX;
}

void setAsleepFrom(uint64_t timeNs) { asleepFromNs = timeNs; }

bool isAwake(uint64_t timeNs) { return timeNs < asleepFromNs && timeNs >= awakeFromNs; }

bool needsCollector(uint64_t timeNs) {
  const Conditions& required = conditions();
  return isInTime(required, timeNs, kWakeAheadNs) && (isTriggered(required) || timeNs < lingersUntilNs);
}

void setWaker(void (*wake)()) { waker = wake; }

void setProfilerOn(bool on) {
  if (!on) beforeTriggerEnds();
  profilerOn = on;
  if (on) afterTriggerBegins();
}

bool hasTriggerRange() { return !conditions().range.empty(); }
bool isTriggerRange(std::string_view name) { return !name.empty() && name == conditions().range; }

void enterTriggerRange() {
  ++openTriggers;
  afterTriggerBegins();
}

void leaveTriggerRange() {
  beforeTriggerEnds();
  --openTriggers;
}

}  // namespace hotwarp::window
