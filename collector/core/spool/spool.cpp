#include "core/spool/spool.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <utility>

#include "core/spool/appended_file.h"
#include "core/threads.h"

namespace hotwarp {
namespace {

constexpr auto kWriteInterval = std::chrono::milliseconds(20);
// Past this, writers wait for the disk: slowing the program beats losing records or growing.
constexpr size_t kMaxPendingBytes = 16 << 20;
// The same limit for callers of handOver. PyTorch loads about 100 MB of code as it starts.
constexpr size_t kMaxUnwrittenBytes = 128 << 20;
// A buffer that a slow write made larger than this is given back once the disk has caught up.
constexpr size_t kKeptBytes = 4 << 20;
// Past this the table starts afresh, and a repeated text is merely written again.
constexpr size_t kMaxTextBytes = 16 << 20;
constexpr size_t kTextEntryBytes = 96;
constexpr size_t kMaxFactIdentities = 4096;

void emptyForReuse(std::string& batch) {
  const size_t batchBytes = batch.size();
  batch.clear();
  if (batch.capacity() > std::max(kKeptBytes, 4 * batchBytes)) batch.shrink_to_fit();
}

}  // namespace

Spool::Spool(std::string path, Ring* ring) : path_(std::move(path)), ring_(ring) {
  if (ring) events_.emplace(ring->segmentBytes());
  record::FileHeader header{{}, record::kVersion, 0};
  std::memcpy(header.magic, record::kMagic, sizeof header.magic);
  pending_ = bytesOf(header);
  appendedBytes_ = pending_.size();
  startThread("hotwarp-spool", Descriptors::kOwn, [this] {
    guarded([this] { writeUntilClosed(); });
    const std::lock_guard lock(mutex_);
    isWriting_ = false;
    drained_.notify_all();
  });
}

Spool::~Spool() {
  sync();
  std::unique_lock lock(mutex_);
  isClosing_ = true;
  hurry();
  drained_.wait(lock, [&] { return !isWriting_; });
}

void Spool::write(const Fact& fact, uint64_t timeNs) {
  const record::Fact body{timeNs};
  const std::string json = fact.json();
  std::unique_lock lock(mutex_);
  waitForRoom(lock);
  takeCalls();
  appendRecord(body, json);
}

void Spool::write(const record::Call& call) {
  CallLane& lane = lanes_[call.thread % std::size(lanes_)];
  if (lane.tryEnter()) {
    const bool isAdded = lane.add(call);
    lane.leave();
    if (isAdded) return;
  }
  write<record::Call>(call);
}

void Spool::writeRange(record::RangeEdge::Edge edge, uint64_t id, std::string_view name, std::string_view domain) {
  record::RangeEdge body{nowNs(), id, edge, threadId(), 0, 0};
  std::unique_lock lock(mutex_);
  waitForRoom(lock);
  if (events_) return events_->addRange(body, name, domain);
  if (edge != record::RangeEdge::kPop && edge != record::RangeEdge::kEnd) body.name = internLocked(name);
  if (!domain.empty()) body.domain = internLocked(domain);
  appendRecord(body);
}

void Spool::writeRecurring(const Fact& fact, std::string_view identity) {
  if (!events_) return write(fact);
  const std::string json = fact.json();
  const size_t hash = std::hash<std::string_view>()(identity);
  std::unique_lock lock(mutex_);
  waitForRoom(lock);
  if (factIdentities_.size() < kMaxFactIdentities && factIdentities_.insert(hash).second)
    appendRecord(record::Fact{nowNs()}, json);
  else
    events_->add(record::Fact::kType, bytesOf(record::Fact{nowNs()}), json);
}

void Spool::writeWithStack(record::HostSample sample, std::string_view frames) {
  std::unique_lock lock(mutex_);
  waitForRoom(lock);
  sample.stack = events_->stackInSegment(frames);
  appendRecord(sample);
}

uint32_t Spool::openSegments() {
  const std::lock_guard lock(mutex_);
  takeCalls();
  events_->open();
  hurry();
  return events_->segment();
}

uint32_t Spool::startSegment() {
  const std::lock_guard lock(mutex_);
  takeCalls();
  events_->startSegment();
  return events_->segment();
}

uint32_t Spool::closeSegments() {
  const std::lock_guard lock(mutex_);
  takeCalls();
  events_->close();
  return events_->segment() + 1;
}

void Spool::handOver(uint32_t type, std::string_view body, std::string tail) {
  const size_t size = sizeof(record::Header) + body.size() + tail.size();
  std::unique_lock lock(mutex_);
  drained_.wait(lock, [&] { return failed_ || appendedBytes_ - writtenBytes_ <= kMaxUnwrittenBytes; });
  if (failed_ || size > UINT32_MAX) return;
  const record::Header header{static_cast<uint32_t>(size), type};
  std::string head = std::string(bytesOf(header)).append(body);
  sealed_.reserve(sealed_.size() + 3);
  sealed_.push_back(std::exchange(pending_, std::string(-size & 7, '\0')));
  sealed_.push_back(std::move(head));
  sealed_.push_back(std::move(tail));
  appendedBytes_ += size + pending_.size();
  hurry();
}

void Spool::takeCalls() {
  for (CallLane& lane : lanes_) lane.take([this](const record::Call& taken) { appendRecord(taken); });
}

record::TextId Spool::intern(std::string_view text) {
  std::unique_lock lock(mutex_);
  waitForRoom(lock);
  return internLocked(text);
}

record::TextId Spool::internLocked(std::string_view text) {
  lookupKey_.assign(text);
  if (const auto entry = texts_.find(lookupKey_); entry != texts_.end()) return entry->second;
  if (textBytes_ > kMaxTextBytes) {
    texts_.clear();
    textBytes_ = 0;
  }
  const record::Text body{++lastTextId_};
  appendRecord(body, text);
  texts_.emplace(lookupKey_, body.id);
  textBytes_ += text.size() + kTextEntryBytes;
  return body.id;
}

std::string Spool::textOf(record::TextId id) {
  const std::lock_guard lock(mutex_);
  const auto found = std::find_if(texts_.begin(), texts_.end(), [&](const auto& entry) { return entry.second == id; });
  return found == texts_.end() ? "" : found->first;
}

void Spool::sync() {
  std::unique_lock lock(mutex_);
  const uint64_t target = takenBatches_ + 1;
  hurry();
  drained_.wait(lock, [&] { return failed_ || !isWriting_ || writtenBatches_ >= target; });
}

void Spool::hurry() {
  isHurried_ = true;
  wanted_.notify_one();
}

void Spool::waitForRoom(std::unique_lock<std::mutex>& lock) {
  while (pendingBytes() > kMaxPendingBytes && !failed_) {
    hurry();
    drained_.wait(lock);
  }
}

void Spool::append(uint32_t type, std::string_view body, std::string_view tail) {
  if (events_ && EventQueue::isEvent(type)) return events_->add(type, body, tail);
  if (!failed_) appendedBytes_ += appendRecordTo(pending_, type, body, tail);
}

void Spool::writeUntilClosed() {
  AppendedFile file(path_);
  std::string batch, eventBatch;
  std::unique_lock lock(mutex_);
  while (!failed_ && !isClosing_) {
    bool hasEvents = false;
    guarded([&] {
      takeCalls();
      hasEvents = events_ && events_->take(eventBatch);
    });
    std::vector<std::string> pieces = std::exchange(sealed_, {});
    batch.swap(pending_);
    const uint64_t takenBytes = appendedBytes_;
    const bool rests = events_ && !events_->isOpen();
    ++takenBatches_;
    isHurried_ = false;
    lock.unlock();

    bool written = true;
    if (ring_) {
      guarded([&] {
        for (std::string& piece : pieces) ring_->define(std::move(piece));
        ring_->define(batch);
        if (hasEvents) ring_->write(eventBatch);
        if (rests) ring_->rest();
      });
    } else {
      const auto isWritten = [&](std::string_view bytes) { return file.write(bytes); };
      written = std::all_of(pieces.begin(), pieces.end(), isWritten) && isWritten(batch);
      if (!written) noteFailure(errno);
    }
    pieces.clear();
    emptyForReuse(batch);
    emptyForReuse(eventBatch);

    lock.lock();
    writtenBytes_ = takenBytes;
    writtenBatches_ = takenBatches_;
    failed_ = !written;
    drained_.notify_all();
    const auto isHurried = [this] { return isHurried_; };
    if (rests)
      wanted_.wait(lock, isHurried);
    else
      wanted_.wait_for(lock, kWriteInterval, isHurried);
  }
}

void Spool::tellFailure() {
  if (const int error = untoldError_.exchange(0))
    dprintf(STDERR_FILENO, "hotwarp: recording stopped, the program goes on: cannot write %s: %s\n", path_.c_str(),
            std::strerror(error));
}

void Spool::noteFailure(int error) {
  untoldError_ = error;
  // An empty file needs no blocks, so even a full disk can usually take this note.
  const std::string note = path_ + ".errno-" + std::to_string(error);
  if (const int opened = open(note.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666); opened >= 0) close(opened);
}

}  // namespace hotwarp
