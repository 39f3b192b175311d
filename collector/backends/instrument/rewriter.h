// Asks src/record/instrument/rewriter.ts for a probed copy of a kernel, and records what the copy counted.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/spool/spool.h"

namespace hotwarp {

// Whether the launcher asked for --instrument.
bool isInstrumenting();

// Why a launch runs as it was: a code that the reader knows, or words that follow "because".
struct NotProbed {
  std::string reason;
};

struct RewriteRequest {
  const char *api, *symbol;
  // PTX, a cubin or a fat binary.
  std::string_view image;
  // 90 for the compute_90 from which the kernel was compiled, and for a GPU of sm_90.
  int architecture, gpu;
  uint64_t blockThreads;
};

// The rewriter answers with a reason, and if that is empty with these, each followed by a NUL.
struct ProbedKernel {
  size_t counters, copies;
  // The program's variables, whose addresses and values the copy needs. In the answer, spaces part them.
  std::vector<std::string> globals, constants;
  std::string ptx, plan;

  size_t allCounters() const { return counters * copies; }
};

// Throws NotProbed, also once HOTWARP_REWRITE_MS have passed.
ProbedKernel rewrite(const RewriteRequest& request);

// Adds up the copies in `counted`. Throws NotProbed if no probe ran.
void writeProbed(Spool& spool, uint32_t correlation, const ProbedKernel& kernel, std::vector<uint64_t> counted,
                 record::TextId source, record::TextId launchedBy);

// The driver's words for why it refused the copy.
NotProbed failedToCompile(std::string_view log, int error);

}  // namespace hotwarp
