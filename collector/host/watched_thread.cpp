#include "host/watched_thread.h"

#include <sys/syscall.h>

#include <cstdlib>
#include <utility>

#include "core/control/settings.h"
#include "core/control/window.h"
#include "core/system.h"
#include "host/snapshots.h"

namespace hotwarp::host {
namespace {

// A thread that has run for less is not worth a locked buffer yet.
constexpr uint64_t kWorthSamplingNs = kMillisecond;
constexpr int kAttemptsBeforeNotice = 3;

#define HOTWARP_CALL(name) {SYS_##name, #name}
constexpr std::pair<long, const char*> kBlockingCalls[] = {
    HOTWARP_CALL(read),      HOTWARP_CALL(write),     HOTWARP_CALL(pread64),     HOTWARP_CALL(pwrite64),
    HOTWARP_CALL(readv),     HOTWARP_CALL(writev),    HOTWARP_CALL(openat),      HOTWARP_CALL(close),
    HOTWARP_CALL(fsync),     HOTWARP_CALL(fdatasync), HOTWARP_CALL(ioctl),       HOTWARP_CALL(futex),
    HOTWARP_CALL(nanosleep), HOTWARP_CALL(ppoll),     HOTWARP_CALL(pselect6),    HOTWARP_CALL(clock_nanosleep),
    HOTWARP_CALL(wait4),     HOTWARP_CALL(waitid),    HOTWARP_CALL(epoll_pwait), HOTWARP_CALL(rt_sigtimedwait),
    HOTWARP_CALL(accept),    HOTWARP_CALL(accept4),   HOTWARP_CALL(connect),     HOTWARP_CALL(recvfrom),
    HOTWARP_CALL(recvmsg),   HOTWARP_CALL(sendto),    HOTWARP_CALL(sendmsg),     HOTWARP_CALL(flock),
    HOTWARP_CALL(mmap),      HOTWARP_CALL(munmap),    {-1, "page fault"},
#if defined(__x86_64__)
    HOTWARP_CALL(poll),      HOTWARP_CALL(select),    HOTWARP_CALL(epoll_wait),  HOTWARP_CALL(pause),
#endif
};

std::string systemCallName(long number) {
  for (const auto& [known, name] : kBlockingCalls)
    if (known == number) return name;
  return "system call " + std::to_string(number);
}

}  // namespace

WatchedThread::WatchedThread(uint32_t id, Spool& spool, StackTable& stacks)
    : id_(id), spool_(spool), stacks_(stacks), lastTickNs_(nowNs()) {}

bool WatchedThread::tick() {
  const uint64_t timeNs = nowNs(), cpuNs = subject_.cpuNsOf(id_);
  const uint64_t sinceNs = std::exchange(lastTickNs_, timeNs);
  takeCpuSamples();
  if (cpuNs == 0) return !readOwnFile("comm").empty();
  const uint64_t ranNs = cpuNs - std::exchange(cpuNs_, cpuNs);
  if (ranNs > 0) userNs_ = subject_.userNsOf(id_);
  if (cpuNs >= nextAttemptCpuNs_ && (cpuNs >= kWorthSamplingNs || ranNs == cpuNs)) startCpuSampling();
  if (timer_ && !CpuTimer::ownsSignal()) timer_.reset();
  if (!event_ && !subject_.isOwn() && window::isOpen(timeNs))
    samplePython(timeNs - std::min(ranNs, timeNs - sinceNs), timeNs);

  // A thread that has not run is still where it was.
  if (block_ && ranNs == 0 && window::isOpen(timeNs)) {
    block_->endNs = timeNs;
    return true;
  }
  writeBlock();
  if (window::isOpen(timeNs)) lookForBlock(sinceNs, timeNs);
  return true;
}

void WatchedThread::startCpuSampling() {
  if (cpuNs_ < kWorthSamplingNs && !startsWith(readOwnFile("syscall"), "running")) return;
  if (isOn(feature::kPerfEvents)) event_ = PerfEvent::open(id_);
  if (!event_ && subject_.isOwn()) timer_ = CpuTimer::open(id_);
  // Signals are often blocked only for a moment, as while a thread is created. So we try again, ever more seldom.
  nextAttemptCpuNs_ = event_ || timer_ ? UINT64_MAX : cpuNs_ + cpuNs_ / 4;
  if (!event_ && !timer_ && ++failedAttempts_ == kAttemptsBeforeNotice)
    spool_.write(subject_.isOwn() ? problem("thread-not-sampled") : Fact("not-sampled-from-outside"));
}

void WatchedThread::takeCpuSamples() {
  if (!event_) return;
  std::optional<PythonStack> python;
  event_->drain([&](const PerfEvent::Sample& sample) {
    if (!window::isOpen(sample.timeNs)) return;
    // The kernel copies only the native stack. Python's is read now, a few milliseconds later.
    if (!python) readPythonStackOf(id_, python.emplace());
    const auto state = sample.isInKernel ? record::HostSample::kKernel : record::HostSample::kUser;
    stacks_.write({sample.timeNs - kCpuSamplePeriodNs, sample.timeNs, id_, 0, state, 0},
                  stacks_.ofSample(sample.registers, sample.stack, *python));
  });
}

// Without perf events, another process's native stack cannot be read unless it is stopped. Python's can.
void WatchedThread::samplePython(uint64_t sinceNs, uint64_t timeNs) {
  PythonStack python;
  if (timeNs > sinceNs) readPythonStackOf(id_, python);
  if (python.count == 0) return;
  spool_.write(
      record::HostSample{sinceNs, timeNs, id_, stacks_.idOfCopy({}, {}, python), record::HostSample::kUser, 0});
}

// The file holds "running", or the call's number, its arguments, the stack pointer and the PC.
void WatchedThread::lookForBlock(uint64_t sinceNs, uint64_t timeNs) {
  const std::string state = readOwnFile("syscall");
  const std::vector<std::string> fields = split(state, ' ');
  if (fields.size() < 3) return;
  const auto address = [&](size_t fromEnd) {
    return std::strtoull(fields[fields.size() - fromEnd].c_str(), nullptr, 16);
  };
  const Registers registers{address(1), address(2)};
  std::string stack(kStackCopyBytes, '\0');
  stack.resize(readMemory(registers.sp, stack.data(), stack.size()));
  PythonStack python;
  readPythonStackOf(id_, python);
  // Had it gone on meanwhile, the copy could be of anything.
  if (registers.pc == 0 || readOwnFile("syscall") != state) return;
  blockStack_ = stacks_.ofSample(registers, stack, python);
  block_ = {sinceNs,
            timeNs,
            id_,
            0,
            record::HostSample::kBlocked,
            spool_.intern(systemCallName(std::atol(fields[0].c_str())))};
}

void WatchedThread::writeBlock() {
  if (block_ && block_->endNs > block_->startNs) stacks_.write(*block_, blockStack_);
  block_.reset();
}

void WatchedThread::save() {
  takeCpuSamples();
  if (block_ && block_->endNs > block_->startNs) {
    stacks_.write(*block_, blockStack_);
    block_->startNs = block_->endNs;
  }
  const bool hasRun = std::exchange(savedCpuNs_, cpuNs_) != cpuNs_;
  // A ring forgets the earlier totals, and with them the name of a thread that hangs.
  if (!hasRun && (!spool_.isRing() || cpuNs_ == 0)) return;
  if (const std::string name = hasRun ? readOwnFile("comm") : ""; !name.empty())
    name_ = name.substr(0, name.size() - 1);
  // User time is counted in scheduler ticks, and can overshoot.
  const uint64_t userNs = std::min(userNs_, cpuNs_);
  spool_.writeWithText(record::ThreadTimes{userNs, cpuNs_ - userNs, id_, 0}, &record::ThreadTimes::name, name_);
}

}  // namespace hotwarp::host
