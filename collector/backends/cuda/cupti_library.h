#pragma once

#include <cupti_activity.h>
#include <cupti_pcsampling.h>
#include <cupti_version.h>

#include <string>

#include "core/loaded_objects.h"
#include "core/spool/spool.h"

namespace hotwarp::cuda {

#define HOTWARP_FIND(name) decltype(&::name) name = Symbol(library, #name)

// The CUPTI of this process. It may be of another version than our headers, so we bind to it by name
// and read only the leading fields of records, which CUPTI 12 and 13 share.
struct Cupti {
  void* library;
  std::string path;
  uint32_t version = 0;

  // From 13.0 on a version reads as 130000, and before that as a small serial number.
  bool isBefore13() const { return version < 130000; }

  // Before 13.1 Update 1, a graph's kernels get wrong correlation ids once tracing has been stopped and started again.
  bool canRestartWithGraphs() const { return version >= 130101; }

  HOTWARP_FIND(cuptiGetVersion);
  HOTWARP_FIND(cuptiGetResultString);
  HOTWARP_FIND(cuptiComputeCapabilitySupported);
  HOTWARP_FIND(cuptiSubscribe);
  HOTWARP_FIND(cuptiUnsubscribe);
  HOTWARP_FIND(cuptiFinalize);
  HOTWARP_FIND(cuptiEnableCallback);
  HOTWARP_FIND(cuptiGetCallbackName);
  HOTWARP_FIND(cuptiGetDeviceId);
  HOTWARP_FIND(cuptiGetContextId);
  HOTWARP_FIND(cuptiGetStreamIdEx);
  HOTWARP_FIND(cuptiGetGraphNodeId);
  HOTWARP_FIND(cuptiActivityEnable);
  HOTWARP_FIND(cuptiActivityDisable);
  HOTWARP_FIND(cuptiActivityRegisterCallbacks);
  HOTWARP_FIND(cuptiActivityRegisterTimestampCallback);
  HOTWARP_FIND(cuptiActivityGetNextRecord);
  HOTWARP_FIND(cuptiActivityGetNumDroppedRecords);
  HOTWARP_FIND(cuptiActivityFlushAll);
  HOTWARP_FIND(cuptiActivityConfigureUnifiedMemoryCounter);
  HOTWARP_FIND(cuptiGetCubinCrc);
  HOTWARP_FIND(cuptiPCSamplingEnable);
  HOTWARP_FIND(cuptiPCSamplingDisable);
  HOTWARP_FIND(cuptiPCSamplingGetNumStallReasons);
  HOTWARP_FIND(cuptiPCSamplingGetStallReasons);
  HOTWARP_FIND(cuptiPCSamplingSetConfigurationAttribute);
  HOTWARP_FIND(cuptiPCSamplingGetConfigurationAttribute);
  HOTWARP_FIND(cuptiPCSamplingGetData);

  // A problem that names the call which failed and its result.
  Fact failure(std::string_view what, std::string_view call, CUptiResult result) const;
};

struct Driver {
  Driver();
  void* library;

  HOTWARP_FIND(cuDriverGetVersion);
  HOTWARP_FIND(cuDeviceGetCount);
  HOTWARP_FIND(cuDeviceGetName);
  HOTWARP_FIND(cuDeviceGetAttribute);
  HOTWARP_FIND(cuEventCreate);
  HOTWARP_FIND(cuEventRecord);
  HOTWARP_FIND(cuEventQuery);
  HOTWARP_FIND(cuStreamIsCapturing);
  HOTWARP_FIND(cuStreamQuery);
  HOTWARP_FIND(cuKernelGetFunction);
  HOTWARP_FIND(cuFuncGetAttribute);
  HOTWARP_FIND(cuThreadExchangeStreamCaptureMode);
  HOTWARP_FIND(cuDevicePrimaryCtxGetState);
  HOTWARP_FIND(cuDevicePrimaryCtxRetain);
  using DescribeParameter = CUresult (*)(CUfunction, size_t index, size_t* offset, size_t* bytes);
  DescribeParameter kernelParameter = Symbol(library, "cuKernelGetParamInfo");
  DescribeParameter functionParameter = Symbol(library, "cuFuncGetParamInfo");
  CUresult (*contextPush)(CUcontext) = Symbol(library, "cuCtxPushCurrent_v2");
  CUresult (*contextPop)(CUcontext*) = Symbol(library, "cuCtxPopCurrent_v2");
  CUresult (*contextSynchronize)() = Symbol(library, "cuCtxSynchronize");
  CUresult (*contextRecordEvent)(CUcontext, CUevent) = Symbol(library, "cuCtxRecordEvent");
  CUresult (*eventDestroy)(CUevent) = Symbol(library, "cuEventDestroy_v2");
  CUresult (*primaryContextRelease)(CUdevice) = Symbol(library, "cuDevicePrimaryCtxRelease_v2");
  CUresult (*deviceGetUuid)(CUuuid*, CUdevice) = Symbol(library, "cuDeviceGetUuid_v2");
  CUresult (*deviceTotalMem)(size_t*, CUdevice) = Symbol(library, "cuDeviceTotalMem_v2");

  int attribute(CUdevice device, CUdevice_attribute which) const;
};

// The CUPTI that the program has loaded, else the first usable one in HOTWARP_CUPTI_LIBRARIES.
// Writes the reason to the spool when there is none.
const Cupti* loadCupti(Spool& spool, int driverVersion);

}  // namespace hotwarp::cuda
