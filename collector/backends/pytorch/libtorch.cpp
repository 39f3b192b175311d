#include "backends/pytorch/libtorch.h"

#include <dlfcn.h>

#include <cstdio>
#include <map>

#include "core/loaded_objects.h"

namespace hotwarp::pytorch {
namespace {

// The minor versions of PyTorch 2 whose layouts are the ones in this folder.
constexpr int kOldestMinor = 7, kNewestMinor = 14;
// This version put a tag for unsigned integers before the later ones.
constexpr int kUnsignedTagMinor = 9;
constexpr uint32_t kTensorTag = 1, kIntegerTag = 5, kOldBoolTag = 9, kOldListTag = 13;

// The members of c10::TensorImpl from sizes_and_strides_ on.
struct TensorSizes {
  static constexpr size_t kInlineDimensions = 5;
  size_t dimensions;
  union {
    const int64_t* outside;
    int64_t inside[2 * kInlineDimensions];
  };
  int64_t storageOffset, elements;
  uint16_t type;
};

// c10::detail::ListImpl.
struct List {
  uint64_t virtualTable, counts;
  const RecordFunction::IValue *begin, *end;
};

// at::RecordFunctionCallback.
struct Callback {
  Libtorch::OnStart onStart;
  Libtorch::OnEnd onEnd;
  double probability;
  bool scopes[RecordFunction::kScopes];
  bool needsInputs, needsOutputs, needsIds;
};

// Each input begins with one of these. A tensor goes on with its type, its rank, its sizes and its strides.
enum Word : int64_t { kOther, kInteger, kFalse, kTrue, kTensor, kListStart, kListEnd };

// c10::ScalarType.
constexpr int kFloat64 = 7;
const char* typeName(int64_t type) {
  constexpr const char* kNames[] = {"u8", "i8", "i16", "i32", "i64", "f16", "f32", "f64", "c32", "c64", "c128", "bool"};
  if (type >= 0 && type < static_cast<int64_t>(std::size(kNames))) return kNames[type];
  switch (type) {
    case 15: return "bf16";
    case 23:
    case 24:
    case 25:
    case 26:
    case 44: return "f8";
    case 27: return "u16";
    case 28: return "u32";
    case 29: return "u64";
    case 45: return "f4";
    default: return nullptr;
  }
}

std::string versionOf([[maybe_unused]] void* library) {
#if _GLIBCXX_USE_CXX11_ABI
  const std::map<std::string, std::string>& (*options)() = Symbol(library, "_ZN6caffe215GetBuildOptionsB5cxx11Ev");
  if (options && options().count("TORCH_VERSION")) return options().at("TORCH_VERSION");
#endif
  return "";
}

void appendNumbers(std::string& json, const int64_t* numbers, int64_t count) {
  for (int64_t index = 0; index < count; ++index) json += (index > 0 ? "," : "") + std::to_string(numbers[index]);
}

}  // namespace

std::string inputsAsJson(const int64_t* words, const int64_t* end) {
  std::string json = "[";
  while (words < end) {
    const int64_t word = *words++;
    if (word != kListEnd && json.back() != '[') json += ',';
    switch (word) {
      case kInteger: json += std::to_string(*words++); break;
      case kFalse: json += "false"; break;
      case kTrue: json += "true"; break;
      case kListStart: json += '['; break;
      case kListEnd: json += ']'; break;
      case kTensor: {
        const char* type = typeName(*words++);
        const int64_t rank = *words++;
        json += type ? std::string("{\"type\":\"") + type + "\",\"shape\":[" : "{\"shape\":[";
        appendNumbers(json, words, rank);
        json += "],\"strides\":[";
        appendNumbers(json, words + rank, rank);
        json += "]}";
        words += 2 * rank;
        break;
      }
      default: json += "null";
    }
  }
  return json + ']';
}

Libtorch::Libtorch(const std::string& path)
    : library_(dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD)),
      addGlobalCallback_(Symbol(library_, "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE").address),
      enable_(Symbol(library_, "_ZN2at16reenableCallbackEm")),
      disable_(Symbol(library_, "_ZN2at15disableCallbackEm")),
      name_(Symbol(library_, "_ZNK2at14RecordFunction4nameEv")),
      isAsync_(Symbol(library_, "_ZNK2at14RecordFunction7isAsyncEv")),
      undefinedTensor_(
          reinterpret_cast<uintptr_t>(Symbol(library_, "_ZN3c1019UndefinedTensorImpl10_singletonE").address)),
      version_(versionOf(library_)) {
  int minor = 0;
  if (std::sscanf(version_.c_str(), "2.%d", &minor) != 1 || minor < kOldestMinor || minor > kNewestMinor) return;
  boolTag_ = kOldBoolTag + (minor >= kUnsignedTagMinor);
  listTag_ = kOldListTag + (minor >= kUnsignedTagMinor);
  if (addGlobalCallback_ && enable_ && disable_ && name_ && isAsync_ && undefinedTensor_) findSizesOffset();
}

