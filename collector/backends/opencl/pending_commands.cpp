#include "backends/opencl/pending_commands.h"

#include <algorithm>

#include "core/control/standby_settings.h"
#include "core/gpu_start.h"

namespace hotwarp::opencl {
namespace {

constexpr int32_t kComplete = 0;
// How fast a device's clock may run away from ours: 100 parts in a million.
constexpr int64_t kDriftDivisor = 10'000;

record::Work& commonPartOf(Work& work) {
  return std::visit([](auto& record) -> record::Work& { return record.work; }, work);
}

}  // namespace

PendingCommands::PendingCommands(Session& session) : session_(session), spool_(session.spool()) {
  onGpuApiStarted(session, *this);
}

void PendingCommands::add(const Call& call, const Queue& queue, Word event, Work work, Word startMarker) {
  record::Work& common = commonPartOf(work);
  common.device = queue.device;
  common.stream = queue.id;
  common.correlation = call.correlation;
  const std::lock_guard lock(arrivalsMutex_);
  arrivals_.push_back({&call.runtime, event, startMarker, call.startNs, call.endNs, queue.isInOrder, work});
}

// Many runtimes cannot tell their clock's offset from the host's. But a command is queued during its call, so each one
// bounds the offset from both sides, and the highest recent lower bound is the closest.
void PendingCommands::readTimes(const Command& command, record::Work& work) {
  const auto time = [&](Word event, Word name) {
    return command.runtime->info<int64_t>(slot::clGetEventProfilingInfo, 0, event, name);
  };
  const bool isBuffer = std::holds_alternative<record::CommandBufferRun>(command.work);
  const Word first = command.startMarker ? command.startMarker : command.event;
  const Word startName = command.startMarker ? CL_PROFILING_COMMAND_END
                         : isBuffer          ? CL_PROFILING_COMMAND_QUEUED
                                             : CL_PROFILING_COMMAND_START;
  const int64_t startNs = time(first, startName), endNs = time(command.event, CL_PROFILING_COMMAND_END);
  const int64_t submittedNs = time(first, CL_PROFILING_COMMAND_SUBMIT),
                statedQueuedNs = time(first, CL_PROFILING_COMMAND_QUEUED);
  if (startNs == 0 || endNs == 0) return;
  const int64_t queuedNs = statedQueuedNs ? statedQueuedNs : startNs;
  const int64_t lowestNs = command.callStartNs - queuedNs, highestNs = command.callEndNs - queuedNs;
  Clock& clock = clocks_.try_emplace(work.device, Clock{lowestNs, command.callStartNs}).first->second;
  const int64_t driftNs = std::max<int64_t>(0, command.callStartNs - clock.lastCallNs) / kDriftDivisor;
  clock = {std::clamp(clock.offsetNs - driftNs, lowestNs, highestNs), std::max(clock.lastCallNs, command.callStartNs)};
  work.queuedNs = queuedNs + clock.offsetNs;
  work.submittedNs = submittedNs ? submittedNs + clock.offsetNs : 0;
  work.startNs = startNs + clock.offsetNs;
  work.endNs = endNs + clock.offsetNs;
}

// A plain spool stays open, and gets the times of what is still running later.
void PendingCommands::sleep() {
  if (standby::isOn()) cut();
}

void PendingCommands::cut() {
  const uint64_t cutNs = nowNs();
  while (collect(0, false) < cutNs && nowNs() < cutNs + kCutPatienceNs && !session_.isEnding()) sleepNs(kMillisecond);
  if (!session_.isEnding()) collect(cutNs, false);
}

uint64_t PendingCommands::collect(uint64_t giveUpBeforeNs, bool isLast) {
  const std::lock_guard collecting(collectingMutex_);
  uint64_t oldestNs = UINT64_MAX;
  if (isFinished_) return oldestNs;
  isFinished_ = isLast;
  std::vector<Command> arrived;
  {
    const std::lock_guard lock(arrivalsMutex_);
    arrived.swap(arrivals_);
  }
  for (Command& command : arrived) byQueue_[commonPartOf(command.work).stream].push_back(command);

  for (auto queue = byQueue_.begin(); queue != byQueue_.end();) {
    std::deque<Command>& commands = queue->second;
    for (auto command = commands.begin(); command != commands.end();) {
      const auto status =
          command->runtime->info<int32_t>(slot::clGetEventInfo, -1, command->event, CL_EVENT_COMMAND_EXECUTION_STATUS);
      if (status > kComplete && command->callStartNs >= giveUpBeforeNs) {
        oldestNs = std::min(oldestNs, command->callStartNs);
        if (command->isInOrder) break;
        ++command;
        continue;
      }
      if (status == kComplete) readTimes(*command, commonPartOf(command->work));
      std::visit([&](const auto& record) { spool_.write(record); }, command->work);
      // Ours may be the last reference, and tearing a context down during exit is not safe.
      if (!isLast) command->runtime->ask(slot::clReleaseEvent, command->event);
      if (!isLast && command->startMarker) command->runtime->ask(slot::clReleaseEvent, command->startMarker);
      command = commands.erase(command);
    }
    queue = commands.empty() ? byQueue_.erase(queue) : std::next(queue);
  }
  return oldestNs;
}

}  // namespace hotwarp::opencl
