#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "core/spool/call_lane.h"
#include "core/spool/event_queue.h"
#include "core/spool/fact.h"
#include "core/spool/record_bytes.h"
#include "core/spool/ring.h"
#include "core/system.h"

namespace hotwarp {

// One process's append-only file, or on standby its ring. Any thread may write; only the spool's own thread touches the
// disk.
class Spool {
 public:
  explicit Spool(std::string path, Ring* ring = nullptr);
  // Writes the rest first.
  ~Spool();

  template <typename Record>
  void write(const Record& body, std::string_view tail = {}) {
    std::unique_lock lock(mutex_);
    waitForRoom(lock);
    appendRecord(body, tail);
  }

  // Writes them all under one lock, so that a thread with many records does not keep stopping the others. The calls so
  // far go first.
  template <typename Record>
  void writeAll(const std::vector<Record>& bodies) {
    std::unique_lock lock(mutex_);
    waitForRoom(lock);
    takeCalls();
    for (const Record& body : bodies) appendRecord(body);
  }

  // Writes a record with a tail of many megabytes. The tail is not copied, and takes none of the room that other
  // writers wait for.
  template <typename Record>
  void handOver(const Record& body, std::string tail) {
    handOver(Record::kType, bytesOf(body), std::move(tail));
  }

  void write(const Fact& fact, uint64_t timeNs = nowNs());
  // Calls are written while the program waits, so they have a cheaper way in. Other records may overtake them.
  void write(const record::Call& call);

  // One end of a range, now and on this thread. A ring carries the open ranges into each segment, also those that began
  // while it slept. The default domain is empty, as is the name of an edge that ends a range.
  void writeRange(record::RangeEdge::Edge edge, uint64_t id, std::string_view name, std::string_view domain);

  // A ring never forgets its definitions, so what may be new in every event must go into the segments. These do that,
  // and are otherwise `intern` and `write`.
  template <typename Record>
  void writeWithText(Record body, record::TextId Record::* field, std::string_view text) {
    std::unique_lock lock(mutex_);
    waitForRoom(lock);
    body.*field = events_ ? events_->textInSegment(text) : internLocked(text);
    appendRecord(body);
  }
  // The first fact of each identity is a definition, up to a limit.
  void writeRecurring(const Fact& fact, std::string_view identity);
  // Only for a ring.
  void writeWithStack(record::HostSample sample, std::string_view frames);
  bool isRing() const { return ring_; }

  // Ids stay valid for the life of the spool, so callers may keep them.
  record::TextId intern(std::string_view text);
  record::TextId intern(const char* text) { return text ? intern(std::string_view(text)) : 0; }

  // It searches the whole table. Empty if the text is no longer there.
  std::string textOf(record::TextId id);

  const std::string& path() const { return path_; }

  // For a ring, which drops events unless its segments are open. Each returns the number of the segment that is next.
  uint32_t openSegments();
  uint32_t startSegment();
  uint32_t closeSegments();

  // Returns once everything written so far is in the file.
  void sync();

  // Says on standard error, once, if writing has failed. The spool's own thread has no standard error.
  void tellFailure();

 private:
  template <typename Record>
  void appendRecord(const Record& body, std::string_view tail = {}) {
    append(Record::kType, bytesOf(body), tail);
  }

  void handOver(uint32_t type, std::string_view body, std::string tail);
  void takeCalls();
  void waitForRoom(std::unique_lock<std::mutex>& lock);
  void append(uint32_t type, std::string_view body, std::string_view tail);
  record::TextId internLocked(std::string_view text);
  size_t pendingBytes() const { return pending_.size() + (events_ ? events_->size() : 0); }
  void hurry();
  void writeUntilClosed();
  void noteFailure(int error);

  const std::string path_;
  Ring* const ring_;

  std::mutex mutex_;
  std::condition_variable wanted_, drained_;
  // The file goes on with the sealed pieces, and then with what is pending.
  std::vector<std::string> sealed_;
  std::string pending_;
  // With a ring, those two have only the definitions.
  std::optional<EventQueue> events_;
  uint64_t appendedBytes_ = 0, writtenBytes_ = 0, takenBatches_ = 0, writtenBatches_ = 0;
  bool failed_ = false, isHurried_ = false, isClosing_ = false, isWriting_ = true;
  std::atomic<int> untoldError_{0};
  CallLane lanes_[16];

  std::unordered_map<std::string, record::TextId> texts_;
  std::unordered_set<size_t> factIdentities_;
  std::string lookupKey_;
  size_t textBytes_ = 0;
  record::TextId lastTextId_ = 0;
};

}  // namespace hotwarp
