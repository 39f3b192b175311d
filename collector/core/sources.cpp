#include "core/sources.h"

#include <utility>

#include "core/control/window.h"

namespace hotwarp {

Sources::Sources(Spool& spool, bool isAwake) : spool_(spool), isAwake_(isAwake) {
  window::setAwakeFrom(0);
  if (!isAwake) window::setAsleepFrom(0);
}

void Sources::add(Source& source) {
  std::unique_lock lock(listMutex_);
  const bool wakes = isAwake_;
  if (wakes) {
    lock.unlock();
    source.wake();
    lock.lock();
  }
  entries_.push_back({&source, wakes});
}

std::vector<Source*> Sources::all() {
  const std::lock_guard lock(listMutex_);
  std::vector<Source*> sources;
  for (const Entry& entry : entries_) sources.push_back(entry.source);
  return sources;
}

std::vector<Source*> Sources::setAwake(bool isAwake) {
  const std::lock_guard lock(listMutex_);
  isAwake_ = isAwake;
  std::vector<Source*> changing;
  for (Entry& entry : entries_)
    if (std::exchange(entry.isAwake, isAwake) != isAwake) changing.push_back(entry.source);
  return changing;
}

uint64_t Sources::wake() {
  for (Source* source : setAwake(true)) guarded([&] { source->wake(); });
  const uint64_t opensNs = nowNs();
  window::setAwakeFrom(opensNs);
  spool_.write(Fact("awake"), opensNs);
  return opensNs;
}

void Sources::takeLastLooks() {
  for (Source* source : all()) guarded([&] { source->takeLastLook(); });
}

uint64_t Sources::sleep() {
  takeLastLooks();
  const uint64_t closesNs = nowNs();
  window::setAsleepFrom(closesNs);
  for (Source* source : setAwake(false)) guarded([&] { source->sleep(); });
  spool_.write(Fact("asleep"), closesNs);
  return closesNs;
}

uint64_t Sources::cut() {
  takeLastLooks();
  const uint64_t cutNs = nowNs();
  for (Source* source : all()) guarded([&] { source->cut(); });
  return cutNs;
}

void Sources::save() {
  takeLastLooks();
  for (Source* source : all()) guarded([&] { source->save(); });
}

void Sources::settle() {
  const std::unique_lock lock(changeMutex_, std::try_to_lock);
  if (!lock || isAwake_) return;
  for (Source* source : setAwake(false)) guarded([&] { source->sleep(); });
}

}  // namespace hotwarp
