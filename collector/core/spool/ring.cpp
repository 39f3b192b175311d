#include "core/spool/ring.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "core/spool/record_bytes.h"
#include "core/system.h"

namespace hotwarp {
namespace {

constexpr size_t kMaxSegmentBytes = 16 << 20;
constexpr uint64_t kLeastSegments = 8, kStillGrowing = UINT64_MAX;
// The launch of the kernel that hangs may come a little after the last work that ended.
constexpr uint64_t kKeptAfterWorkNs = kSecond;

bool isWork(uint32_t type) {
  return type == record::Kernel::kType || type == record::Memcpy::kType || type == record::Memset::kType ||
         type == record::CommandBufferRun::kType;
}

}  // namespace

Ring::Ring(std::string folder, uint64_t keepLastNs, uint64_t maxBytes)
    : folder_(std::move(folder)), keepLastNs_(keepLastNs), maxBytes_(maxBytes), definitions_(definitionsPath(), true) {}

size_t Ring::segmentBytes() const { return std::min<uint64_t>(kMaxSegmentBytes, maxBytes_ / kLeastSegments); }

std::string Ring::pathOf(uint32_t number) const {
  char name[32];
  std::snprintf(name, sizeof name, "/segment-%08u", number);
  return folder_ + name;
}

void Ring::define(std::string records) {
  if (!records.empty()) unwritten_.push_back(std::move(records));
}

bool Ring::writeDefinitions() {
  // Days may pass between windows, and temporary folders get cleaned. The outer one may be that of the sockets.
  if (segments_.back().bytes == 0) {
    mkdir(folderOf(folder_).c_str(), 0700);
    if (!definitions_.restore()) return false;
  }
  for (; !unwritten_.empty(); unwritten_.pop_front()) {
    std::string& records = unwritten_.front();
    std::string_view rest = records;
    if (definitions_.write(rest)) continue;
    records.erase(0, records.size() - rest.size());
    return false;
  }
  return true;
}

void Ring::write(std::string_view events) {
  const std::lock_guard lock(mutex_);
  if (isRemoved_) return;
  size_t from = 0;
  forEachRecord(events, [&](uint32_t type, size_t body) {
    if (isWork(type)) noteWork(structAt<record::Work>(events, body));
    if (type == record::Kernel::kType && watchesSteps_) {
      const auto kernel = structAt<record::Kernel>(events, body);
      steps_.see(kernel.name, kernel.work.startNs);
      if (steps_.found().has_value() != hasSlowStep_) hasSlowStep_ = !hasSlowStep_;
    }
    if (type != record::Segment::kType) return;
    const size_t start = body - sizeof(record::Header);
    writeToSegment(events.substr(from, start - from));
    from = start;
    startSegment(structAt<record::Segment>(events, body));
  });
  const bool hasStartedSegment = growing_ && segments_.back().bytes == 0;
  writeToSegment(events.substr(from));
  if (hasStartedSegment || !growing_) expire();
}

void Ring::rest() {
  const std::lock_guard lock(mutex_);
  growing_.reset();
  expire();
}

// Work that never ended has no time. It keeps its segment, and leaves the ring where the program stopped.
void Ring::noteWork(const record::Work& work) {
  lastWorkNs_ = std::max(lastWorkNs_, work.endNs);
  if (growing_) segments_.back().hasWork = true;
}

// After a failed write a window stays ended. A flight recorder tries again, but leaves a number out to show the loss.
void Ring::startSegment(const record::Segment& start) {
  if (!segments_.empty()) segments_.back().endNs = std::min(segments_.back().endNs, start.startNs);
  growing_.reset();
  newest_ = start;
  if (failed_ && failed_->awakeSinceNs == start.awakeSinceNs && (!keepLastNs_ || start.number == failed_->number + 1))
    return;
  segments_.push_back({start.number, start.startNs, kStillGrowing, 0, false});
  growing_.emplace(pathOf(start.number));
}

void Ring::writeToSegment(std::string_view events) {
  if (!growing_) return;
  Segment& segment = segments_.back();
  if (std::string_view rest = events; writeDefinitions() && growing_->write(rest)) {
    segment.bytes += events.size();
    endNumber_ = segment.number + 1;
    writtenNs_ = nowNs();
    return;
  }
  const int error = errno;
  failed_ = newest_;
  growing_.reset();
  // A segment holds only whole records.
  const std::string path = pathOf(segment.number);
  if (segment.bytes == 0 || truncate(path.c_str(), segment.bytes) != 0) {
    unlink(path.c_str());
    segments_.pop_back();
  }
  error_ = error;
}

bool Ring::hasExpired(const Segment& segment) const {
  if (!keepLastNs_) return true;
  if (segment.endNs == kStillGrowing || hasSlowStep_) return false;
  const bool isIdle = !segment.hasWork && segment.startNs > lastWorkNs_ + kKeptAfterWorkNs;
  return segment.endNs + keepLastNs_ < (isIdle ? newest_.startNs : settledWorkNs_);
}

void Ring::expire() {
  uint64_t bytes = 0;
  for (const Segment& segment : segments_) bytes += segment.bytes;
  const uint32_t keptFrom = std::min<uint32_t>(pinnedFrom_, growing_ ? newest_.number : UINT32_MAX);
  const auto removeIf = [&](auto isUnwanted) {
    const auto isRemoved = [&](const Segment& segment) {
      if (segment.number >= keptFrom || !isUnwanted(segment)) return false;
      unlink(pathOf(segment.number).c_str());
      bytes -= segment.bytes;
      return true;
    };
    segments_.erase(std::remove_if(segments_.begin(), segments_.end(), isRemoved), segments_.end());
  };
  removeIf([&](const Segment& segment) { return hasExpired(segment); });
  removeIf([&](const Segment&) { return bytes + segmentBytes() > maxBytes_; });
  // Work counts one segment late, so that the end of a long step cannot remove what preceded it before it is noticed.
  settledWorkNs_ = lastWorkNs_;
}

uint32_t Ring::pinAll() {
  const std::lock_guard lock(mutex_);
  return pinnedFrom_ = segments_.empty() ? endNumber_.load() : segments_.front().number;
}

std::optional<SlowStep> Ring::slowStep() {
  const std::lock_guard lock(mutex_);
  return watchesSteps_ ? steps_.found() : std::nullopt;
}

void Ring::dismissSlowStep() {
  const std::lock_guard lock(mutex_);
  steps_.dismiss();
  hasSlowStep_ = false;
}

bool Ring::linkInto(const std::string& folder, uint32_t endNumber) {
  const std::lock_guard lock(mutex_);
  const auto isLinked = [&](const std::string& path) {
    return link(path.c_str(), (folder + path.substr(folder_.size())).c_str()) == 0;
  };
  const auto isDone = [&](const Segment& segment) {
    return segment.number >= endNumber || isLinked(pathOf(segment.number));
  };
  return isLinked(definitionsPath()) && std::all_of(segments_.begin(), segments_.end(), isDone);
}

void Ring::remove() {
  const std::lock_guard lock(mutex_);
  isRemoved_ = true;
  for (const Segment& segment : segments_) unlink(pathOf(segment.number).c_str());
  unlink(definitionsPath().c_str());
  rmdir(folder_.c_str());
}

}  // namespace hotwarp
