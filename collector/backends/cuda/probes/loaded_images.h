#pragma once

#include <map>
#include <memory>
#include <set>

#include "backends/cuda/cupti_library.h"

namespace hotwarp::cuda {

// The code that the program gave the driver. A cubin alone, as CUPTI reports it, may lack the PTX that lay beside it.
class LoadedImages {
 public:
  struct Image {
    std::string_view bytes;
    // Empty for the runtime's own, which stay where they are for as long as they are loaded.
    std::string copy;
  };

  // Calls that load or unload code, or give a handle to a part of it.
  static bool follows(std::string_view driverCall);

  // To be called after such a call has succeeded.
  void onCall(std::string_view name, const void* parameters);

  // The image behind a library, a module, a kernel or a function. Null if it is not known.
  std::shared_ptr<const Image> of(const void* handle) const;
  // Whether it is known to be a module's function, and so no library's kernel.
  bool isFunction(const void* handle) const { return functions_.count(handle) > 0; }

 private:
  void forget(const void* handle);

  std::map<const void*, std::shared_ptr<const Image>> byHandle_;
  std::set<const void*> functions_;
};

}  // namespace hotwarp::cuda
