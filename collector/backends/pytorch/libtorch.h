// PyTorch's observer interface, at::RecordFunction, reached without its headers. Its objects are read from memory,
// since the accessors throw for symbolic shapes, and call into Python for tensor subclasses.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace hotwarp::pytorch {

// The start of an at::RecordFunction, which stands for one run of an operator, an autograd node or a user's scope.
struct RecordFunction {
  enum Scope : uint8_t { kOperator = 0, kBackwardNode = 1, kUser = 7, kScopes = 10 };
  struct IValue {
    uint64_t payload;
    uint32_t tag;
  };

  char beforeThread[88];
  // PyTorch's own number for the thread.
  uint64_t thread;
  Scope scope;
  char beforeSequence[103];
  // A forward operator shares it with the autograd node that it makes. It is negative where there is none.
  int64_t sequence;
  // Valid only in the start callback.
  const IValue* inputs;
  size_t inputCount;
  char beforeForwardThread[80];
  uint64_t forwardThread;
};

// An operator's inputs as plain words, which are quick to copy and to hash.
using InputWords = std::vector<int64_t>;

// The JSON that src/profile/operator-inputs.ts describes.
std::string inputsAsJson(const int64_t* words, const int64_t* end);

class Libtorch {
 public:
  using OnStart = std::unique_ptr<char> (*)(const RecordFunction&);
  using OnEnd = void (*)(const RecordFunction&, void*);

  // Takes the loader's lock.
  explicit Libtorch(const std::string& path);

  // Such as "2.11.0", or empty.
  const std::string& version() const { return version_; }
  // Whether the version's layouts are known, and a trial tensor agrees with them. If not, nothing else may be called.
  bool isKnown() const { return sizesOffset_ != 0; }

  // Returns a handle for setObserving.
  uint64_t observe(RecordFunction::Scope scope, bool needsInputs, OnStart, OnEnd) const;
  // Functions that have started still tell of their end.
  void setObserving(uint64_t handle, bool isOn) const { (isOn ? enable_ : disable_)(handle); }

  // It lasts as long as the function runs.
  const char* nameOf(const RecordFunction& function) const { return name_(&function); }
  bool isAsynchronous(const RecordFunction& function) const { return isAsync_(&function); }
  void appendInputs(const RecordFunction& function, InputWords& words) const;

 private:
  void findSizesOffset();
  void appendValue(const RecordFunction::IValue& value, InputWords& words, bool isInList) const;
  void appendTensor(uintptr_t tensor, InputWords& words) const;

  void* const library_;
  void* const addGlobalCallback_;
  void (*const enable_)(uint64_t);
  void (*const disable_)(uint64_t);
  const char* (*const name_)(const RecordFunction*);
  bool (*const isAsync_)(const RecordFunction*);
  const uintptr_t undefinedTensor_;
  std::string version_;
  uint32_t boolTag_ = 0, listTag_ = 0;
  size_t sizesOffset_ = 0;
};

}  // namespace hotwarp::pytorch
