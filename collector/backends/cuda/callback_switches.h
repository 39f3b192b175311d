#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <mutex>
#include <utility>

#include "backends/cuda/cupti_library.h"
#include "core/overhead_scope.h"
#include "core/system.h"

namespace hotwarp::cuda {

// Switches the callbacks of single CUDA functions on and off. One can go on at any time. But if one goes off while
// another thread enters its function or is within it, CUPTI 13.0 gives all later calls of that thread one correlation
// id, or tells of every call twice. So callbacks go off only while the busy threads are held at the exits of calls.
class CallbackSwitches {
  struct Switch {
    std::atomic<int> callers{0};
    bool isOn = false;
  };

 public:
  static constexpr size_t kMaxIds = 2048;
  static size_t indexOf(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    return id % kMaxIds + (domain == CUPTI_CB_DOMAIN_RUNTIME_API ? kMaxIds : 0);
  }

  // The calls that a thread was heard to enter, and is still in.
  struct Caller {
    Switch *runtime, *driver;
    Switch*& in(CUpti_CallbackDomain domain) { return domain == CUPTI_CB_DOMAIN_RUNTIME_API ? runtime : driver; }
  };

  CallbackSwitches(const Cupti& cupti, Spool& spool) : cupti_(cupti), spool_(spool) {}

  // A new subscriber has all of them off.
  void restart(CUpti_SubscriberHandle subscriber) {
    const std::lock_guard lock(mutex_);
    subscriber_ = subscriber;
    for (Switch& each : switches_) each.isOn = false;
  }

  void switchOn(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    const std::lock_guard lock(mutex_);
    if (!std::exchange(switches_[indexOf(domain, id)].isOn, true))
      cupti_.cuptiEnableCallback(1, subscriber_, domain, id);
  }

  void askToSwitchOff() { isAskedToSwitchOff_ = true; }

  // Once this returns, none goes off until that is asked for again.
  void keepOn() {
    isAskedToSwitchOff_ = false;
    const std::lock_guard lock(mutex_);
  }

  // This must come with every callback of the program's calls. True if the thread should now call `switchOff`.
  bool follow(Caller& caller, CUpti_CallbackDomain domain, CUpti_CallbackId id, CUpti_ApiCallbackSite site) {
    Switch* const own = &switches_[indexOf(domain, id)];
    const bool isEntry = site == CUPTI_API_ENTER;
    // A call that was under way when its callback went on has an exit and no entry.
    if (!isEntry && caller.in(domain) != own) return false;
    if (isEntry) ++own->callers;
    if (Switch* left = std::exchange(caller.in(domain), isEntry ? own : nullptr)) --left->callers;
    return isAskedToSwitchOff_.load(std::memory_order_relaxed) && !caller.runtime && !caller.driver;
  }

  // The first thread to come does it, and the others wait. The callbacks of a call that lasts all that time stay on.
  void switchOff(bool hasOtherCallers, const std::function<bool(size_t index)>& isWanted) {
    const OverheadScope overhead(spool_, OverheadScope::Kind::kSetUp);
    const std::lock_guard lock(mutex_);
    // Many short sleeps give the others their time even if a CPU quota stops the whole process meanwhile.
    for (int ms = 0; hasOtherCallers && isAskedToSwitchOff_ && ms < kGatheringMs; ++ms) sleepNs(kMillisecond);
    for (size_t index = 0; isAskedToSwitchOff_ && index < switches_.size(); ++index) {
      Switch& each = switches_[index];
      if (!each.isOn || isWanted(index) || each.callers > 0) continue;
      const auto domain = index < kMaxIds ? CUPTI_CB_DOMAIN_DRIVER_API : CUPTI_CB_DOMAIN_RUNTIME_API;
      cupti_.cuptiEnableCallback(0, subscriber_, domain, index % kMaxIds);
      each.isOn = false;
    }
    isAskedToSwitchOff_ = false;
  }

 private:
  // A thread that makes no call for so long is unlikely to begin one within the microsecond of a switch.
  static constexpr int kGatheringMs = 20;

  const Cupti& cupti_;
  Spool& spool_;
  std::mutex mutex_;
  CUpti_SubscriberHandle subscriber_{};
  std::atomic<bool> isAskedToSwitchOff_{false};
  std::array<Switch, 2 * kMaxIds> switches_;
};

}  // namespace hotwarp::cuda
