#pragma once

#include <mutex>
#include <unordered_map>

#include "backends/cuda/cupti_library.h"

namespace hotwarp::cuda {

// Says what each synchronization waited for, and where each event was recorded, from the arguments of the calls. CUPTI
// has records of both, but with either kind on it hooks every API call, and a framework makes twenty calls for each
// launch.
class Synchronizations {
 public:
  enum class Kind : uint8_t { kNone, kForEvent, kStreamForEvent, kForStream, kForDevice, kForContext, kEventRecord };
  struct Signature {
    Kind kind;
    bool hasPerThreadDefault;
  };

  static Signature signatureOf(std::string_view function);

  Synchronizations(const Cupti& cupti, Spool& spool) : cupti_(cupti), spool_(spool) {}

  // Only for a call that has succeeded, whose handles are therefore valid.
  void write(Signature signature, const record::Call& call, const CUpti_CallbackData& data);

 private:
  uint32_t idOf(CUcontext context) const;
  uint32_t idOf(CUstream stream, CUcontext current, bool hasPerThreadDefault) const;
  uint32_t idOf(CUevent event);

  const Cupti& cupti_;
  Spool& spool_;
  std::mutex mutex_;
  // A new event may get the handle of an old one. It is recorded before it is awaited, so the two can share an id.
  std::unordered_map<CUevent, uint32_t> eventIds_;
};

}  // namespace hotwarp::cuda
