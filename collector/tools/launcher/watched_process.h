#pragma once

#include <map>

#include "host/subject.h"

namespace hotwarp::launcher {

// Another process, as /proc and its memory show it.
class WatchedProcess final : public host::Subject {
 public:
  explicit WatchedProcess(pid_t pid) : pid_(pid) {}

  bool isOwn() const override { return false; }
  pid_t pid() const override { return pid_; }
  std::vector<LoadedObject> objects() override;
  uint64_t generation() override;
  uint64_t cpuNsOf(uint32_t thread) const override;
  uint64_t userNsOf(uint32_t thread) const override;

  void readMappings();

 private:
  const pid_t pid_;
  std::map<std::pair<uintptr_t, std::string>, LoadedObject> objects_;
  uint64_t generation_ = 0, nextReadingNs_ = 0;
  std::string sizes_;
};

}  // namespace hotwarp::launcher
