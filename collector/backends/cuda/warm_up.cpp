#include "backends/cuda/warm_up.h"

namespace hotwarp::cuda {

bool WarmUp::run(CUcontext context) {
  if (!cuModuleLoadData || !driver_.cuThreadExchangeStreamCaptureMode || driver_.contextPush(context) != CUDA_SUCCESS)
    return false;
  // Otherwise our wait would break a capture that another thread is making.
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  driver_.cuThreadExchangeStreamCaptureMode(&mode);
  const CUfunction kernel = kernelIn(context);
  const bool hasRun = kernel &&
                      cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr) == CUDA_SUCCESS &&
                      driver_.contextSynchronize() == CUDA_SUCCESS;
  driver_.cuThreadExchangeStreamCaptureMode(&mode);
  driver_.contextPop(&context);
  return hasRun;
}

CUfunction WarmUp::kernelIn(CUcontext context) {
  std::unique_lock lock(mutex_);
  if (const auto known = kernels_.find(context); known != kernels_.end()) return known->second;
  lock.unlock();
  const std::string name(kWarmUpKernel);
  const std::string ptx = ".version 7.0\n.target sm_70\n.address_size 64\n.visible .entry " + name + "() { ret; }\n";
  CUmodule module;
  CUfunction kernel;
  if (cuModuleLoadData(&module, ptx.c_str()) != CUDA_SUCCESS ||
      cuModuleGetFunction(&kernel, module, name.c_str()) != CUDA_SUCCESS)
    return nullptr;
  lock.lock();
  return kernels_[context] = kernel;
}

void WarmUp::forget(CUcontext context) {
  const std::lock_guard lock(mutex_);
  kernels_.erase(context);
}

}  // namespace hotwarp::cuda
