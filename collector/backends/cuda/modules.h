#pragma once

#include <list>
#include <mutex>
#include <optional>
#include <unordered_set>

#include "backends/cuda/cupti_library.h"
#include "host/stack_table.h"

namespace hotwarp::cuda {

// Whether the cubin defines a __managed__ variable.
bool hasManagedVariables(std::string_view cubin);

// The path of the executable or library that called into CUDA.
std::string callerOutsideCuda();

// Holds each loaded cubin until something needs it: frameworks load far more code than is ever sampled.
class Modules {
 public:
  Modules(const Cupti& cupti, Session& session)
      : cupti_(cupti), spool_(session.spool()), stacks_(session.part<host::StackTable>()) {}

  // This runs within the program's call, which is often a launch that the program times. So it only copies.
  void onLoaded(std::string_view cubin);
  void onSampled(uint64_t crc);
  // A kernel too short to be sampled can still be placed in its source, if it has line information.
  void onLaunched(std::string_view kernelName);
  void writeLaunched();

  // A CUPTI that starts after code has been loaded shows a module with each launch, by ids of its own.
  bool isFirstSight(uint32_t moduleId);
  // Drops what an earlier CUPTI has shown and nothing has needed.
  void restart();

 private:
  struct Held {
    std::string cubin, loadedBy;
    // The stack of the loading call, kept until `loadedBy` has been found from it.
    std::optional<host::StackCopy> loadingStack;
    std::unordered_set<size_t> functionsWithLines;  // hashes of names
    std::optional<uint64_t> crc;
  };
  using Iterator = std::list<Held>::iterator;

  void adoptArrivals();
  uint64_t crcOf(Held& module) const;
  Iterator writeAndRelease(Iterator module);

  const Cupti& cupti_;
  Spool& spool_;
  host::StackTable& stacks_;

  // The program's threads only add to these, so they never wait for hashing or for the disk.
  std::mutex arrivalsMutex_;
  std::list<Held> arrivals_;
  std::unordered_set<size_t> launched_;
  std::vector<size_t> newlyLaunched_;
  std::unordered_set<uint32_t> seenIds_;

  std::mutex heldMutex_;
  std::list<Held> held_;
  size_t heldBytes_ = 0;
  std::unordered_set<uint64_t> written_;
};

}  // namespace hotwarp::cuda
