// What the calling thread's Python frames say about an operator or a launch.
#pragma once

#include "host/python_stack.h"

namespace hotwarp::pytorch {

struct Callers {
  static constexpr size_t kMaxModules = 64;
  // The `self` of each nn.Module that is being called, innermost first.
  uintptr_t modules[kMaxModules];
  size_t moduleCount = 0;
  // The innermost frame of code that TorchInductor generated. Its `code` is 0 if there is none.
  host::PythonStack::Frame generated{};
  // While TorchDynamo compiles, operators run on fake tensors.
  bool isCompiling = false;
  // Dynamo's OutputGraph, if it is running one of its nodes.
  uintptr_t outputGraph = 0;
};

// Each thread has its own, which remembers what kind of function each code object is. It needs no GIL.
class CallerReader {
 public:
  Callers read();

 private:
  enum class Kind : uint8_t { kOther, kModuleCall, kGenerated, kCompiler, kTracedNode };
  struct KnownCode {
    uint64_t identity;
    Kind kind;
  };
  static constexpr int kKnownBits = 12;

  Kind kindOf(const host::LiveFrame& frame);

  KnownCode known_[1 << kKnownBits] = {};
};

}  // namespace hotwarp::pytorch
