// Times reads and writes. A read from the page cache is CPU time inside the kernel, which neither kind of sample sees
// without privileges. Signal handlers call these functions, so nothing here locks or allocates.
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "core/system.h"
#include "tools/preload/next_function.h"

extern "C" [[gnu::weak, gnu::visibility("default")]] void* PyGILState_GetThisThreadState();

namespace hotwarp::preload {
namespace {

using record::FileAccess;

// The collector gets each of its first accesses. Otherwise quick ones are added up until they reach this time.
constexpr uint32_t kFirstAccesses = 200;
constexpr uint64_t kBatchNs = kMillisecond;
// Smaller calls of the C library mostly end in its buffer, and timing them would cost more than they do.
constexpr size_t kLeastStreamBytes = 4096;
constexpr int kDescriptorSlots = 1024;

struct Batch {
  std::atomic<uint64_t> timeNs, bytes, calls;
};
Batch batches[kDescriptorSlots][3];
std::atomic<uint32_t> handedOver{0};

// False unless the descriptor is a file on a disk.
bool readDiskPath(int descriptor, char* path, size_t size) {
  struct stat status{};
  if (fstat(descriptor, &status) != 0 || !(S_ISREG(status.st_mode) || S_ISBLK(status.st_mode))) return false;
  char link[32] = "/proc/self/fd/", *end = link + 14;
  for (int rest = descriptor; rest > 0 || end == link + 14; rest /= 10) *end++ = '0' + rest % 10;
  std::reverse(link + 14, end);
  path[std::max<ssize_t>(readlink(link, path, size - 1), 0)] = '\0';
  return path[0] && std::strncmp(path, "/proc/", 6) != 0 && std::strncmp(path, "/sys/", 5) != 0;
}

void keep(const NamedAccess& named) {
  const uint32_t index = hotwarpPreloaded.accessCount++;
  Preloaded::KeptAccess& kept = hotwarpPreloaded.accesses[index % Preloaded::kKeptAccesses];
  kept.named = named;
  kept.number = index + 1;
}

[[gnu::noinline]] void noteAccess(int descriptor, FileAccess::Operation operation, uint64_t startNs, uint64_t bytes) {
  const uint64_t endNs = nowNs();
  // Python has its first thread by the time that it reads its first module.
  if (PyGILState_GetThisThreadState && !hotwarpPreloaded.pythonThread)
    hotwarpPreloaded.pythonThread = PyGILState_GetThisThreadState();
  const auto onAccess = hotwarpPreloaded.onAccess.load();
  Batch& batch = batches[descriptor % kDescriptorSlots][operation];
  batch.bytes += bytes;
  ++batch.calls;
  if ((batch.timeNs += endNs - startNs) < kBatchNs && (!onAccess || handedOver >= kFirstAccesses)) return;

  const int savedErrno = errno;
  NamedAccess named;
  named.access = {endNs - batch.timeNs.exchange(0),  endNs, batch.bytes.exchange(0),
                  uint32_t(syscall(SYS_gettid)),     0,     operation,
                  uint32_t(batch.calls.exchange(0)), 0,     0};
  if (onAccess) ++handedOver;
  if (readDiskPath(descriptor, named.path, sizeof named.path)) (onAccess ? onAccess : keep)(named);
  errno = savedErrno;
}

template <typename Call>
auto timed(int descriptor, FileAccess::Operation operation, size_t unitBytes, Call call) {
  if (hotwarpPreloaded.isAsleep.load(std::memory_order_relaxed)) return call();
  const uint64_t startNs = nowNs();
  const auto count = call();
  noteAccess(descriptor, operation, startNs, count > 0 ? count * unitBytes : 0);
  return count;
}

}  // namespace

// The assembler names keep these apart from the C library's declarations, which may be inline functions.
#define HOTWARP_WRAP(Result, name, parameters, descriptor, operation, unitBytes, ...)                     \
  HOTWARP_EXPORT Result wrap_##name parameters asm(#name);                                                \
  Result wrap_##name parameters {                                                                         \
    static std::atomic<void*> next;                                                                       \
    const auto call = [&] { return callNext<Result>(next, #name, __VA_ARGS__); };                         \
    const int timedDescriptor = descriptor;                                                               \
    return timedDescriptor < 0 ? call() : timed(timedDescriptor, FileAccess::operation, unitBytes, call); \
  }
#define HOTWARP_STREAM (size * count >= kLeastStreamBytes && stream ? stream->_fileno : -1)

HOTWARP_WRAP(ssize_t, read, (int fd, void* to, size_t size), fd, kRead, 1, fd, to, size)
HOTWARP_WRAP(ssize_t, __read_chk, (int fd, void* to, size_t size, size_t room), fd, kRead, 1, fd, to, size, room)
HOTWARP_WRAP(ssize_t, readv, (int fd, const iovec* parts, int count), fd, kRead, 1, fd, parts, count)
HOTWARP_WRAP(ssize_t, pread, (int fd, void* to, size_t size, off_t at), fd, kRead, 1, fd, to, size, at)
HOTWARP_WRAP(ssize_t, pread64, (int fd, void* to, size_t size, off_t at), fd, kRead, 1, fd, to, size, at)
HOTWARP_WRAP(ssize_t, __pread_chk, (int fd, void* to, size_t size, off_t at, size_t room), fd, kRead, 1, fd, to, size,
             at, room)
HOTWARP_WRAP(ssize_t, __pread64_chk, (int fd, void* to, size_t size, off_t at, size_t room), fd, kRead, 1, fd, to, size,
             at, room)
HOTWARP_WRAP(ssize_t, write, (int fd, const void* from, size_t size), fd, kWrite, 1, fd, from, size)
HOTWARP_WRAP(ssize_t, writev, (int fd, const iovec* parts, int count), fd, kWrite, 1, fd, parts, count)
HOTWARP_WRAP(ssize_t, pwrite, (int fd, const void* from, size_t size, off_t at), fd, kWrite, 1, fd, from, size, at)
HOTWARP_WRAP(ssize_t, pwrite64, (int fd, const void* from, size_t size, off_t at), fd, kWrite, 1, fd, from, size, at)
HOTWARP_WRAP(int, fsync, (int fd), fd, kSync, 0, fd)
HOTWARP_WRAP(int, fdatasync, (int fd), fd, kSync, 0, fd)
HOTWARP_WRAP(size_t, fread, (void* to, size_t size, size_t count, FILE* stream), HOTWARP_STREAM, kRead, size, to, size,
             count, stream)
HOTWARP_WRAP(size_t, __fread_chk, (void* to, size_t room, size_t size, size_t count, FILE* stream), HOTWARP_STREAM,
             kRead, size, to, room, size, count, stream)
HOTWARP_WRAP(size_t, fwrite, (const void* from, size_t size, size_t count, FILE* stream), HOTWARP_STREAM, kWrite, size,
             from, size, count, stream)

}  // namespace hotwarp::preload
