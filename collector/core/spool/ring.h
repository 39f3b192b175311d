#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <optional>

#include "core/spool/appended_file.h"
#include "core/spool/slow_steps.h"

namespace hotwarp {

// The folder into which a process on standby records: its definitions, and the segments that are still wanted.
// docs/formats.md describes it. Only the spool's thread opens files.
class Ring {
 public:
  // With no `keepLastNs` it keeps only what is pinned.
  Ring(std::string folder, uint64_t keepLastNs, uint64_t maxBytes);

  const std::string& folder() const { return folder_; }
  std::string definitionsPath() const { return folder_ + "/definitions"; }
  uint64_t keepLastNs() const { return keepLastNs_; }
  size_t segmentBytes() const;

  // For the spool's thread. Definitions wait in memory until `write`, and stay there if that fails.
  void define(std::string records);
  void write(std::string_view events);
  // For the spool's thread, between windows.
  void rest();

  // No segment from this number on expires.
  void pinFrom(uint32_t number) { pinnedFrom_ = number; }
  void unpin() { pinnedFrom_ = UINT32_MAX; }
  // Returns the number of the oldest.
  uint32_t pinAll();
  // One past the newest segment that has reached the disk.
  uint32_t endNumber() const { return endNumber_; }

  // The errno of a write that has failed since this was last asked, or 0.
  int takeError() { return error_.exchange(0); }
  // When a write last succeeded.
  uint64_t writtenNs() const { return writtenNs_; }

  // Nothing expires by age from when a slow step is found until it is dismissed.
  void watchForSlowSteps(bool isOn) { watchesSteps_ = isOn; }
  bool hasSlowStep() const { return hasSlowStep_; }
  std::optional<SlowStep> slowStep();
  void dismissSlowStep();

  // Links the definitions, and the segments before `endNumber`, into a folder. False, with errno set, on failure.
  bool linkInto(const std::string& folder, uint32_t endNumber);
  // Removes the folder for good.
  void remove();

 private:
  struct Segment {
    uint32_t number;
    uint64_t startNs, endNs, bytes;
    bool hasWork;
  };

  std::string pathOf(uint32_t number) const;
  bool writeDefinitions();
  void startSegment(const record::Segment& start);
  void writeToSegment(std::string_view events);
  void noteWork(const record::Work& work);
  bool hasExpired(const Segment& segment) const;
  void expire();

  const std::string folder_;
  const uint64_t keepLastNs_, maxBytes_;
  std::atomic<uint32_t> pinnedFrom_{UINT32_MAX}, endNumber_{1};
  std::atomic<int> error_{0};
  std::atomic<bool> watchesSteps_{false}, hasSlowStep_{false};
  std::atomic<uint64_t> writtenNs_{0};

  std::mutex mutex_;
  bool isRemoved_ = false;
  AppendedFile definitions_;
  std::deque<std::string> unwritten_;
  std::deque<Segment> segments_;
  // The file of the last of them, while it grows.
  std::optional<AppendedFile> growing_;
  record::Segment newest_{};
  std::optional<record::Segment> failed_;
  uint64_t lastWorkNs_ = 0, settledWorkNs_ = 0;
  SlowSteps steps_;
};

}  // namespace hotwarp
