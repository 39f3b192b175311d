#pragma once

#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/spool/records.generated.h"

namespace hotwarp {

// The ranges that have begun and not ended, for a reader that starts in the middle. Programs may never end some, so
// beyond a limit the oldest are forgotten.
class OpenRanges {
 public:
  struct Range {
    record::RangeEdge edge;
    std::string name, domain;
  };

  void follow(const record::RangeEdge& edge, std::string_view name, std::string_view domain);
  std::vector<const Range*> outermostFirst() const;

 private:
  // The entries from `depth` on are spare, so that a push seldom allocates.
  struct Stack {
    std::vector<Range> ranges;
    size_t depth = 0;
  };

  Stack& stackOf(uint32_t thread);
  void push(const record::RangeEdge& edge, std::string_view name, std::string_view domain);
  void pop(uint32_t thread, std::string_view domain);

  std::unordered_map<uint32_t, Stack> byThread_;
  size_t threadsAfterSweep_ = 0;
  std::map<uint64_t, Range> byId_;
};

}  // namespace hotwarp
