#pragma once

#include <sys/resource.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace hotwarp::launcher {

// The program to run, and the state that it would have inherited without hotwarp. src/record/launch.ts writes it.
struct Plan {
  std::vector<std::string> arguments, variables;
  // A bit for each signal, as in /proc/PID/status.
  uint64_t ignoredSignals = 0, blockedSignals = 0;
  std::optional<rlim_t> descriptorLimit;
  // All others are closed: a library on another of hotwarp's threads may have a file open without close-on-exec.
  std::vector<int> openDescriptors;
  std::vector<int> nonBlockingDescriptors;
  // Our parent is what the user sees as the program, and stops and goes on with it.
  bool parentStandsIn = false;
  // The program prints to a terminal of our own, so that each line comes at once.
  bool printsToTerminal = false;
  // The preloaded stub, if processes are to be watched.
  std::string stub;

  // A 32-bit size, then entries of the form "key=value" that each end with a NUL.
  static std::optional<Plan> read(int descriptor);

  // Puts the state back and becomes the program. Returns the error if it cannot.
  int execute() const;
};

}  // namespace hotwarp::launcher
