// The executable and shared libraries of this process.
#pragma once

#include <link.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace hotwarp {

struct LoadedObject {
  std::string path;
  uintptr_t bias;
  std::vector<std::pair<uintptr_t, uintptr_t>> codeRanges;
  uintptr_t ehFrameHeader = 0;  // .eh_frame_hdr
  std::string buildId = {};

  bool holds(uintptr_t address) const;
};

// Describes an object from its program headers. `read` copies from the process that has loaded it.
LoadedObject describeObject(std::string path, uintptr_t bias, const ElfW(Phdr) * segments, size_t count,
                            size_t (*read)(uintptr_t, void*, size_t));

// Unlike dladdr, this does not take the lock that is held while a library's constructors run.
std::vector<LoadedObject> loadedObjects();

// Changes whenever an object is loaded or unloaded.
uint64_t loaderGeneration();

// The path of the object whose code holds this address, or "".
std::string objectHolding(const void* address);

// The path of the first loaded library whose file name starts so, or "".
std::string loadedLibrary(std::string_view namePrefix);

// The calling thread's return addresses, innermost first.
std::vector<uintptr_t> returnAddresses(size_t limit);

// Converts to any function pointer, for filling tables of functions that are found at run time.
struct Symbol {
  Symbol(void* library, const char* name);

  template <typename Function>
  operator Function*() const {
    return reinterpret_cast<Function*>(address);
  }

  void* address;
};

}  // namespace hotwarp
