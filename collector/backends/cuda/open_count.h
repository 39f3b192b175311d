#pragma once

#include <atomic>

namespace hotwarp::cuda {

// For a count of things under way, some of which may have begun before we could see them.
inline void decrementUnlessZero(std::atomic<int>& count) {
  for (int seen = count; seen > 0 && !count.compare_exchange_weak(seen, seen - 1);) {}
}

}  // namespace hotwarp::cuda
