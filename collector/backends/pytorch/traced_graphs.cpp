#include "backends/pytorch/traced_graphs.h"

#include <algorithm>

#include "core/overhead_scope.h"

namespace hotwarp::pytorch {

void TracedGraphs::onTracing(uintptr_t outputGraph) {
  constexpr size_t kMostUnwritten = 64;
  const Gil gil;
  if (!gil) return;
  Object graph = Object::at(outputGraph).attribute("tracers").item(0).attribute("graph");
  const auto isSame = [&](const Graph& other) { return other.object.address() == graph.address(); };
  if (!graph || unwritten_.size() >= kMostUnwritten || std::any_of(unwritten_.begin(), unwritten_.end(), isSame))
    return;
  unwritten_.push_back({++count_, std::move(graph)});
  hasUnwritten_ = true;
}

void TracedGraphs::writeUnwritten() {
  constexpr size_t kMostNodes = 1'000'000;
  const Gil gil;
  if (!gil) return;
  const OverheadScope overhead(spool_, OverheadScope::Kind::kCode);
  hasUnwritten_ = false;
  for (const auto& [number, graph] : std::exchange(unwritten_, {})) {
    // The nodes form a ring with this one.
    const Object root = graph.attribute("_root");
    Object node = root.attribute("_next");
    for (size_t visited = 0; node && node.address() != root.address() && visited < kMostNodes; ++visited) {
      writeNode(number, node);
      node = node.attribute("_next");
    }
  }
}

void TracedGraphs::writeNode(uint32_t graph, const Object& node) {
  const Object meta = node.attribute("meta");
  const std::string stack = meta.entry("stack_trace").text();
  if (stack.empty()) return;
  record::TracedNode written{graph, spool_.intern(node.attribute("name").text()), spool_.intern(stack), 0, 0, 0};
  // Each is a pair of the expression that reaches the module, and its class.
  if (const auto modules = meta.entry("nn_module_stack").entries(); !modules.empty()) {
    written.module = spool_.intern(modules.back().second.item(0).text());
    written.moduleClass = spool_.intern(modules.back().second.item(1).className());
  }
  spool_.write(written);
}

}  // namespace hotwarp::pytorch