// PyTorch's stable C interface makes a tensor on the CPU, and tells where it keeps its sizes.
void Libtorch::findSizesOffset() {
  constexpr int32_t kCpu = 0;
  constexpr size_t kLargestOffset = 256;
  using Handle = const uintptr_t*;
  int32_t (*make)(int64_t, const int64_t*, const int64_t*, int32_t, int32_t, int32_t, Handle*) =
      Symbol(library_, "aoti_torch_empty_strided");
  int32_t (*getSizes)(Handle, int64_t**) = Symbol(library_, "aoti_torch_get_sizes");
  int32_t (*release)(Handle) = Symbol(library_, "aoti_torch_delete_tensor_object");
  const int64_t shape[] = {2, 3}, strides[] = {3, 1};
  Handle tensor = nullptr;
  if (!make || !getSizes || !release || make(2, shape, strides, kFloat64, kCpu, 0, &tensor) != 0) return;
  int64_t* inside = nullptr;
  getSizes(tensor, &inside);
  const size_t offset = reinterpret_cast<uintptr_t>(inside) - offsetof(TensorSizes, inside) - *tensor;
  if (offset < kLargestOffset) {
    const auto& sizes = *reinterpret_cast<const TensorSizes*>(*tensor + offset);
    if (sizes.dimensions == 2 && sizes.inside[TensorSizes::kInlineDimensions] == 3 && sizes.elements == 6 &&
        sizes.type == kFloat64)
      sizesOffset_ = offset;
  }
  release(tensor);
}

uint64_t Libtorch::observe(RecordFunction::Scope scope, bool needsInputs, OnStart onStart, OnEnd onEnd) const {
  Callback callback{onStart, onEnd, 1.0, {}, needsInputs, false, false};
  callback.scopes[scope] = true;
  return reinterpret_cast<uint64_t (*)(Callback)>(addGlobalCallback_)(callback);
}

void Libtorch::appendInputs(const RecordFunction& function, InputWords& words) const {
  for (size_t index = 0; index < function.inputCount; ++index) appendValue(function.inputs[index], words, false);
}

void Libtorch::appendValue(const RecordFunction::IValue& value, InputWords& words, bool isInList) const {
  if (value.tag == kTensorTag && value.payload != undefinedTensor_) {
    appendTensor(value.payload, words);
  } else if (value.tag == kIntegerTag) {
    words.insert(words.end(), {kInteger, static_cast<int64_t>(value.payload)});
  } else if (value.tag == boolTag_) {
    words.push_back(value.payload & 0xff ? kTrue : kFalse);
  } else if (value.tag == listTag_ && !isInList) {
    const auto& list = *reinterpret_cast<const List*>(value.payload);
    words.push_back(kListStart);
    for (const auto* item = list.begin; item != list.end; ++item) appendValue(*item, words, true);
    words.push_back(kListEnd);
  } else {
    words.push_back(kOther);
  }
}

void Libtorch::appendTensor(uintptr_t tensor, InputWords& words) const {
  const auto& sizes = *reinterpret_cast<const TensorSizes*>(tensor + sizesOffset_);
  const size_t rank = sizes.dimensions;
  const bool isInside = rank <= TensorSizes::kInlineDimensions;
  const int64_t* shape = isInside ? sizes.inside : sizes.outside;
  const int64_t* strides = shape + (isInside ? TensorSizes::kInlineDimensions : rank);
  words.insert(words.end(), {kTensor, sizes.type, static_cast<int64_t>(rank)});
  words.insert(words.end(), shape, shape + rank);
  words.insert(words.end(), strides, strides + rank);
}

}  // namespace hotwarp::pytorch
