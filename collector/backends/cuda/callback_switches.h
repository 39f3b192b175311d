#pragma once

#include <array>
#include <atomic>
#include <mutex>

#include "backends/cuda/cupti_library.h"
#include "backends/cuda/open_count.h"

namespace hotwarp::cuda {

// Switches the callbacks of single CUDA functions on and off. If CUPTI 13.0 tells of a call's entry and not of its
// exit, it gives all later calls of that thread one correlation id. So a callback goes off only at the exit of a call
// that no other thread is in.
class CallbackSwitches {
 public:
  static constexpr size_t kMaxIds = 2048;
  static size_t indexOf(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    return id % kMaxIds + (domain == CUPTI_CB_DOMAIN_RUNTIME_API ? kMaxIds : 0);
  }

  explicit CallbackSwitches(const Cupti& cupti) : cupti_(cupti) {}

  // A new subscriber has all of them off.
  void restart(CUpti_SubscriberHandle subscriber) {
    const std::lock_guard lock(mutex_);
    subscriber_ = subscriber;
    for (Switch& each : switches_) each.callers = 0, each.isOn = false;
  }

  void switchOn(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    const std::lock_guard lock(mutex_);
    if (!switches_[indexOf(domain, id)].isOn.exchange(true)) cupti_.cuptiEnableCallback(1, subscriber_, domain, id);
  }

  // For any to go off, these two must come with every callback. Another thread may have switched this one off just now.
  void onEnter(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    Switch& own = switches_[indexOf(domain, id)];
    ++own.callers;
    if (!own.isOn) switchOn(domain, id);
  }

  template <typename IsWanted>
  void onExit(CUpti_CallbackDomain domain, CUpti_CallbackId id, IsWanted isWanted) {
    Switch& own = switches_[indexOf(domain, id)];
    // The call that loads us returns without our having seen it begin.
    decrementUnlessZero(own.callers);
    if (isWanted() || own.callers > 0) return;
    const std::lock_guard lock(mutex_);
    if (isWanted() || !own.isOn.exchange(false)) return;
    if (own.callers > 0)
      own.isOn = true;
    else
      cupti_.cuptiEnableCallback(0, subscriber_, domain, id);
  }

 private:
  struct Switch {
    std::atomic<int> callers{0};
    std::atomic<bool> isOn{false};
  };

  const Cupti& cupti_;
  std::mutex mutex_;
  CUpti_SubscriberHandle subscriber_{};
  std::array<Switch, 2 * kMaxIds> switches_;
};

}  // namespace hotwarp::cuda
