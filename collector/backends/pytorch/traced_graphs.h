#pragma once

#include <atomic>
#include <vector>

#include "backends/pytorch/python_objects.h"
#include "core/spool/spool.h"

namespace hotwarp::pytorch {

// Writes the nodes of the graphs that TorchDynamo traces. Generated code names these nodes in its comments, and they
// know the user's lines. Dynamo traces in every process, so this also serves code that comes from Inductor's cache.
//
// Both functions take the GIL, which guards the list.
class TracedGraphs {
 public:
  explicit TracedGraphs(Spool& spool) : spool_(spool) {}

  void onTracing(uintptr_t outputGraph);
  // Nodes are renamed while they are traced, so they are written when the compiler has returned.
  void afterCompiling() {
    if (hasUnwritten_.load(std::memory_order_relaxed)) writeUnwritten();
  }

  // Graphs are numbered from 1.
  uint32_t latest() const { return count_; }

 private:
  struct Graph {
    uint32_t number;
    Object object;
  };

  void writeUnwritten();
  void writeNode(uint32_t graph, const Object& node);

  Spool& spool_;
  std::vector<Graph> unwritten_;
  std::atomic<bool> hasUnwritten_{false};
  std::atomic<uint32_t> count_{0};
};

}  // namespace hotwarp::pytorch
