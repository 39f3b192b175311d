// Reads lines of a kernel's name id and its start, and prints the slow steps among them: name, start and gap. Like the
// collector, it leaves each for a second before it takes it.
#include "core/spool/slow_steps.h"

#include <cstdio>

int main() {
  hotwarp::SlowSteps steps;
  const auto take = [&] {
    std::printf("%u %lu %lu\n", steps.found()->name, steps.found()->startNs, steps.found()->gapNs);
    steps.dismiss();
  };
  unsigned name = 0;
  for (uint64_t startNs = 0; std::scanf("%u %lu", &name, &startNs) == 2;) {
    if (steps.found() && startNs > steps.found()->startNs + steps.found()->gapNs + 1'000'000'000) take();
    steps.see(name, startNs);
  }
  if (steps.found()) take();
}
