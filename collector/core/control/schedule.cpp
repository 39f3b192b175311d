#include "core/control/schedule.h"

#include <algorithm>
#include <cmath>

#include "core/control/settings.h"
#include "core/system.h"

namespace hotwarp {
namespace {

constexpr size_t kSizesPerKernel = 3;
// About what it costs to leave a facility and come back.
constexpr uint64_t kLingerNs = 500 * kMillisecond;
// Counts, counters and back to sampling.
constexpr size_t kStintsPerRound = 3;
// A kind of launch carries time once it has taken this long, and this share of all kernels' time.
constexpr double kCarriedNs = 2 * kMillisecond, kCarriedShare = 0.03;
// Launches of one code and size, with times within this factor, are alike.
constexpr double kAlikeFactor = 1.5;
constexpr size_t kUsualSubjectsPerKernel = 8;

// Sizes are a factor of 16 apart.
int sizeOf(const Schedule::Launch& launch) { return std::ilogb(launch.threads + 1) / 4; }

}  // namespace

Schedule::Schedule() {
  for (const std::string& name : split(setting(env::kPasses), ',')) {
    passes_.push_back(startsWith(name, "counters") ? Pass::kHardwareCounters : Pass::kSassMetrics);
    repeatsLast_ = name.back() == '*';
  }
}

bool Schedule::carriesUnmeasuredTime(const Launch& launch, const std::deque<Subject>& subjects) {
  const LaunchTimes::Estimate own = times_.of(launch.kind);
  if (own.totalNs < kCarriedNs || own.share < kCarriedShare) return false;
  return std::none_of(subjects.begin(), subjects.end(), [&](const Subject& subject) {
    const LaunchTimes::Estimate measured = times_.of(subject.first.kind);
    const bool isAlike = subject.first.code == launch.code && sizeOf(subject.first) == sizeOf(launch) &&
                         std::max(own.meanNs, measured.meanNs) < kAlikeFactor * std::min(own.meanNs, measured.meanNs);
    // Past the usual number, only a kind that has become the costliest is worth the wait.
    return isAlike || (subjects.size() >= kUsualSubjectsPerKernel && own.totalNs < measured.totalNs);
  });
}

Schedule::Subject& Schedule::subjectOf(const Launch& launch) {
  std::deque<Subject>& subjects = subjects_[launch.kernel];
  Subject* notSmaller = nullptr;
  for (Subject& subject : subjects) {
    const int size = sizeOf(subject.first);
    if (subject.first.kind == launch.kind && size == sizeOf(launch)) return subject;
    if (size >= sizeOf(launch) && (!notSmaller || size < sizeOf(notSmaller->first))) notSmaller = &subject;
  }
  // Past the limit on sizes only a larger one is new, since a warm-up is often small.
  const bool isNewSize =
      !notSmaller || (subjects.size() < kSizesPerKernel && sizeOf(notSmaller->first) != sizeOf(launch));
  return isNewSize || carriesUnmeasuredTime(launch, subjects) ? subjects.emplace_back(Subject{launch}) : *notSmaller;
}

Pass Schedule::nextPassOf(Subject& subject, const Launch& launch) const {
  while (subject.passesDone < passes_.size() && isBroken_[passes_[subject.passesDone]]) ++subject.passesDone;
  if (subject.hasStandIn && launch.kind != subject.first.kind) return Pass::kNone;
  return subject.passesDone < passes_.size() ? passes_[subject.passesDone] : Pass::kNone;
}

bool Schedule::wants(const Launch& launch) { return nextPassOf(subjectOf(launch), launch) != Pass::kNone; }

Schedule::Step Schedule::next(const Launch& launch, bool isWanted) {
  Subject& subject = subjectOf(launch);
  const Pass wanted = isWanted ? nextPassOf(subject, launch) : Pass::kNone;
  if (subject.passedOverInStint != stints_) subject.passedOver = 0, subject.passedOverInStint = stints_;

  // A kernel may never come again, or come only in one burst. Otherwise patience grows with every round of changes.
  const bool isUrgent = subject.launches++ == 0 || previous_ == &subject || (repeatsLast_ && wanted != Pass::kNone);
  previous_ = &subject;
  if (wanted != facility_ && facility_ != Pass::kNone && !isUrgent &&
      subject.passedOver++ < stints_ / kStintsPerRound && nowNs() < usefulNs_ + kLingerNs)
    return {facility_, false};
  if (wanted == Pass::kNone) return {wanted, false};
  const bool isRepeated = repeatsLast_ && subject.passesDone + 1 == passes_.size();
  if (subject.passesDone == 0 && !isRepeated) subject.first = launch;
  subject.hasStandIn = !isRepeated && launch.kind != subject.first.kind;
  if (!isRepeated && !subject.hasStandIn) ++subject.passesDone;
  usefulNs_ = nowNs();
  return {wanted, true};
}

void Schedule::onFacilityChanged(Pass facility) {
  facility_ = facility;
  usefulNs_ = nowNs() + kLingerNs;
  ++stints_;
}

void Schedule::giveUp(Pass pass) { isBroken_[pass] = true; }

}  // namespace hotwarp
