#include "backends/cuda/synchronizations.h"

#include "core/system.h"

namespace hotwarp::cuda {
namespace {

// In every version of these calls, the runtime's and the driver's, the handles come first.
template <typename Handle>
Handle argument(const CUpti_CallbackData& data, size_t index) {
  return data.functionParams ? static_cast<const Handle*>(data.functionParams)[index] : nullptr;
}

}  // namespace

Synchronizations::Signature Synchronizations::signatureOf(std::string_view function) {
  constexpr std::pair<std::string_view, Kind> kKinds[] = {
      {"EventSynchronize", Kind::kForEvent},   {"StreamWaitEvent", Kind::kStreamForEvent},
      {"StreamSynchronize", Kind::kForStream}, {"DeviceSynchronize", Kind::kForDevice},
      {"ThreadSynchronize", Kind::kForDevice}, {"CtxSynchronize_v2", Kind::kForContext},
      {"CtxSynchronize", Kind::kForDevice},    {"EventRecord", Kind::kEventRecord}};
  std::string_view name = function;
  if (startsWith(name, "cu")) name.remove_prefix(startsWith(name, "cuda") ? 4 : 2);
  for (const auto& [prefix, kind] : kKinds)
    if (startsWith(name, prefix)) return {kind, name.find("_ptsz") != std::string_view::npos};
  return {Kind::kNone, false};
}

void Synchronizations::write(Signature signature, const record::Call& call, const CUpti_CallbackData& data) {
  using record::kNone, record::Synchronization;
  const auto stream = [&](size_t index) {
    return idOf(argument<CUstream>(data, index), data.context, signature.hasPerThreadDefault);
  };
  const auto event = [&](size_t index) { return idOf(argument<CUevent>(data, index)); };
  const CUcontext named = signature.kind == Kind::kForContext ? argument<CUcontext>(data, 0) : nullptr;
  const uint32_t context = idOf(named ? named : data.context);
  const auto writeSynchronization = [&](Synchronization::Kind kind, uint32_t streamId, uint32_t eventId) {
    spool_.write(Synchronization{call.startNs, call.endNs, kind, context, streamId, eventId, call.correlation, 0});
  };
  switch (signature.kind) {
    case Kind::kForEvent: return writeSynchronization(Synchronization::kForEvent, kNone, event(0));
    case Kind::kStreamForEvent: return writeSynchronization(Synchronization::kStreamForEvent, stream(0), event(1));
    case Kind::kForStream: return writeSynchronization(Synchronization::kForStream, stream(0), kNone);
    case Kind::kForDevice:
    case Kind::kForContext: return writeSynchronization(Synchronization::kForDevice, kNone, kNone);
    case Kind::kEventRecord: return spool_.write(record::EventRecord{context, stream(1), event(0), call.correlation});
    case Kind::kNone: return;
  }
}

uint32_t Synchronizations::idOf(CUcontext context) const {
  uint32_t id = 0;
  return context && cupti_.cuptiGetContextId(context, &id) == CUPTI_SUCCESS ? id : record::kNone;
}

uint32_t Synchronizations::idOf(CUstream stream, CUcontext current, bool hasPerThreadDefault) const {
  const bool isPerThread = stream == CU_STREAM_PER_THREAD || (!stream && hasPerThreadDefault);
  if (stream == CU_STREAM_PER_THREAD || stream == CU_STREAM_LEGACY) stream = nullptr;
  uint32_t id = 0;
  // A default stream is the current context's. Any other may belong to another GPU.
  const bool isKnown = (current && cupti_.cuptiGetStreamIdEx(current, stream, isPerThread, &id) == CUPTI_SUCCESS) ||
                       (stream && cupti_.cuptiGetStreamIdEx(nullptr, stream, 0, &id) == CUPTI_SUCCESS);
  return isKnown ? id : record::kNone;
}

uint32_t Synchronizations::idOf(CUevent event) {
  const std::lock_guard lock(mutex_);
  return eventIds_.try_emplace(event, eventIds_.size() + 1).first->second;
}

}  // namespace hotwarp::cuda
