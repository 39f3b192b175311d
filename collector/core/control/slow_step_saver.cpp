#include "core/control/slow_step_saver.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>

#include "core/control/standby_settings.h"

namespace hotwarp {
namespace {

constexpr uint64_t kRestOfStepNs = kSecond;
// Ranks that save within this time of each other were slow together.
constexpr time_t kTogetherSeconds = 2;

bool isRecent(const std::string& folder) {
  struct stat status{};
  return stat(folder.c_str(), &status) == 0 && time(nullptr) <= status.st_mtime + kTogetherSeconds;
}

std::string inWords(uint64_t durationNs) {
  char words[32];
  if (durationNs >= kSecond)
    std::snprintf(words, sizeof words, "%lu.%lu s", durationNs / kSecond, durationNs % kSecond * 10 / kSecond);
  else
    std::snprintf(words, sizeof words, "%lu ms", (durationNs + kMillisecond - 1) / kMillisecond);
  return words;
}

}  // namespace

SlowStepSaver::SlowStepSaver(Spool& spool, Ring& ring, Sources& sources)
    : spool_(spool), ring_(ring), sources_(sources) {
  const standby::Settings& settings = standby::settings();
  ring_.watchForSlowSteps(settings.keepLastNs && settings.slowStepSaves && !settings.slowStepPrefix.empty());
}

void SlowStepSaver::poll() {
  if (!ring_.hasSlowStep())
    dueNs_ = 0;
  else if (dueNs_ == 0)
    dueNs_ = nowNs() + kRestOfStepNs;
  if (dueNs_ == 0 || nowNs() < dueNs_) return;
  dueNs_ = 0;
  sources_.save();
  finish();
}

void SlowStepSaver::finish() {
  spool_.sync();
  if (const std::optional<SlowStep> step = ring_.slowStep()) save(*step);
}

void SlowStepSaver::save(const SlowStep& step) {
  Fact fact("slow-step");
  fact.with("symbol", spool_.textOf(step.name)).with("startNs", std::to_string(step.startNs));
  spool_.write(fact.with("gapNs", step.gapNs).with("usualNs", step.usualNs));
  const uint32_t endSegment = spool_.startSegment();
  spool_.sync();

  const std::string place = claimPlace();
  const bool isSaved = !place.empty() && ring_.linkInto(place, endSegment) &&
                       mknod((place + "/slow-step").c_str(), S_IFREG | 0666, 0) == 0;
  const int error = errno;
  const bool isLast = lastNumber_ >= standby::settings().slowStepSaves;
  ring_.watchForSlowSteps(!isLast);
  ring_.dismissSlowStep();
  const std::string outcome = isSaved ? "Saved in " + folderOf(place) + (isLast ? ", the last that may be saved" : "")
                              : error ? "It could not be saved: " + std::string(std::strerror(error))
                                      : "It is not saved, since the limit has been reached";
  dprintf(STDERR_FILENO, "hotwarp: slow step in process %d: a kernel came after %s, and usually comes within %s. %s\n",
          getpid(), inWords(step.gapNs).c_str(), inWords(step.usualNs).c_str(), outcome.c_str());
}

std::string SlowStepSaver::claimPlace() {
  const standby::Settings& settings = standby::settings();
  while (lastNumber_ < settings.slowStepSaves) {
    const std::string folder = settings.slowStepPrefix + std::to_string(++lastNumber_);
    if (mkdir(folder.c_str(), 0777) != 0 && errno != EEXIST) return "";
    if (!isRecent(folder)) continue;
    const std::string place = folder + "/" + std::string(baseName(ring_.folder()));
    return mkdir(place.c_str(), 0777) == 0 ? place : "";
  }
  errno = 0;
  return "";
}

}  // namespace hotwarp
