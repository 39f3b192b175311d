#include "core/process_fact.h"

#include <unistd.h>

#include <algorithm>

#include "core/control/settings.h"
#include "core/system.h"
#include "host/subject.h"

namespace hotwarp {
namespace {

std::string hostName() {
  char name[256] = {};
  gethostname(name, sizeof name - 1);
  return name;
}

}  // namespace

// exec keeps the process id, so the time is part of the name.
std::string recordingNameFor(pid_t pid) {
  std::string host = hostName();
  std::replace(host.begin(), host.end(), '/', '_');
  return host + "-" + std::to_string(pid) + "-" + std::to_string(nowNs());
}

std::string spoolPathFor(pid_t pid) {
  // The program may clear its environment before it forks.
  static const std::string& folder = *new std::string(setting(env::kSpool));
  return folder + "/" + recordingNameFor(pid) + ".spool";
}

Fact describeProcess(uint64_t loadedNs) {
  const host::Subject& subject = host::Subject::current();
  const std::vector<std::string> stat = statFields(readFile(subject.procPath("stat")));
  Fact fact("process");
  fact.with("host", hostName()).with("pid", subject.pid());
  fact.with("parentPid", stat.size() > 1 ? std::stoi(stat[1]) : getppid());
  fact.with("arguments", readFile(subject.procPath("cmdline"))).with("folder", readLink(subject.procPath("cwd")));
  // These times are text, because JSON numbers cannot hold them.
  if (loadedNs != 0) fact.with("loadedNs", std::to_string(loadedNs));
  return fact.with("epochOffsetNs", std::to_string(static_cast<int64_t>(clockNs(CLOCK_REALTIME) - nowNs())));
}

std::vector<std::string> statFields(const std::string& stat) {
  // The process's name comes before the fields, and may hold spaces and parentheses.
  return split(std::string_view(stat).substr(stat.rfind(')') + 1), ' ');
}

}  // namespace hotwarp
