#pragma once

#include "core/spool/spool.h"

namespace hotwarp {

// While it lives, one of the program's threads works for us. That time is recorded as overhead, and is left out of the
// call that the thread is in.
class OverheadScope {
 public:
  using Kind = record::Overhead::Kind;

  OverheadScope(Spool& spool, Kind kind);
  OverheadScope(const OverheadScope&) = delete;
  ~OverheadScope();

  // This thread's overhead so far.
  static uint64_t totalNs() { return totalNs_; }

 private:
  static inline thread_local uint64_t totalNs_ = 0;
  static inline thread_local int depth_ = 0;

  Spool& spool_;
  const Kind kind_;
  const uint64_t startNs_;
};

}  // namespace hotwarp
