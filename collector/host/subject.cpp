#include "host/subject.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "core/system.h"
#include "host/cpu_samples.h"

namespace hotwarp::host {
namespace {

// Signal handlers ask for the subject, and a library's first use of a thread's variable may allocate.
std::atomic<bool> watchesOthers{false};
thread_local Subject* adopted = nullptr;
union OwnProcess {
  Subject subject{};
  // Our threads outlive the program's exit handlers.
  ~OwnProcess() {}
} ownProcess;

}  // namespace

Subject& Subject::current() { return watchesOthers && adopted ? *adopted : ownProcess.subject; }

void Subject::adopt(Subject& watched) {
  adopted = &watched;
  watchesOthers = true;
}

pid_t Subject::pid() const { return getpid(); }
uint64_t Subject::cpuNsOf(uint32_t thread) const { return clockNs(cpuClockOf(thread, CpuTime::kAll)); }
uint64_t Subject::userNsOf(uint32_t thread) const { return clockNs(cpuClockOf(thread, CpuTime::kUser)); }

bool Subject::isSystemTool() const {
  const std::string path = readLink(procPath("exe"));
  constexpr std::string_view kSystemFolders[] = {"/bin/", "/sbin/", "/lib/", "/usr/bin/", "/usr/sbin/", "/usr/lib"};
  const auto holdsIt = [&](std::string_view folder) { return startsWith(path, folder); };
  return !startsWith(baseName(path), "python") &&
         std::any_of(std::begin(kSystemFolders), std::end(kSystemFolders), holdsIt);
}

std::string Subject::procPath(std::string_view name) const {
  return "/proc/" + (isOwn() ? "self" : std::to_string(pid())) + "/" + std::string(name);
}

std::string Subject::readThreadFile(uint32_t thread, std::string_view name) const {
  return readFile(procPath("task/") + std::to_string(thread) + "/" + std::string(name));
}

}  // namespace hotwarp::host
