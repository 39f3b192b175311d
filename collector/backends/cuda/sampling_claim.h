#pragma once

#include <string>

#include "core/system.h"

namespace hotwarp::cuda {

// One context at a time can sample a GPU. CUPTI finds out that it has lost only when code loads or runs, and then shuts
// down altogether, so collectors settle it beforehand. An abstract socket's name needs no file and dies with us.
//
// Launchers often make a context and leave the work to their children. So until its first launch the holder listens,
// and gives way to whoever connects.
class SamplingClaim {
 public:
  explicit SamplingClaim(const std::string& uuid) : name_(uuid.empty() ? "" : "hotwarp-sampling-" + uuid) {}
  SamplingClaim(const SamplingClaim&) = delete;
  ~SamplingClaim() { release(); }

  // False only if another holds it and does not give way.
  bool take() { return takeWithin(kGiveWayTimeoutNs); }
  // Asks nobody, and does not wait.
  bool takeIfFree() { return takeWithin(0); }
  // From now on it gives way to nobody.
  void keep();
  bool isKept() const { return isKept_; }
  bool isAskedFor() const;
  void release();

 private:
  // The holder may be in the middle of its own set-up.
  static constexpr uint64_t kGiveWayTimeoutNs = 2 * kSecond;

  bool takeWithin(uint64_t timeoutNs);

  const std::string name_;
  int descriptor_ = -1;
  bool isKept_ = false;
};

}  // namespace hotwarp::cuda
