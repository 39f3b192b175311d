#include "core/control/control_socket.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "core/control/standby_settings.h"
#include "core/system.h"
#include "core/threads.h"

namespace hotwarp {
namespace {

// Other threads share no descriptor with this one by which to wake it, so it looks for their answers.
constexpr int kHeldPollMs = 5;
// How soon a socket is made again after something has cleaned the folder.
constexpr int kIdlePollMs = 2000;
constexpr uint64_t kSilenceNs = 30 * kSecond, kLastAnswersNs = 500 * kMillisecond;
constexpr size_t kMaxLineBytes = 256;

int newSocket() { return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0); }

// An address holds about 100 bytes, so it goes by way of the folder's descriptor.
bool reach(int (*bindOrConnect)(int, const sockaddr*, socklen_t), int descriptor, const std::string& path) {
  const int folder = open(folderOf(path).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return false;
  sockaddr_un address{AF_UNIX, {}};
  std::snprintf(address.sun_path, sizeof address.sun_path, "/proc/thread-self/fd/%d/%s", folder, baseName(path).data());
  const bool isReached = bindOrConnect(descriptor, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0;
  guarded([&] { close(folder); });
  return isReached;
}

// Containers that share the folder can have processes of the same id.
bool isAnswered(const std::string& path) {
  const int probe = newSocket();
  const bool isConnected = reach(connect, probe, path);
  close(probe);
  return isConnected;
}

}  // namespace

void ControlSocket::Socket::adopt(int opened) {
  descriptor = moveToHighDescriptor(opened);
  inode = inodeOf(descriptor);
}

bool ControlSocket::Socket::isOpen() const { return descriptor >= 0 && inodeOf(descriptor) == inode; }

void ControlSocket::Socket::close() {
  if (isOpen()) ::close(descriptor);
  descriptor = -1;
}

ControlSocket::ControlSocket(const std::string& folder, Fact hello, std::function<void()> onOrder)
    : path_(folder + "/" + std::to_string(getpid()) + ".socket"), hello_(std::move(hello)), onOrder_(onOrder) {
  startThread("hotwarp-control", Descriptors::kOwn, [this] {
    sharesDescriptors_ = !hasOwnDescriptors();
    while (true) guarded([this] { serve(); });
  });
}

void ControlSocket::serve() {
  if (!holder_) ensureListening();
  std::vector<pollfd> waited{{listener_.descriptor, POLLIN, 0}};
  for (const Client& client : clients_)
    if (client.socket.descriptor >= 0) waited.push_back({client.socket.descriptor, POLLIN, 0});
  const bool isReady = poll(waited.data(), waited.size(), holder_ ? kHeldPollMs : kIdlePollMs) > 0;
  if (isReady) {
    // The holder goes first, so that whoever comes as it leaves finds the process free.
    if (holder_) read(*holder_);
    for (Client& client : clients_)
      if (client.socket.descriptor >= 0) read(client);
    if (waited[0].revents) accept();
  }
  sendAnswers();
  if (holder_ && nowNs() > heardNs_ + kSilenceNs) drop(*holder_);
}

void ControlSocket::ensureListening() {
  const std::lock_guard lock(mutex_);
  if (isClosed_ || (listener_.isOpen() && inodeAt(path_) == fileInode_)) return;
  listener_.close();
  if (listen()) return;
  if (!std::exchange(hasFailed_, true)) error_ = errno;
  listener_.close();
}

// It gets its name once it listens, since clients take a socket that refuses them for stale.
bool ControlSocket::listen() {
  fileInode_ = 0;
  if (!standby::makePrivateFolder()) return false;
  if (isAnswered(path_)) {
    errno = EADDRINUSE;
    return false;
  }
  const std::string unready = path_ + ".new";
  unlink(unready.c_str());
  listener_.adopt(newSocket());
  if (!reach(bind, listener_.descriptor, unready) || ::listen(listener_.descriptor, SOMAXCONN) != 0 ||
      rename(unready.c_str(), path_.c_str()) != 0)
    return false;
  fileInode_ = inodeAt(path_);
  return true;
}

void ControlSocket::accept() {
  if (!listener_.isOpen()) return listener_.close();
  const int accepted = accept4(listener_.descriptor, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
  // With no descriptor left, the connection stays ready.
  if (accepted < 0) return sleepNs(kHeldPollMs * kMillisecond);
  ucred peer{};
  socklen_t size = sizeof peer;
  const bool isOwnUser = getsockopt(accepted, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
  Client* client =
      std::find_if(std::begin(clients_), std::end(clients_), [](auto& each) { return each.socket.descriptor < 0; });
  if (!isOwnUser || client == std::end(clients_)) {
    ::close(accepted);
    return;
  }
  client->socket.adopt(accepted);
  client->pid = peer.pid;
  client->unread.clear();
  send(*client, Fact(hello_).with("holder", holder_ ? holder_->pid : 0));
}

void ControlSocket::read(Client& client) {
  char bytes[4096];
  const ssize_t count = client.socket.isOpen() ? recv(client.socket.descriptor, bytes, sizeof bytes, 0) : 0;
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return;
  if (count <= 0) return drop(client);
  std::string& unread = client.unread.append(bytes, count);
  const size_t wholeBytes = unread.rfind('\n') + 1;
  for (const std::string& line : split(std::string_view(unread).substr(0, wholeBytes), '\n')) obey(client, line);
  if (unread.erase(0, wholeBytes).size() > kMaxLineBytes) drop(client);
}

void ControlSocket::obey(Client& client, const std::string& line) {
  if (line == "wake" && !holder_) {
    holder_ = &client;
    hold_ = ++lastHold_;
  }
  if (&client != holder_) {
    if (line == "wake") send(client, Fact("busy").with("holder", holder_->pid));
    return;
  }
  heardNs_ = nowNs();
  constexpr std::string_view kHave = "have ";
  if (line == "wake") order(Order::kWake);
  if (line == "sleep") order(Order::kSleep);
  if (line == "release") release();
  if (startsWith(line, kHave)) order(Order::kHave, std::strtoul(&line[kHave.size()], nullptr, 10));
}

void ControlSocket::send(Client& client, const Fact& message) {
  const std::string line = message.json() + "\n";
  if (client.socket.isOpen()) ::send(client.socket.descriptor, line.data(), line.size(), MSG_NOSIGNAL);
}

void ControlSocket::sendAnswers() {
  const std::lock_guard lock(mutex_);
  for (const auto& [hold, message] : std::exchange(answers_, {})) {
    if (!holder_ || hold != hold_) continue;
    send(*holder_, message);
    heardNs_ = nowNs();
  }
}

void ControlSocket::order(Order::Kind kind, uint32_t segment) {
  const std::lock_guard lock(mutex_);
  orders_.push_back({kind, hold_, segment});
  if (kind != Order::kHave) onOrder_();
}

void ControlSocket::release() {
  order(Order::kRelease);
  holder_ = nullptr;
  hold_ = 0;
}

void ControlSocket::drop(Client& client) {
  if (&client == holder_) release();
  client.socket.close();
}

std::vector<ControlSocket::Order> ControlSocket::takeOrders() {
  const std::lock_guard lock(mutex_);
  return std::exchange(orders_, {});
}

void ControlSocket::answer(Hold hold, const Fact& message) {
  const std::lock_guard lock(mutex_);
  answers_.emplace_back(hold, message);
}

void ControlSocket::close() {
  std::unique_lock lock(mutex_);
  isClosed_ = true;
  if (fileInode_ != 0 && inodeAt(path_) == fileInode_) unlink(path_.c_str());
  for (const uint64_t deadlineNs = nowNs() + kLastAnswersNs; hold_ && !answers_.empty() && nowNs() < deadlineNs;) {
    lock.unlock();
    sleepNs(kMillisecond);
    lock.lock();
  }
}

void ControlSocket::closeInForkedChild() {
  if (!sharesDescriptors_) return;
  listener_.close();
  for (Client& client : clients_) client.socket.close();
}

}  // namespace hotwarp
