// Makes PyTorch's CPU build launch a fake kernel from inside each of the operators that are named, as its CUDA build
// does.
#include <memory>
#include <set>
#include <sstream>
#include <string>

#include "fake_cuda.h"

namespace {

std::set<std::string> launching;
const char* (*nameOf)(const void*);

std::unique_ptr<char> onStart(const void* function) {
  if (launching.count(nameOf(function))) FAKE(fakeLaunch, (nameOf(function) + sizeof "aten:"), 0, true);
  return nullptr;
}

// at::RecordFunctionCallback, for the scope of operators.
struct Callback {
  std::unique_ptr<char> (*start)(const void*) = onStart;
  void* end = nullptr;
  double probability = 1;
  bool scopes[10] = {true};
  bool needs[3] = {};
};

}  // namespace

extern "C" void launchKernel(const char* name) { FAKE(fakeLaunch, name, 0, true); }

extern "C" void launchFromOperators(const char* names) {
  std::istringstream words(names);
  for (std::string name; words >> name;) launching.insert("aten::" + name);
  void* torch = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
  nameOf = reinterpret_cast<decltype(nameOf)>(dlsym(torch, "_ZNK2at14RecordFunction4nameEv"));
  reinterpret_cast<unsigned long (*)(Callback)>(dlsym(torch, "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE"))(
      {});
}
