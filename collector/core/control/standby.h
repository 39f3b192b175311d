#pragma once

#include "core/control/control_socket.h"
#include "core/control/slow_step_saver.h"

namespace hotwarp {

// Opens and closes the windows that the holder of a process on standby asks for. It runs on the session's thread.
class Standby {
 public:
  // Null unless the process is on standby.
  static Ring* newRing();
  // Whether there is a safe place for the ring. If not, it says so.
  static bool canStart();

  // `onOrder` is called on another thread when `serve` has something to do.
  Standby(Spool& spool, Ring& ring, Sources& sources, std::function<void()> onOrder);

  void serve();
  // After the last record of the process.
  void finish();
  void afterForkInChild() { control_.closeInForkedChild(); }

 private:
  struct Window {
    uint32_t firstSegment, endSegment;
    uint64_t opensNs, closesNs;
    int error;
  };

  bool isFlightRecorder() const { return ring_.keepLastNs() != 0; }
  void obey(const ControlSocket::Order& order);
  void openWindow();
  void closeWindow();
  void seal(uint64_t closesNs);
  void noticeFailure();
  void tellAsleep(const char* reason);

  Spool& spool_;
  Ring& ring_;
  Sources& sources_;
  SlowStepSaver slowSteps_;
  ControlSocket control_;
  ControlSocket::Hold hold_ = 0;
  // The holder's latest.
  Window window_{};
  bool isInWindow_ = false, hasToldOfFailure_ = false;
};

}  // namespace hotwarp
