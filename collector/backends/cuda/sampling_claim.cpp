#include "backends/cuda/sampling_claim.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

namespace hotwarp::cuda {
namespace {

constexpr uint64_t kAskIntervalNs = 10 * kMillisecond;

int newSocket() { return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0); }

bool askHolder(const sockaddr* address) {
  const int asking = newSocket();
  const bool isListening = connect(asking, address, sizeof(sockaddr_un)) == 0 || errno == EAGAIN;
  close(asking);
  return isListening;
}

}  // namespace

bool SamplingClaim::takeWithin(uint64_t timeoutNs) {
  if (name_.empty() || descriptor_ >= 0 || (descriptor_ = moveToHighDescriptor(newSocket())) < 0) return true;
  sockaddr_un name{AF_UNIX, {}};
  name_.copy(name.sun_path + 1, sizeof name.sun_path - 1);
  const auto* address = reinterpret_cast<const sockaddr*>(&name);
  const uint64_t deadlineNs = nowNs() + timeoutNs;
  // A refusal is followed by one more try, since the holder may have just let go.
  for (bool mayGiveWay = true; bind(descriptor_, address, sizeof name) != 0 && errno == EADDRINUSE;) {
    if (!mayGiveWay || nowNs() >= deadlineNs) {
      release();
      return false;
    }
    mayGiveWay = askHolder(address);
    if (mayGiveWay) sleepNs(kAskIntervalNs);
  }
  listen(descriptor_, 1);
  return true;
}

void SamplingClaim::keep() {
  isKept_ = true;
  if (descriptor_ >= 0) shutdown(descriptor_, SHUT_RDWR);
}

bool SamplingClaim::isAskedFor() const {
  pollfd listening{descriptor_, POLLIN, 0};
  return !isKept_ && descriptor_ >= 0 && poll(&listening, 1, 0) > 0;
}

void SamplingClaim::release() {
  if (descriptor_ >= 0) close(descriptor_);
  descriptor_ = -1;
  isKept_ = false;
}

}  // namespace hotwarp::cuda
