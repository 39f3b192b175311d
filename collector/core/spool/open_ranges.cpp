#include "core/spool/open_ranges.h"

#include <algorithm>

namespace hotwarp {
namespace {

constexpr size_t kMaxDepth = 256, kMaxStartedRanges = 4096, kUnsweptThreads = 256;

}  // namespace

void OpenRanges::follow(const record::RangeEdge& edge, std::string_view name, std::string_view domain) {
  switch (edge.edge) {
    case record::RangeEdge::kPush: return push(edge, name, domain);
    case record::RangeEdge::kPop: return pop(edge.thread, domain);
    case record::RangeEdge::kStart: byId_[edge.id] = {edge, std::string(name), std::string(domain)}; break;
    case record::RangeEdge::kEnd: byId_.erase(edge.id); break;
  }
  if (byId_.size() > kMaxStartedRanges) byId_.erase(byId_.begin());
}

// A server may start a thread for each request, so empty stacks are swept out now and then.
OpenRanges::Stack& OpenRanges::stackOf(uint32_t thread) {
  if (byThread_.size() > 2 * threadsAfterSweep_ + kUnsweptThreads) {
    for (auto entry = byThread_.begin(); entry != byThread_.end();)
      entry = entry->second.depth == 0 ? byThread_.erase(entry) : std::next(entry);
    threadsAfterSweep_ = byThread_.size();
  }
  return byThread_[thread];
}

void OpenRanges::push(const record::RangeEdge& edge, std::string_view name, std::string_view domain) {
  auto& [ranges, depth] = stackOf(edge.thread);
  if (depth == kMaxDepth) {
    depth /= 2;
    std::rotate(ranges.begin(), ranges.begin() + depth, ranges.end());
  }
  if (depth == ranges.size()) ranges.emplace_back();
  ranges[depth].edge = edge;
  ranges[depth].name = name;
  ranges[depth].domain = domain;
  ++depth;
}

// Ranges nest only within their domain.
void OpenRanges::pop(uint32_t thread, std::string_view domain) {
  auto& [ranges, depth] = stackOf(thread);
  for (size_t after = depth; after > 0; --after) {
    if (ranges[after - 1].domain != domain) continue;
    std::rotate(ranges.begin() + after - 1, ranges.begin() + after, ranges.begin() + depth);
    --depth;
    return;
  }
}

std::vector<const OpenRanges::Range*> OpenRanges::outermostFirst() const {
  std::vector<const Range*> open;
  for (const auto& [id, range] : byId_) open.push_back(&range);
  for (const auto& [thread, stack] : byThread_)
    for (size_t index = 0; index < stack.depth; ++index) open.push_back(&stack.ranges[index]);
  std::stable_sort(open.begin(), open.end(), [](auto* a, auto* b) { return a->edge.timeNs < b->edge.timeNs; });
  return open;
}

}  // namespace hotwarp
