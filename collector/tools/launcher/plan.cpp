#include "tools/launcher/plan.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>

#include "core/system.h"

namespace hotwarp::launcher {
namespace {

std::vector<char*> pointersTo(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

void restoreSignals(uint64_t ignored, uint64_t blocked) {
  sigset_t mask;
  sigemptyset(&mask);
  for (int number = 1; number < NSIG; ++number) {
    signal(number, ignored >> (number - 1) & 1 ? SIG_IGN : SIG_DFL);
    if (blocked >> (number - 1) & 1) sigaddset(&mask, number);
  }
  sigprocmask(SIG_SETMASK, &mask, nullptr);
}

}  // namespace

std::optional<Plan> Plan::read(int descriptor) {
  uint32_t size = 0;
  if (recv(descriptor, &size, sizeof size, MSG_WAITALL) != sizeof size) return std::nullopt;
  std::string entries(size, '\0');
  if (recv(descriptor, entries.data(), size, MSG_WAITALL) != static_cast<ssize_t>(size)) return std::nullopt;
  Plan plan;
  for (const std::string& entry : split(entries, '\0')) {
    const std::string key = entry.substr(0, entry.find('=')), value = entry.substr(key.size() + 1);
    if (key == "argument") plan.arguments.push_back(value);
    if (key == "variable") plan.variables.push_back(value);
    if (key == "ignored") plan.ignoredSignals = std::stoull(value, nullptr, 16);
    if (key == "blocked") plan.blockedSignals = std::stoull(value, nullptr, 16);
    if (key == "descriptor-limit") plan.descriptorLimit = std::stoull(value);
    if (key == "open") plan.openDescriptors.push_back(std::stoi(value));
    if (key == "non-blocking") plan.nonBlockingDescriptors.push_back(std::stoi(value));
    if (key == "parent-stands-in") plan.parentStandsIn = true;
    if (key == "terminal") plan.printsToTerminal = true;
    if (key == "stub") plan.stub = value;
  }
  return plan;
}

int Plan::execute() const {
  for (const int descriptor : numberedEntries("/proc/self/fd"))
    if (std::count(openDescriptors.begin(), openDescriptors.end(), descriptor) == 0)
      fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  for (const int descriptor : nonBlockingDescriptors)
    fcntl(descriptor, F_SETFL, fcntl(descriptor, F_GETFL) | O_NONBLOCK);
  if (rlimit limit{}; descriptorLimit && getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = *descriptorLimit;
    setrlimit(RLIMIT_NOFILE, &limit);
  }
  std::vector<char*> ownVariables = pointersTo(variables), ownArguments = pointersTo(arguments);
  // execvp searches the PATH of this environment.
  environ = ownVariables.data();
  restoreSignals(ignoredSignals, blockedSignals);
  execvp(ownArguments[0], ownArguments.data());
  return errno;
}

}  // namespace hotwarp::launcher
