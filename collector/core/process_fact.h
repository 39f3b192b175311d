// How a spool names the process that it is of, which is the sampled subject.
#pragma once

#include <sys/types.h>

#include <vector>

#include "core/spool/fact.h"

namespace hotwarp {

// The name of a spool or a ring, without its ending.
std::string recordingNameFor(pid_t pid);
std::string spoolPathFor(pid_t pid);

// Spools of one process id with the same `loadedNs`, the preloaded stub's, are of the same program.
Fact describeProcess(uint64_t loadedNs);

// The fields of a process's or thread's stat file, from the state on. Empty if it has gone.
std::vector<std::string> statFields(const std::string& stat);

}  // namespace hotwarp
