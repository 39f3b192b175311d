#include "backends/cuda/warm_up.h"

namespace hotwarp::cuda {

bool WarmUp::run(CUcontext context) const {
  if (!cuModuleLoadData || !cuThreadExchangeStreamCaptureMode || driver_.contextPush(context) != CUDA_SUCCESS)
    return false;
  // Otherwise our wait would break a capture that another thread is making.
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  cuThreadExchangeStreamCaptureMode(&mode);
  const std::string name(kWarmUpKernel);
  const std::string ptx = ".version 7.0\n.target sm_70\n.address_size 64\n.visible .entry " + name + "() { ret; }\n";
  CUmodule module;
  CUfunction kernel;
  const bool hasRun = cuModuleLoadData(&module, ptx.c_str()) == CUDA_SUCCESS &&
                      cuModuleGetFunction(&kernel, module, name.c_str()) == CUDA_SUCCESS &&
                      cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr) == CUDA_SUCCESS &&
                      driver_.contextSynchronize() == CUDA_SUCCESS;
  cuThreadExchangeStreamCaptureMode(&mode);
  driver_.contextPop(&context);
  return hasRun;
}

}  // namespace hotwarp::cuda
