#pragma once

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <string_view>

namespace hotwarp::cuda {

constexpr std::string_view kCodePrefix = ".text.";

inline size_t hashOf(std::string_view name) { return std::hash<std::string_view>{}(name); }

template <typename Struct>
bool readAt(std::string_view bytes, uint64_t offset, Struct& target) {
  if (offset > bytes.size() || bytes.size() - offset < sizeof target) return false;
  std::memcpy(&target, bytes.data() + offset, sizeof target);
  return true;
}

template <typename Visit>
void forEachSection(std::string_view cubin, Visit visit) {
  Elf64_Ehdr header;
  Elf64_Shdr names, section;
  if (!readAt(cubin, 0, header) || !readAt(cubin, header.e_shoff + header.e_shstrndx * sizeof names, names)) return;
  for (size_t index = 0; index < header.e_shnum; ++index) {
    if (!readAt(cubin, header.e_shoff + index * sizeof section, section)) return;
    const std::string_view rest = cubin.substr(std::min<uint64_t>(names.sh_offset + section.sh_name, cubin.size()));
    visit(rest.substr(0, rest.find('\0')), section);
  }
}

inline std::string_view bytesOf(std::string_view cubin, const Elf64_Shdr& section) {
  return cubin.substr(std::min<uint64_t>(section.sh_offset, cubin.size()), section.sh_size);
}

}  // namespace hotwarp::cuda
