#include "tools/launcher/signal_relay.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "core/system.h"

namespace hotwarp::launcher {

SignalRelay::SignalRelay() {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  descriptor_ = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
}

void SignalRelay::takeSignals() {
  for (signalfd_siginfo info; read(descriptor_, &info, sizeof info) == sizeof info;) {
    ++copies_[info.ssi_signo];
    lastCopyNs_[info.ssi_signo] = nowNs();
  }
}

bool SignalRelay::hasCopy(int number) {
  const uint64_t askedNs = nowNs();
  for (takeSignals(); copies_[number] == 0; takeSignals()) {
    // Two copies that come together are merged.
    if (lastCopyNs_[number] + kSameSendingNs > askedNs) return true;
    if (nowNs() > askedNs + kSameSendingNs) return false;
    pollfd signals{descriptor_, POLLIN, 0};
    poll(&signals, 1, 1);
  }
  --copies_[number];
  return true;
}

void SignalRelay::relay(int number, pid_t program) {
  if (number <= 0 || number >= NSIG) return;
  if (echoes_[number] > 0) {
    --echoes_[number];
  } else if (!hasCopy(number) || getpgid(program) != getpgrp()) {
    kill(program, number);
  }
}

}  // namespace hotwarp::launcher
