#include "host/call_sites.h"

#include <utility>

#include "core/control/settings.h"

namespace hotwarp::host {
namespace {

// Next to a call this long, a few microseconds are nothing.
constexpr uint64_t kAlwaysTakenNs = 100'000;
constexpr uint32_t kManyCalls = 1024;
constexpr int kCounterBits = 11;
constexpr size_t kMostPendingBytes = 8 << 20;
constexpr size_t kSpareBuffers = 64, kUsualStackBytes = 32 << 10;

struct Counters {
  uint16_t calls[1 << kCounterBits];
  uint32_t random, waking;
};
thread_local Counters counters;

// A stack of a Python framework takes 35 µs to walk, so the more a site has been seen, the more rarely it is taken.
uint32_t weightLog2After(uint32_t seen) {
  if (seen <= 8) return 0;
  if (seen <= 128) return 4;
  return seen < kManyCalls ? 6 : 9;
}

}  // namespace

CallSites::CallSites(Session& session)
    : spool_(session.spool()), stacks_(session.part<StackTable>()), isOn_(isOn(feature::kCallSites)) {
  if (isOn_) {
    findPython();
    spareBuffers_.assign(kSpareBuffers, std::string(kUsualStackBytes, '\0'));
  }
  session.add(*this);
}

void CallSites::write(const record::Call& call, uintptr_t kernel) {
  // The depth of the stack is a cheap sign of the path that led here, so a rare path is not drowned by a common one.
  const auto depth = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  Counters& threadCounters = counters;
  if (const uint32_t waking = wakings_.load(std::memory_order_relaxed); waking != threadCounters.waking)
    threadCounters = {{}, threadCounters.random, waking};
  uint16_t& seen =
      threadCounters.calls[((depth * 31 + kernel) * 31 + call.name) * 0x9e3779b97f4a7c15 >> (64 - kCounterBits)];
  if (seen < kManyCalls) ++seen;
  const bool isAlwaysTaken = call.error != 0 || call.endNs - call.startNs >= kAlwaysTakenNs;
  const uint32_t weightLog2 = isAlwaysTaken ? 0 : weightLog2After(seen);
  // Calls are chosen at random, since every sixteenth call of a loop could always be the same one.
  threadCounters.random = threadCounters.random * 1664525 + 1013904223;
  if (isOn_ && uint64_t{threadCounters.random} >> (32 - weightLog2) == 0)
    writeWithStack(call, weightLog2);
  else
    spool_.write(call);
}

[[gnu::noinline]] void CallSites::writeWithStack(record::Call call, uint32_t weightLog2) {
  call.flags |= weightLog2 << record::Call::kStackWeightShift;
  PythonStack python;
  readOwnPythonStack(python, readOwnMemory);
  // Python's code objects may be gone a moment later.
  if (python.count == 0 && defer(call)) return;
  call.stack = stacks_.idOfOwnStack(python);
  spool_.write(call);
}

bool CallSites::defer(const record::Call& call) {
  const std::lock_guard lock(mutex_);
  if (isFinished_ || pendingBytes_ > kMostPendingBytes) return false;
  if (spareBuffers_.empty()) spareBuffers_.emplace_back();
  std::optional<StackCopy> stack = StackCopy::ofOwnStack(std::move(spareBuffers_.back()));
  spareBuffers_.pop_back();
  if (!stack) return false;
  pendingBytes_ += stack->bytes.size();
  pending_.push_back({call, std::move(*stack)});
  return true;
}

// A fatal signal may have stopped a thread that holds either lock, and the other sources must still be saved.
void CallSites::poll() {
  std::unique_lock lock(mutex_, std::chrono::system_clock::now() + kLockPatience);
  if (!lock) return;
  std::vector<Pending> taken = std::exchange(pending_, {});
  pendingBytes_ = 0;
  lock.unlock();
  const bool canWalk = !taken.empty() && stacks_.isAvailable();
  for (auto& [call, stack] : taken) {
    if (canWalk) call.stack = stacks_.idOfCopy(stack.registers, stack.bytes, {});
    spool_.write(call);
  }
  if (taken.empty() || !lock.try_lock()) return;
  for (size_t index = 0; index < taken.size() && spareBuffers_.size() < kSpareBuffers; ++index)
    spareBuffers_.push_back(std::move(taken[index].stack.bytes));
}

void CallSites::finish(Ending) {
  if (const std::unique_lock lock(mutex_, std::chrono::system_clock::now() + kLockPatience); lock) isFinished_ = true;
  poll();
}

}  // namespace hotwarp::host
