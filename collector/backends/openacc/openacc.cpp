#include "backends/openacc/openacc.h"

#include "backends/cuda/recorder.h"
#include "core/control/settings.h"
#include "core/session.h"
#include "core/system.h"

namespace hotwarp::openacc {
namespace {

// By CUpti_OpenAccEventKind.
constexpr const char* kOpenAccEvents[] = {
    "event",     "device init", "device shutdown", "runtime shutdown", "launch", "upload",
    "download",  "wait",        "implicit wait",   "compute",          "update", "enter data",
    "exit data", "create",      "delete",          "allocate",         "free"};

}  // namespace

void writeRegion(Spool& spool, const CUpti_ActivityOpenAcc& region) {
  std::string name = kOpenAccEvents[region.eventKind < std::size(kOpenAccEvents) ? region.eventKind : 0];
  if (region.funcName) name += std::string(" in ") + region.funcName;
  if (region.srcFile) name += " at " + std::string(baseName(region.srcFile)) + ":" + std::to_string(region.lineNo);
  record::RangeEdge edge{region.start,      nextRangeId(),      record::RangeEdge::kStart,
                         region.cuThreadId, spool.intern(name), spool.intern("OpenACC")};
  spool.write(edge);
  edge.timeNs = region.end;
  edge.edge = record::RangeEdge::kEnd;
  spool.write(edge);
}

}  // namespace hotwarp::openacc

// An OpenACC runtime calls this when ACC_PROFLIB names us. CUPTI understands only NVIDIA's, and not GCC's.
HOTWARP_EXPORT void acc_register_library(void* subscribe, void* unsubscribe, void* lookUp) {
  using namespace hotwarp;
  guarded([&] {
    if (!isOn(feature::kOpenacc) || startsWith(baseName(objectHolding(subscribe)), "libgomp")) return;
    if (cuda::Activity* activity = cuda::startRecording()) activity->traceOpenAcc(subscribe, unsubscribe, lookUp);
  });
}
