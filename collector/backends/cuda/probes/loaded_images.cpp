#include "backends/cuda/probes/loaded_images.h"

#include <elf.h>

#include <algorithm>
#include <cstring>

#include "core/system.h"

namespace hotwarp::cuda {
namespace {

// The parameters of each begin with where the new handle goes, and then what it is made from.
constexpr std::string_view kFromMemory[] = {"cuLibraryLoadData", "cuModuleLoadData", "cuModuleLoadDataEx",
                                            "cuModuleLoadFatBinary"};
constexpr std::string_view kFromFile[] = {"cuLibraryLoadFromFile", "cuModuleLoad"};
constexpr std::string_view kFromHandle[] = {"cuLibraryGetKernel", "cuLibraryGetModule", "cuKernelGetFunction",
                                            "cuModuleGetFunction"};
struct CreationParameters {
  const void* const* handle;
  const char* origin;
};

constexpr std::string_view kUnloading[] = {"cuLibraryUnload", "cuModuleUnload"};

// As in fatbinary_section.h.
constexpr uint32_t kWrapperMagic = 0x466243b1, kFatBinaryMagic = 0xba55ed50;
struct Wrapper {
  uint32_t magic, version;
  const char* fatBinary;
};
struct FatBinaryHeader {
  uint32_t magic;
  uint16_t version, headerBytes;
  uint64_t bodyBytes;
};

template <typename Names>
bool isAny(std::string_view name, const Names& names) {
  return std::find(std::begin(names), std::end(names), name) != std::end(names);
}

template <typename Struct>
Struct structAt(const char* bytes) {
  Struct value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

// Finds the size of loaded code from its own headers, since the driver is not told it either.
std::string_view extentOf(const char* code) {
  if (structAt<uint32_t>(code) == kFatBinaryMagic) {
    const auto header = structAt<FatBinaryHeader>(code);
    return {code, header.headerBytes + header.bodyBytes};
  }
  if (std::strncmp(code, ELFMAG, SELFMAG) != 0) return code;
  const auto header = structAt<Elf64_Ehdr>(code);
  uint64_t size = std::max(header.e_shoff + header.e_shnum * header.e_shentsize,
                           header.e_phoff + header.e_phnum * header.e_phentsize);
  for (size_t index = 0; index < header.e_shnum; ++index) {
    // Sections of NVIDIA's own types may have a size and no bytes.
    const auto section = structAt<Elf64_Shdr>(code + header.e_shoff + index * header.e_shentsize);
    if (section.sh_type == SHT_PROGBITS) size = std::max(size, section.sh_offset + section.sh_size);
  }
  return {code, size};
}

}  // namespace

bool LoadedImages::follows(std::string_view name) {
  return isAny(name, kFromMemory) || isAny(name, kFromFile) || isAny(name, kFromHandle) || isAny(name, kUnloading);
}

void LoadedImages::onCall(std::string_view name, const void* parameters) {
  if (isAny(name, kUnloading)) return forget(*static_cast<const void* const*>(parameters));
  const auto [handle, origin] = *static_cast<const CreationParameters*>(parameters);
  if (isAny(name, kFromHandle)) {
    byHandle_[*handle] = of(origin);
    functions_.erase(*handle);
    if (name.find("GetFunction") != name.npos) functions_.insert(*handle);
    return;
  }
  const auto image = std::make_shared<Image>();
  if (isAny(name, kFromFile))
    image->bytes = image->copy = readFile(origin);
  else if (structAt<uint32_t>(origin) == kWrapperMagic)
    image->bytes = extentOf(structAt<Wrapper>(origin).fatBinary);
  else
    image->bytes = image->copy = extentOf(origin);
  byHandle_[*handle] = image;
}

std::shared_ptr<const LoadedImages::Image> LoadedImages::of(const void* handle) const {
  const auto entry = byHandle_.find(handle);
  return entry == byHandle_.end() ? nullptr : entry->second;
}

void LoadedImages::forget(const void* handle) {
  const auto image = of(handle);
  for (auto entry = byHandle_.begin(); image && entry != byHandle_.end();) {
    if (entry->second == image) functions_.erase(entry->first);
    entry = entry->second == image ? byHandle_.erase(entry) : std::next(entry);
  }
}

}  // namespace hotwarp::cuda
