#pragma once

#include <deque>
#include <mutex>
#include <unordered_map>

#include "backends/pytorch/python_objects.h"

namespace hotwarp::pytorch {

// Stands for a path and a class. 0 is no module.
using ModuleId = uint32_t;

struct ModuleName {
  // Led by the outermost module's class, as in "ResNet.layer1.0.conv1".
  std::string path;
  std::string className;
};

// Names the nn.Modules on a stack, each by its place among its caller's submodules. Only a module's first call needs
// the GIL. A `chain` is of modules that call each other, innermost first.
class ModuleNames {
 public:
  // Takes the GIL if the chain is new.
  ModuleId name(const uintptr_t* chain, size_t length);
  // The innermost module that has been named.
  ModuleId nearestNamed(const uintptr_t* chain, size_t length);
  ModuleName nameOf(ModuleId id);

 private:
  struct Known {
    // Tells the module from a later one at its address.
    Object reference;
    ModuleId id;
  };

  ModuleId find(uint64_t key, uintptr_t module);
  ModuleId nameUnderGil(const uintptr_t* chain, size_t length);
  ModuleName describe(const uintptr_t* chain, size_t length);
  void remember(uint64_t key, const Object& module, ModuleId id);
  ModuleId idOf(ModuleName name);

  // Never held while waiting for the GIL.
  std::mutex mutex_;
  std::unordered_map<uint64_t, Known> known_;
  std::unordered_map<std::string, ModuleId> ids_;
  std::deque<ModuleName> names_{ModuleName{}};
};

}  // namespace hotwarp::pytorch
