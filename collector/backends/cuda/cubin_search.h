#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace hotwarp::cuda {

// Looks through this process's heap for cubins. CUPTI never shows code that was loaded before it started and that runs
// only in graphs, but the driver keeps a copy of each loaded cubin there. The caller knows the right ones by checksum.
class CubinSearch {
 public:
  CubinSearch();

  // Goes on until the deadline, or until `onFound` returns false. Returns whether any memory is left to search.
  bool advance(uint64_t deadlineNs, const std::function<bool(std::string cubin)>& onFound);

 private:
  struct Region {
    uintptr_t start, end;
  };

  // The next to be searched is last.
  std::vector<Region> regions_;
};

}  // namespace hotwarp::cuda
