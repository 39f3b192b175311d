#pragma once

#include <functional>
#include <mutex>
#include <set>

#include "backends/cuda/activity.h"
#include "backends/cuda/deep/kernel_traits.h"
#include "backends/cuda/deep/profiling_mode.h"
#include "backends/cuda/deep/waiting_work.h"
#include "backends/cuda/launch_arguments.h"
#include "backends/cuda/probes/probed_launches.h"
#include "core/control/schedule.h"

namespace hotwarp::cuda {

// Measures a few launches of each kernel in depth, in the first context that launches any. It switches from the
// default mode (PC sampling and concurrent tracing) to SASS metrics or hardware counters, as the Schedule says. With
// --instrument it uses probes instead.
class DeepAnalysis {
 public:
  // Stops or resumes sampling and concurrent tracing, which cannot run beside another profiling mode.
  using SetDefaultMode = std::function<void(CUcontext, bool)>;

  DeepAnalysis(const Cupti& cupti, const Driver& driver, Spool& spool, Modules& modules, Activity& activity,
               LaunchArguments& arguments, SetDefaultMode setDefaultMode);

  // Whether deep analysis must see a driver call that no profile lists.
  static bool isUnlisted(std::string_view driverCall);

  void onModuleLoaded(std::string_view cubin, std::string_view loadedBy) { traits_.onLoaded(cubin, loadedBy); }
  // True on entering a launch that runs patched, replayed or alone.
  bool onDriverCall(const CUpti_CallbackData& call, bool isInWindow);
  void onContextEnding(CUcontext context);
  void finish();
  LaunchTimes& launchTimes() { return schedule_.times(); }

  // The lock is not taken while a launch is being measured, when CUPTI is best left alone.
  std::unique_lock<std::recursive_timed_mutex> lockIfQuiet() { return std::unique_lock(mutex_, std::try_to_lock); }

 private:
  // Whether the driver may load code within this call.
  static bool loadsLazily(std::string_view driverCall);

  struct Kernel {
    bool isChosen, usesTensorCores;
    // Why the kernel must never be serialised, or null if it may be.
    const char* skipReason;
  };
  // What is kept from a call's entry callback to its exit callback.
  struct OpenCall {
    bool isOpen, holdsLock, isWaiting;
    std::optional<MeasuredLaunch> measured;
  };

  void onEnter(const QueuedWork& work, const CUpti_CallbackData& call, bool isInWindow, OpenCall& open);
  void onExit(const QueuedWork& work, const CUpti_CallbackData& call, const OpenCall& open);
  void writeReplayed(const QueuedWork& work, const CUpti_CallbackData& call);
  CUfunction loadedFunction(CUfunction handle) const;
  void beginProbes(const QueuedWork& work, const CUpti_CallbackData& call, OpenCall& open);
  void endProbes(const QueuedWork& work, const CUpti_CallbackData& call);
  void giveUpProbes(const char* symbol, const NotProbed& refusal);
  void prepareForLoad();
  void onCapture(std::string_view name, const CUpti_CallbackData& call);
  const Kernel& kernelOf(const char* symbol, CUfunction function);
  bool isOurs(CUcontext context);
  void noteUnmeasured(const char* symbol, const char* reason);
  void switchMode(Pass mode);
  void writeInterval();
  void synchronize();
  template <typename Body>
  bool attempt(Pass pass, Body&& body);

  const Cupti& cupti_;
  const Driver& driver_;
  Spool& spool_;
  Modules& modules_;
  Activity& activity_;
  LaunchArguments& arguments_;
  const SetDefaultMode setDefaultMode_;
  KernelTraits traits_;

  std::recursive_timed_mutex mutex_;
  Schedule schedule_;
  WaitingWork waiting_;
  std::unordered_map<size_t, Kernel> kernels_;
  std::set<std::pair<size_t, const char*>> noted_;
  std::unique_ptr<ProfilingMode> modes_[3];
  std::optional<ProbedLaunches> probes_;
  CUcontext context_ = nullptr;
  uint32_t device_ = 0;
  Pass mode_ = Pass::kNone;
  uint64_t intervalStartNs_ = 0;
  int captures_ = 0, defaultModeCallsOpen_ = 0;
};

}  // namespace hotwarp::cuda
