#include "core/spool/spool.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <utility>

#include "core/system.h"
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

}  // namespace

Spool::Spool(std::string path) : path_(std::move(path)) {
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
  wanted_.notify_one();
  drained_.wait(lock, [&] { return !isWriting_; });
}

void Spool::write(const Fact& fact) {
  const record::Fact body{nowNs()};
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
  wanted_.notify_one();
}

void Spool::takeCalls() {
  for (CallLane& lane : lanes_) lane.take([this](const record::Call& taken) { appendRecord(taken); });
}

record::TextId Spool::intern(std::string_view text) {
  std::unique_lock lock(mutex_);
  waitForRoom(lock);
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

void Spool::sync() {
  std::unique_lock lock(mutex_);
  takeCalls();
  const uint64_t target = appendedBytes_;
  wanted_.notify_one();
  drained_.wait(lock, [&] { return failed_ || writtenBytes_ >= target; });
}

void Spool::waitForRoom(std::unique_lock<std::mutex>& lock) {
  while (pending_.size() > kMaxPendingBytes && !failed_) {
    wanted_.notify_one();
    drained_.wait(lock);
  }
}

void Spool::append(uint32_t type, std::string_view body, std::string_view tail) {
  const size_t size = sizeof(record::Header) + body.size() + tail.size();
  if (failed_ || size > UINT32_MAX) return;
  const size_t padding = -size & 7;
  // Reserving first means that running out of memory cannot leave half a record.
  const size_t needed = pending_.size() + size + padding;
  if (needed > pending_.capacity()) pending_.reserve(needed);
  const record::Header header{static_cast<uint32_t>(size), type};
  pending_.append(bytesOf(header)).append(body).append(tail).append(padding, '\0');
  appendedBytes_ += size + padding;
}

void Spool::writeUntilClosed() {
  std::string batch;
  std::unique_lock lock(mutex_);
  while (!failed_ && !isClosing_) {
    guarded([this] { takeCalls(); });
    std::vector<std::string> pieces = std::exchange(sealed_, {});
    batch.swap(pending_);
    const uint64_t takenBytes = appendedBytes_;
    lock.unlock();
    const auto isWritten = [this](std::string_view bytes) { return bytes.empty() || writeToFile(bytes); };
    const bool written = std::all_of(pieces.begin(), pieces.end(), isWritten) && isWritten(batch);
    if (!written) noteFailure(errno);
    pieces.clear();
    const size_t batchBytes = batch.size();
    batch.clear();
    if (batch.capacity() > std::max(kKeptBytes, 4 * batchBytes)) batch.shrink_to_fit();
    lock.lock();
    writtenBytes_ = takenBytes;
    failed_ = !written;
    drained_.notify_all();
    if (sealed_.empty() && pending_.size() <= kMaxPendingBytes) wanted_.wait_for(lock, kWriteInterval);
  }
  if (descriptor_ >= 0 && !failed_) close(descriptor_);
}

bool Spool::writeToFile(std::string_view bytes) {
  if (!ensureOpen()) return false;
  while (!bytes.empty()) {
    // Not through write(), which we may be wrapping.
    const ssize_t count = syscall(SYS_write, descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    bytes.remove_prefix(count);
  }
  return true;
}

// Where the table is shared, a daemon closes every descriptor, and the number may then belong to one of their own
// files.
bool Spool::ensureOpen() {
  struct stat status{};
  if (descriptor_ >= 0 && fstat(descriptor_, &status) == 0 && status.st_ino == inode_) return true;
  mkdir(path_.substr(0, path_.rfind('/')).c_str(), 0777);
  const int opened = open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (opened < 0) return false;
  descriptor_ = moveToHighDescriptor(opened);
  if (fstat(descriptor_, &status) != 0) return false;
  inode_ = status.st_ino;
  return true;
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
