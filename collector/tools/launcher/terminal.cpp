#include "tools/launcher/terminal.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "core/system.h"

namespace hotwarp::launcher {
namespace {

constexpr winsize kTerminalSize{40, 100, 0, 0};

// This process lasts until every writer has closed the terminal, so children that outlive the program can still print.
[[noreturn]] void copyToStandardOutput(int reader) {
  setsid();
  for (const int descriptor : numberedEntries("/proc/self/fd"))
    if (descriptor != reader && descriptor != STDOUT_FILENO) close(descriptor);
  fcntl(STDOUT_FILENO, F_SETFL, 0);
  char buffer[4096];
  for (ssize_t size; (size = read(reader, buffer, sizeof buffer)) > 0;) {
    // If nobody reads any more, the text is dropped and the program goes on.
    [[maybe_unused]] const ssize_t written = write(STDOUT_FILENO, buffer, size);
  }
  _exit(0);
}

}  // namespace

void printThroughTerminal() {
  const int reader = posix_openpt(O_RDWR | O_NOCTTY);
  const bool isReady = reader >= 0 && grantpt(reader) == 0 && unlockpt(reader) == 0;
  const int writer = isReady ? open(ptsname(reader), O_RDWR | O_NOCTTY) : -1;
  const pid_t copier = writer >= 0 ? fork() : -1;
  if (copier == 0) copyToStandardOutput(reader);
  if (copier > 0) {
    ioctl(writer, TIOCSWINSZ, &kTerminalSize);
    dup2(writer, STDOUT_FILENO);
    dup2(writer, STDERR_FILENO);
  }
  close(writer);
  close(reader);
}

}  // namespace hotwarp::launcher
