#include "core/control/standby.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <utility>

#include "core/control/standby_settings.h"
#include "core/process_fact.h"

namespace hotwarp {
namespace {

constexpr int kProtocol = 1;

// Times are text, because JSON numbers cannot hold them.
Fact helloFor(const Ring& ring) {
  Fact hello("hello");
  hello.with("protocol", kProtocol).with("pid", getpid()).with("folder", ring.folder());
  return hello.with("keepLastNs", std::to_string(ring.keepLastNs()));
}

void tellOfUnusableFolder(int error) {
  dprintf(STDERR_FILENO,
          "hotwarp: process %d cannot be attached to: cannot use %s: %s. Set HOTWARP_STANDBY_FOLDER to another.\n",
          getpid(), standby::settings().socketFolder.c_str(),
          error == EPERM ? "it must be a folder of this user's with mode 0700" : std::strerror(error));
}

}  // namespace

Ring* Standby::newRing() {
  const standby::Settings& settings = standby::settings();
  if (!settings.isOn) return nullptr;
  return new Ring(settings.ringsFolder + "/" + recordingNameFor(getpid()) + ".ring", settings.keepLastNs,
                  settings.ringBytes);
}

bool Standby::canStart() {
  const standby::Settings& settings = standby::settings();
  bool isSafe = false;
  guarded([&] {
    isSafe = settings.ringsFolder != settings.socketFolder || standby::makePrivateFolder();
    if (!isSafe) tellOfUnusableFolder(errno);
  });
  return isSafe;
}

Standby::Standby(Spool& spool, Ring& ring, Sources& sources, std::function<void()> onOrder)
    : spool_(spool),
      ring_(ring),
      sources_(sources),
      slowSteps_(spool, ring, sources),
      control_(standby::settings().socketFolder, helloFor(ring), std::move(onOrder)) {
  if (isFlightRecorder()) spool_.openSegments();
}

void Standby::serve() {
  if (const int error = control_.takeError()) tellOfUnusableFolder(error);
  noticeFailure();
  slowSteps_.poll();
  for (const ControlSocket::Order& order : control_.takeOrders()) obey(order);
}

void Standby::obey(const ControlSocket::Order& order) {
  using Order = ControlSocket::Order;
  hold_ = order.hold;
  switch (order.kind) {
    case Order::kWake:
      if (!isInWindow_) openWindow();
      control_.answer(
          hold_, Fact("awake").with("segment", window_.firstSegment).with("timeNs", std::to_string(window_.opensNs)));
      break;
    case Order::kHave:
      ring_.pinFrom(order.segment);
      if (!isInWindow_) spool_.sync();
      break;
    case Order::kSleep:
      if (isInWindow_) closeWindow();
      tellAsleep("asked");
      break;
    case Order::kRelease:
      if (isInWindow_ && !isFlightRecorder()) closeWindow();
      isInWindow_ = false;
      hold_ = 0;
      ring_.unpin();
      spool_.sync();
      break;
  }
}

// What the holder has not taken of its earlier windows stays pinned.
void Standby::openWindow() {
  isInWindow_ = true;
  window_ = {ring_.pinAll(), 0, nowNs(), 0, 0};
  if (!isFlightRecorder()) {
    window_.firstSegment = spool_.openSegments();
    const std::lock_guard lock(sources_.changeMutex());
    window_.opensNs = sources_.wake();
  }
  spool_.sync();
}

void Standby::closeWindow() {
  const std::lock_guard lock(sources_.changeMutex());
  if (!isFlightRecorder()) return seal(sources_.sleep());
  seal(window_.error ? nowNs() : sources_.cut());
}

void Standby::seal(uint64_t closesNs) {
  isInWindow_ = false;
  const uint32_t endSegment = isFlightRecorder() ? spool_.startSegment() : spool_.closeSegments();
  spool_.sync();
  if (const int error = ring_.takeError()) window_.error = error;
  window_.endSegment = std::max(window_.firstSegment, std::min(endSegment, ring_.endNumber()));
  const bool isCutShort = window_.error && !isFlightRecorder();
  window_.closesNs = isCutShort ? std::clamp(ring_.writtenNs(), window_.opensNs, closesNs) : closesNs;
}

void Standby::noticeFailure() {
  const int error = ring_.takeError();
  if (!error) return;
  if (isFlightRecorder() && !std::exchange(hasToldOfFailure_, true))
    dprintf(STDERR_FILENO, "hotwarp: the flight recorder loses records while it cannot write %s: %s\n",
            ring_.folder().c_str(), std::strerror(error));
  if (!isInWindow_) return;
  window_.error = error;
  closeWindow();
  tellAsleep("write-failed");
}

void Standby::tellAsleep(const char* reason) {
  Fact message("asleep");
  message.with("segment", window_.endSegment).with("timeNs", std::to_string(window_.closesNs));
  message.with("sealedNs", std::to_string(nowNs()));
  const bool isExit = reason == std::string_view("exit");
  message.with("reason", window_.error && !isExit ? "write-failed" : reason);
  if (window_.error) message.with("errno", window_.error);
  control_.answer(hold_, message);
}

void Standby::finish() {
  slowSteps_.finish();
  const bool isHeld = hold_ != 0 && hold_ == control_.hold();
  if (isHeld && isInWindow_) seal(nowNs());
  if (isHeld) tellAsleep("exit");
  if (!isHeld && !isFlightRecorder()) ring_.remove();
  control_.close();
}

}  // namespace hotwarp
