#pragma once

#include <regex.h>

#include <mutex>
#include <optional>
#include <string_view>
#include <unordered_map>

namespace hotwarp::cuda {

// What must be known of a kernel before its first launch, read from its machine code.
class KernelTraits {
 public:
  struct Traits {
    // The kernel reads, in a loop, memory that others are expected to change.
    bool mayWait = false;
    bool usesTensorCores = false;
    bool isInChosenFile = false;
  };

  KernelTraits();

  void onLoaded(std::string_view cubin, std::string_view loadedBy);
  std::optional<Traits> of(std::string_view symbol);

  // Whether HOTWARP_KERNELS, if set, matches the symbol or what it stands for.
  bool isChosenName(const char* symbol) const;

 private:
  bool matches(const char* text) const;
  bool namesChosenFile(std::string_view lineTable) const;

  regex_t filter_;
  bool hasFilter_;
  std::mutex mutex_;
  std::unordered_map<size_t, Traits> byName_;
};

}  // namespace hotwarp::cuda
