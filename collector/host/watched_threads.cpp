#include "host/watched_threads.h"

#include "core/system.h"
#include "core/threads.h"
#include "host/subject.h"

namespace hotwarp::host {
namespace {

constexpr uint64_t kSaveIntervalNs = 500 * kMillisecond;
// Listing threads costs in proportion to their number, so it is done less often when there are many.
constexpr uint64_t kListingNsPerThread = kMillisecond;

}  // namespace

void WatchedThreads::tick() {
  if (nowNs() >= nextListingNs_) findThreads();
  const bool isSaveDue = nowNs() >= nextSaveNs_;
  if (isSaveDue) nextSaveNs_ = nowNs() + kSaveIntervalNs;
  for (auto entry = threads_.begin(); entry != threads_.end();) {
    const bool isAlive = entry->second.tick();
    if (isSaveDue || !isAlive) entry->second.save();
    entry = isAlive ? std::next(entry) : threads_.erase(entry);
  }
}

void WatchedThreads::finish() {
  for (auto& [id, thread] : threads_) thread.save();
  threads_.clear();
  makeAllDue();
}

void WatchedThreads::findThreads() {
  const Subject& subject = Subject::current();
  for (const uint32_t id : numberedEntries(subject.procPath("task"))) {
    if (threads_.count(id)) continue;
    const bool isOurs = subject.isOwn() ? isOurThread(id) : startsWith(subject.readThreadFile(id, "comm"), "hotwarp-");
    if (!isOurs) threads_.try_emplace(id, id, spool_, stacks_);
  }
  nextListingNs_ = nowNs() + threads_.size() * kListingNsPerThread;
}

}  // namespace hotwarp::host
