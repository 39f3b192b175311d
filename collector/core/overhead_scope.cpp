#include "core/overhead_scope.h"

#include "core/system.h"

namespace hotwarp {

// Shorter intervals come with every launch, and are part of its cost.
constexpr uint64_t kShortestRecordedNs = 20'000;

OverheadScope::OverheadScope(Spool& spool, Kind kind) : spool_(spool), kind_(kind), startNs_(nowNs()) { ++depth_; }

OverheadScope::~OverheadScope() {
  if (--depth_ > 0) return;
  const uint64_t endNs = nowNs();
  if (endNs - startNs_ < kShortestRecordedNs) return;
  totalNs_ += endNs - startNs_;
  guarded([&] { spool_.write(record::Overhead{startNs_, endNs, threadId(), kind_}); });
}

}  // namespace hotwarp
