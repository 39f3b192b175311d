#pragma once

#include <signal.h>
#include <sys/types.h>

#include <cstdint>

namespace hotwarp::launcher {

// Job managers signal one process after another, and `timeout` first its child and then the group.
constexpr uint64_t kSameSendingNs = 20'000'000;

// Gives the program each signal once. hotwarp cannot tell whether a signal was sent to it alone, or to its whole
// process group or job and so to the program too. The launcher is in that group, so it has a copy in the second case.
class SignalRelay {
 public:
  // Blocks every signal. Call it before any thread starts.
  SignalRelay();

  // Readable when signals have come.
  int descriptor() const { return descriptor_; }
  void takeSignals();

  // hotwarp has received this signal.
  void relay(int number, pid_t program);
  // hotwarp is about to receive this signal from us.
  void expectEcho(int number) { ++echoes_[number]; }

 private:
  bool hasCopy(int number);

  int descriptor_;
  uint32_t copies_[NSIG] = {}, echoes_[NSIG] = {};
  uint64_t lastCopyNs_[NSIG] = {};
};

}  // namespace hotwarp::launcher
