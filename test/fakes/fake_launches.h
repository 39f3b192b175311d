// The fake program's steps that load code and launch it through the driver.
#pragma once

#include <cuda.h>
#include <fatbinary_section.h>

#include <fstream>
#include <iostream>
#include <map>
#include <string>

#include "fake_cuda.h"

inline std::string contentOf(const std::string& path) {
  return {std::istreambuf_iterator<char>(std::ifstream(path).rdbuf()), {}};
}

class Launches {
 public:
  // As the runtime does, from a file, or from memory that is gone by the first launch.
  void load(const std::string& how, const std::string& path) {
    library_ = nullptr;
    functions_.clear();
    if (how == "runtime") {
      const auto* data = reinterpret_cast<const unsigned long long*>((new auto(contentOf(path)))->data());
      cuLibraryLoadData(&library_, new __fatBinC_Wrapper_t{FATBINC_MAGIC, FATBINC_VERSION, data, nullptr}, 0, 0, 0, 0,
                        0, 0);
    } else if (how == "file") {
      cuModuleLoad(&module_, path.c_str());
    } else {
      std::string image = contentOf(path);
      cuModuleLoadDataEx(&module_, image.c_str(), 0, nullptr, nullptr);
      image.assign(image.size(), '?');
    }
  }

  // "extended" also asks for more shared memory than a kernel gets by default.
  void run(const std::string& how, const std::string& name, unsigned blocks, unsigned x, unsigned y,
           FakeArgument argument) {
    CUfunction& function = functions_[name];
    if (!function && library_)
      cuLibraryGetKernel(reinterpret_cast<CUkernel*>(&function), library_, name.c_str());
    else if (!function)
      cuModuleGetFunction(&function, module_, name.c_str());
    void* arguments[] = {&argument};
    CUlaunchAttribute cooperative{};
    cooperative.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
    cooperative.value.cooperative = how == "cooperative";
    const CUlaunchConfig config{blocks, 1, 1, x, y, 1, 100'000, nullptr, &cooperative, 1};
    if (how != "plain")
      cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, config.sharedMemBytes);
    const CUresult result = how == "plain"
                                ? cuLaunchKernel(function, blocks, 1, 1, x, y, 1, 0, nullptr, arguments, nullptr)
                                : cuLaunchKernelEx(&config, function, arguments, nullptr);
    if (result != CUDA_SUCCESS) std::cout << "error " << result << std::endl;
  }

 private:
  CUlibrary library_ = nullptr;
  CUmodule module_ = nullptr;
  std::map<std::string, CUfunction> functions_;
};
