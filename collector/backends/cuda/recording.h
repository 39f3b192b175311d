#pragma once

#include <optional>
#include <set>

#include "backends/cuda/activity.h"
#include "backends/cuda/api_calls.h"
#include "backends/cuda/capture/launch_offers.h"
#include "backends/cuda/deep/deep_analysis.h"
#include "backends/cuda/launch_arguments.h"
#include "backends/cuda/samplers.h"
#include "backends/cuda/sleep/open_launches.h"
#include "backends/cuda/sleep/right_of_way.h"
#include "backends/cuda/sleep/sleeper.h"
#include "backends/cuda/sleep/sole_caller.h"
#include "backends/cuda/telemetry.h"

namespace hotwarp::cuda {

// CUPTI_CB_DOMAIN_STATE, which older headers lack.
constexpr int kStateDomain = 6;

// The parts that record CUDA, and their life: subscribing to CUPTI, sleeping and waking, and the end.
//
// There are two ways to sleep. On standby a Sleeper starts and stops CUPTI itself. --delay and its kin, and
// --no-deep-sleep, only stop listening to calls, since a window must not wait for the GPU or lose its lines: CUPTI
// never samples code that it saw load while its sampler was off, nor a graph's code that loaded before it started.
class Recording final : public Source, private Tracing {
 public:
  Recording(const Cupti& cupti, const Driver& driver, Session& session, CUpti_CallbackFunc callback, void* subscriber);

  // False, with the reason in the spool, if CUPTI refuses.
  bool start();

  void wake() override;
  void sleep() override;
  void cut() override;
  void poll() override;
  void save() override { takeRecords(&Activity::flush, &PcSampler::save); }
  void finish(Ending ending) override;

  // CUPTI serves one profiler, and the program must get what it gets bare.
  void giveWay();
  // CUPTI now frees all that it holds, and a further call to it can corrupt the program's heap.
  void onShutDown(CUptiResult result, const char* message);

  // True if its sampler is to be warmed up, once the call that made it is over.
  bool onContextCreated(CUcontext context);
  void onContextEnding(CUcontext context);

  // The rest is only for a recording that may sleep.
  bool maySleep() const { return sleeper || sleepsLightly_; }
  void onContextUsed(CUcontext context);
  void onGraphUsed();
  void onCaptureBeginning();

  // At the exit of an outermost call, while the SoleCaller watches.
  void finalizeIfSafe();

  // Set for good once callbacks must do nothing. CUDA does not work in a forked child, and CUPTI's threads are not
  // there.
  static inline std::atomic<bool> isSilenced{false};

  const Cupti& cupti;
  const Driver driver;
  Spool& spool;
  LaunchFilter filter;
  Modules modules;
  Activity activity;
  ApiCalls calls;
  LaunchArguments arguments;
  Samplers samplers;
  Telemetry telemetry;
  SoleCaller soleCaller;
  CallGate gate;
  OpenLaunches openLaunches;
  RightOfWay rightOfWay;
  std::optional<DeepAnalysis> deep;
  std::optional<LaunchOffers> offers;
  std::optional<Sleeper> sleeper;

 private:
  using Listening = ApiCalls::Listening;

  void onSleeperStarted() override;
  bool isSubscribed() const override { return isSubscribed_; }
  std::set<CUcontext> contexts() override;
  bool subscribeLate() override;
  void staySubscribed() override { soleCaller.ruleOut(); }
  bool resumeTracing() override;
  bool hasContextToSample() override;
  void resumeSampling() override;
  void pause() override;

  void saveUnfinished() override;

  bool subscribe();
  void sleepLightly();
  void listenAsNeeded();
  // False if it is known already.
  bool addContext(CUcontext context);

  void setDefaultMode(CUcontext context, bool isOn);
  void takeRecords(void (Activity::*takeActivity)(), void (PcSampler::*takeSamples)());
  void takeLastRecords(Ending ending);
  bool tellOfUnsupportedGpu();
  bool haveAllContextsFaulted();

  Session& session_;
  const CUpti_CallbackFunc callback_;
  void* const callbackData_;
  bool sleepsLightly_ = false;
  std::mutex listeningMutex_;
  const uint64_t keptNs_;
  CUpti_SubscriberHandle subscriber_{};
  // Keeps the other threads out of CUPTI while one starts it, stops it or hands it over.
  std::timed_mutex handOverMutex_;
  std::atomic<bool> isSubscribed_{false}, hasStartedLate_{false}, hasGivenWay_{false}, hasGraphs_{false};
  std::atomic<bool> devicesDescribed_{false}, hasCuptiShutDown_{false};
  std::atomic<const Fact*> unsupportedGpu_{nullptr};
  uint64_t argumentsForgottenNs_ = nowNs();
  std::mutex contextsMutex_;
  std::set<CUcontext> contexts_, unsampledContexts_;
};

}  // namespace hotwarp::cuda
