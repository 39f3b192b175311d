#pragma once

#include <optional>

#include "host/cpu_samples.h"
#include "host/stack_table.h"
#include "host/subject.h"

namespace hotwarp::host {

// Follows one thread of the program: where it runs, and where it is blocked.
class WatchedThread {
 public:
  WatchedThread(uint32_t id, Spool& spool, StackTable& stacks);

  // False once the thread has ended.
  bool tick();

  // Writes what is still open, and the thread's totals.
  void save();

 private:
  std::string readOwnFile(const char* name) const { return subject_.readThreadFile(id_, name); }
  void startCpuSampling();
  void takeCpuSamples();
  void samplePython(uint64_t sinceNs, uint64_t timeNs);
  void lookForBlock(uint64_t sinceNs, uint64_t timeNs);
  void writeBlock();

  const Subject& subject_ = Subject::current();
  const uint32_t id_;
  Spool& spool_;
  StackTable& stacks_;
  uint64_t lastTickNs_, cpuNs_ = 0, userNs_ = 0, savedCpuNs_ = 0;
  std::string name_;
  uint64_t nextAttemptCpuNs_ = 0;
  int failedAttempts_ = 0;
  std::unique_ptr<PerfEvent> event_;
  std::unique_ptr<CpuTimer> timer_;
  std::optional<record::HostSample> block_;
  SampledStack blockStack_{};
};

}  // namespace hotwarp::host
