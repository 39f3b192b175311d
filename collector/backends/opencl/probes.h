// --instrument. NVIDIA's binaries are PTX, from which a second program is built with a probed copy of the kernel.
#pragma once

#include <list>
#include <map>
#include <set>

#include "backends/instrument/rewriter.h"
#include "backends/opencl/objects.h"
#include "core/control/schedule.h"

namespace hotwarp::opencl {

// Nothing here waits for the device, since a command may be waiting for an event that the program has yet to set.
class Probes final : public Source {
 public:
  explicit Probes(Session& session);

  // A kernel's arguments cannot be asked for, so they are kept as they are set.
  void onArgument(const Call& call);
  void forget(Word kernel);
  // For a kernel that has been given what its copy could not be.
  void leaveAlone(Word kernel);

  // Passes a launch on with the probed copy, if it is chosen and one can be had. Otherwise `call` is left as it was.
  void tryLaunch(Call& call);

  void poll() override { collect(0); }
  void finish(Ending ending) override;

 private:
  struct Argument {
    size_t bytes;
    // Absent for local memory.
    std::optional<std::string> value;
  };
  struct Kernel {
    std::map<uint32_t, Argument> arguments;
    bool isLeftAlone = false;
  };
  struct Launch {
    const Runtime* runtime;
    uint32_t correlation;
    std::string name;
    ProbedKernel probed{};
    record::TextId source = 0;
    std::vector<uint64_t> counted{};
    Word program = 0, kernel = 0, buffer = 0, readEvent = 0;
  };

  void prepare(const Call& call, const Kernel& original, Launch& launch);
  void enqueue(Call& call, Launch& launch);
  void collect(uint64_t deadlineNs);
  void refuse(const std::string& name, const NotProbed& refusal);
  static void release(const Launch& launch);

  Spool& spool_;
  std::mutex mutex_;
  Schedule schedule_;
  std::map<Word, Kernel> kernels_;
  std::set<std::string> refused_;
  std::list<Launch> running_;
  bool isFinished_ = false;
};

// Handlers that take the place of the usual ones.
void buildWithLines(Call& call);
void createUnsetKernel(Call& call);
void createUnsetKernels(Call& call);
void enqueueProbed(Call& call);
void setArgument(Call& call);
void setUncopied(Call& call);

}  // namespace hotwarp::opencl
