// Stands between hotwarp and the program, and does what Node cannot: it starts the program with the bytes and state
// that it would have had bare, tells which signals it has had already, and learns exactly how it ends.
//
// Its first argument is a socket. hotwarp sends a Plan, and then a byte for each signal that it gets. The launcher
// answers with lines: "started PID" or "failed ERRNO", and then "exited STATUS" or "signal NUMBER".
#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <memory>

#include "core/control/settings.generated.h"
#include "core/process_fact.h"
#include "core/system.h"
#include "tools/launcher/plan.h"
#include "tools/launcher/signal_relay.h"
#include "tools/launcher/terminal.h"
#include "tools/launcher/watchers.h"

namespace hotwarp::launcher {
namespace {

// The program's id, or its error made negative.
pid_t start(const Plan& plan) {
  int errors[2], error = 0;
  if (pipe2(errors, O_CLOEXEC) != 0) return -errno;
  const pid_t program = fork();
  if (program < 0) return -errno;
  if (program == 0) {
    error = plan.execute();
    _exit(write(errors[1], &error, sizeof error) < 0);
  }
  close(errors[1]);
  return read(errors[0], &error, sizeof error) > 0 ? -error : program;
}

// A reader of the program's pipes must see their end when the program closes them.
void closeAllBut(int channel, int signals) {
  for (const int descriptor : numberedEntries("/proc/self/fd"))
    if (descriptor != channel && descriptor != signals) close(descriptor);
  // A spool must not get the number to which errors are printed.
  for (int descriptor = 0; descriptor <= STDERR_FILENO; ++descriptor) open("/dev/null", O_RDWR);
}

// hotwarp then dies of the program's signal, and its core must not replace the program's. The kernel takes a limit of
// 1 to mean none even where cores go to a pipe.
void forbidCore(pid_t process) {
  rlimit limit{};
  if (prlimit(process, RLIMIT_CORE, nullptr, &limit) != 0) return;
  limit.rlim_cur = std::min<rlim_t>(1, limit.rlim_max);
  prlimit(process, RLIMIT_CORE, &limit, nullptr);
}

// Whoever has continued the program alone must not leave hotwarp stopped.
void continueIfLeftStopped(pid_t standIn, SignalRelay& signals) {
  sleepNs(kSameSendingNs);
  const std::vector<std::string> stat = statFields(readFile("/proc/" + std::to_string(standIn) + "/stat"));
  if (stat.empty() || stat[0] != "T") return;
  signals.expectEcho(SIGCONT);
  kill(standIn, SIGCONT);
}

// The program's wait status. Absent if hotwarp has died, and the program is to run on alone.
std::optional<int> supervise(pid_t program, int channel, SignalRelay& signals, pid_t standIn) {
  for (bool isStopped = false;;) {
    for (int status; waitpid(program, &status, WNOHANG | WUNTRACED | WCONTINUED) == program;) {
      if (isStopped && !WIFSTOPPED(status)) continueIfLeftStopped(standIn, signals);
      if (WIFEXITED(status) || WIFSIGNALED(status)) return status;
      isStopped = standIn != 0 && WIFSTOPPED(status);
      if (isStopped) kill(standIn, SIGSTOP);
    }
    pollfd waited[] = {{signals.descriptor(), POLLIN, 0}, {channel, POLLIN, 0}};
    poll(waited, std::size(waited), -1);
    signals.takeSignals();
    if (waited[1].revents == 0) continue;
    unsigned char number = 0;
    if (read(channel, &number, 1) <= 0) return std::nullopt;
    signals.relay(number, program);
  }
}

int run(int channel) {
  SignalRelay signals;
  fcntl(channel, F_SETFD, FD_CLOEXEC);
  fcntl(channel, F_SETFL, 0);
  const std::optional<Plan> plan = Plan::read(channel);
  if (!plan) return 1;
  if (plan->printsToTerminal) printThroughTerminal();
  const pid_t standIn = plan->parentStandsIn ? getppid() : 0, program = start(*plan);
  dprintf(channel, program < 0 ? "failed %d\n" : "started %d\n", std::abs(program));
  if (program < 0) return 1;
  closeAllBut(channel, signals.descriptor());
  // The watchers follow the same settings as the collector.
  for (const std::string& variable : plan->variables)
    if (startsWith(variable, "HOTWARP_")) putenv(const_cast<char*>(variable.c_str()));
  unsetenv(env::kLoadAtStart);

  auto watchers = std::make_unique<Watchers>(program, plan->stub);
  const std::optional<int> status = supervise(program, channel, signals, standIn);
  watchers.reset();
  if (!status) return 1;
  const bool isKilled = WIFSIGNALED(*status);
  if (isKilled && standIn != 0) forbidCore(standIn);
  dprintf(channel, isKilled ? "signal %d\n" : "exited %d\n", isKilled ? WTERMSIG(*status) : WEXITSTATUS(*status));
  return 0;
}

}  // namespace
}  // namespace hotwarp::launcher

int main(int count, char** arguments) { _exit(count > 1 ? hotwarp::launcher::run(std::atoi(arguments[1])) : 2); }
