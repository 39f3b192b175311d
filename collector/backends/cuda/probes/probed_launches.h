#pragma once

#include "backends/cuda/probes/loaded_images.h"
#include "backends/cuda/queued_work.h"
#include "backends/instrument/rewriter.h"

namespace hotwarp::cuda {

// Runs a probed copy of a kernel in place of one of its launches. The copy has a module of its own, so all other
// launches run the program's own machine code. The GPU is idle at `begin` and `end`, which may throw NotProbed.
class ProbedLaunches {
 public:
  ProbedLaunches(const Cupti& cupti, const Driver& driver, Spool& spool)
      : cupti_(cupti), driver_(driver), spool_(spool) {}

  LoadedImages& images() { return images_; }
  // The kernel of the latest launch.
  const std::string& symbol() const { return symbol_; }

  // Changes the call's parameters, unless it throws.
  void begin(const QueuedWork& work, const CUpti_CallbackData& call, CUdevice device);
  // As soon as the call has returned. If the driver refused the copy, launches the original.
  void checkLaunch(const QueuedWork& work, const CUpti_CallbackData& call);
  void end(const CUpti_CallbackData& call);

  void onContextEnding() { stream_ = nullptr; }

 private:
  struct Calls {
    void* library;
    HOTWARP_FIND(cuModuleLoadDataEx);
    HOTWARP_FIND(cuModuleGetFunction);
    HOTWARP_FIND(cuFuncGetModule);
    HOTWARP_FIND(cuFuncSetAttribute);
    HOTWARP_FIND(cuStreamCreate);
    HOTWARP_FIND(cuStreamSynchronize);
    HOTWARP_FIND(cuLaunchKernel);
    HOTWARP_FIND(cuLaunchKernelEx);
    // Null before CUDA 12.5.
    CUresult (*kernelGetLibrary)(CUlibrary*, CUkernel) = Symbol(library, "cuKernelGetLibrary");
    CUresult (*moduleGetGlobal)(CUdeviceptr*, size_t*, CUmodule, const char*) = Symbol(library, "cuModuleGetGlobal_v2");
    CUresult (*copyToDevice)(CUdeviceptr, const void*, size_t, CUstream) = Symbol(library, "cuMemcpyHtoDAsync_v2");
    CUresult (*copyToHost)(void*, CUdeviceptr, size_t, CUstream) = Symbol(library, "cuMemcpyDtoHAsync_v2");
    CUresult (*copyOnDevice)(CUdeviceptr, CUdeviceptr, size_t, CUstream) = Symbol(library, "cuMemcpyDtoDAsync_v2");
  };
  struct Original {
    CUfunction function;
    CUmodule module;
    std::shared_ptr<const LoadedImages::Image> image;
  };
  struct Variable {
    CUdeviceptr address;
    size_t bytes;
  };

  void announce(CUcontext context);
  Original originalOf(CUfunction handle) const;
  CUmodule load(const std::string& ptx) const;
  void shareVariables(CUmodule original, CUmodule copy) const;
  void copyAttributes(CUfunction original, CUfunction copy) const;
  Variable variable(CUmodule module, const std::string& name) const;
  int attribute(CUfunction function, CUfunction_attribute which) const;

  const Cupti& cupti_;
  const Driver& driver_;
  Spool& spool_;
  const Calls calls_{driver_.library};
  LoadedImages images_;
  CUstream stream_ = nullptr;

  // These describe the launch under way.
  std::string symbol_;
  ProbedKernel kernel_;
  CUdeviceptr counters_ = 0;
  CUfunction replaced_ = nullptr;
};

}  // namespace hotwarp::cuda
