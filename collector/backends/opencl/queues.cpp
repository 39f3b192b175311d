#include <cstring>

#include "backends/opencl/handlers.h"

namespace hotwarp::opencl {
namespace {

using Properties = std::vector<uint64_t>;

// Should a runtime refuse profiling, the program still gets its queue.
void createProfiling(Call& call, Word withProfiling, std::optional<Properties> original) {
  if (original) {
    Call attempt = call;
    attempt.arguments[2] = withProfiling;
    if (attempt.forward()) {
      call.isDone = true;
      call.result = attempt.result;
      call.endNs = attempt.endNs;
    } else {
      original.reset();
    }
  }
  if (call.forward()) call.session.part<Objects>().addQueue(call.runtime, call.result, std::move(original));
  call.record();
}

// What a clGet…Info function does with its last three arguments.
void answerWith(Call& call, const void* value, size_t size) {
  const auto [capacity, target, sizeTarget] = std::tuple(call.arguments[2], call.arguments[3], call.arguments[4]);
  if (target && capacity < size) return call.answer(CL_INVALID_VALUE);
  if (target && size > 0) std::memcpy(pointer<void>(target), value, size);
  if (sizeTarget) *pointer<size_t>(sizeTarget) = size;
  call.answer(0);
}

}  // namespace

void createQueue(Call& call) {
  const Word bits = call.arguments[2];
  createProfiling(call, bits | CL_QUEUE_PROFILING_ENABLE,
                  bits & CL_QUEUE_PROFILING_ENABLE ? std::nullopt : std::optional(Properties{}));
}

void createQueueWithProperties(Call& call) {
  Properties original, extended;
  uint64_t bits = 0;
  for (const uint64_t* pair = pointer<uint64_t>(call.arguments[2]); pair; pair += 2) {
    original.push_back(pair[0]);
    if (pair[0] == 0) break;
    original.push_back(pair[1]);
    if (pair[0] == CL_QUEUE_PROPERTIES)
      bits = pair[1];
    else
      extended.insert(extended.end(), pair, pair + 2);
  }
  extended.insert(extended.end(), {CL_QUEUE_PROPERTIES, bits | CL_QUEUE_PROFILING_ENABLE, 0});
  const bool isLeftAlone = bits & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE);
  createProfiling(call, reinterpret_cast<Word>(extended.data()), isLeftAlone ? std::nullopt : std::optional(original));
}

void getQueueInfo(Call& call) {
  const Word handle = call.arguments[0], name = call.number(1);
  if (name != CL_QUEUE_PROPERTIES && name != CL_QUEUE_PROPERTIES_ARRAY) return;
  size_t size = 0;
  if (call.runtime.ask(slot::clGetCommandQueueInfo, handle, name, 0, 0, &size) != 0) return;
  const Queue queue = call.session.part<Objects>().queue(call.runtime, handle);
  if (!queue.originalProperties) return;
  if (name == CL_QUEUE_PROPERTIES_ARRAY)
    return answerWith(call, queue.originalProperties->data(), queue.originalProperties->size() * sizeof(uint64_t));
  const uint64_t bits =
      call.runtime.info<uint64_t>(slot::clGetCommandQueueInfo, 0, handle, name) & ~CL_QUEUE_PROFILING_ENABLE;
  answerWith(call, &bits, sizeof bits);
}

void getEventProfilingInfo(Call& call) {
  const Word queue = call.runtime.info<Word>(slot::clGetEventInfo, 0, call.arguments[0], CL_EVENT_COMMAND_QUEUE);
  if (queue && call.session.part<Objects>().queue(call.runtime, queue).originalProperties)
    call.answer(CL_PROFILING_INFO_NOT_AVAILABLE);
}

}  // namespace hotwarp::opencl
