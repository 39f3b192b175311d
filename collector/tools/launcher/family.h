#pragma once

#include <sys/types.h>

#include <map>
#include <set>

#include "core/process_fact.h"
#include "core/system.h"

namespace hotwarp::launcher {

// Finds a process's descendants. Not every kernel lists children, so each new process is asked once for its parent.
class Family {
 public:
  explicit Family(pid_t head) : isMember_{{head, true}} {}

  std::set<pid_t> members() {
    std::map<pid_t, bool> alive;
    std::set<pid_t> members;
    for (const pid_t pid : numberedEntries("/proc"))
      if ((alive[pid] = isMember(pid))) members.insert(pid);
    isMember_ = std::move(alive);
    return members;
  }

 private:
  bool isMember(pid_t pid) {
    const auto [entry, isNew] = isMember_.try_emplace(pid, false);
    if (!isNew) return entry->second;
    const std::vector<std::string> stat = statFields(readFile("/proc/" + std::to_string(pid) + "/stat"));
    return entry->second = stat.size() > 1 && isMember(std::stoi(stat[1]));
  }

  std::map<pid_t, bool> isMember_;
};

}  // namespace hotwarp::launcher
