#pragma once

#include <sys/types.h>

#include <atomic>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "core/spool/fact.h"

namespace hotwarp {

// The socket on which clients ask a process on standby for windows. docs/formats.md has the protocol. Its own thread
// greets them and lets one at a time hold the process. What the holder asks for takes long, so it becomes an order for
// another thread.
class ControlSocket {
 public:
  // Each hold has its own number, so that an answer to one that has ended goes nowhere.
  using Hold = uint64_t;
  struct Order {
    enum Kind { kWake, kHave, kSleep, kRelease } kind;
    Hold hold;
    uint32_t segment;
  };

  ControlSocket(const std::string& folder, Fact hello, std::function<void()> onOrder);

  std::vector<Order> takeOrders();
  void answer(Hold hold, const Fact& message);
  // 0 if there is no holder.
  Hold hold() const { return hold_; }
  // Why it cannot listen, once, or else 0.
  int takeError() { return error_.exchange(0); }
  const std::string& path() const { return path_; }

  // Removes the socket, and waits a little for the last answers to leave.
  void close();
  // Where our thread could not get a table of its own, a forked child has copies of its descriptors.
  void closeInForkedChild();

 private:
  // The program may close a descriptor in a shared table, and then use the number itself.
  struct Socket {
    std::atomic<int> descriptor{-1};
    std::atomic<ino_t> inode{0};

    void adopt(int opened);
    bool isOpen() const;
    void close();
  };
  struct Client {
    Socket socket;
    pid_t pid = 0;
    std::string unread;
  };

  void serve();
  void ensureListening();
  bool listen();
  void accept();
  void read(Client& client);
  void obey(Client& client, const std::string& line);
  void send(Client& client, const Fact& message);
  void sendAnswers();
  void order(Order::Kind kind, uint32_t segment = 0);
  void release();
  void drop(Client& client);

  const std::string path_;
  const Fact hello_;
  const std::function<void()> onOrder_;
  std::atomic<bool> sharesDescriptors_{false};
  std::atomic<int> error_{0};
  std::atomic<Hold> hold_{0};

  Socket listener_;
  Client clients_[32];
  Client* holder_ = nullptr;
  Hold lastHold_ = 0;
  uint64_t heardNs_ = 0;
  bool hasFailed_ = false;

  std::mutex mutex_;
  std::vector<Order> orders_;
  std::vector<std::pair<Hold, Fact>> answers_;
  // That of the socket's file, or 0.
  ino_t fileInode_ = 0;
  bool isClosed_ = false;
};

}  // namespace hotwarp
