#include "backends/cuda/cubin_search.h"

#include <elf.h>
#include <sys/mman.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>

#include "core/system.h"
#include "host/memory.h"

namespace hotwarp::cuda {
namespace {

constexpr size_t kChunkBytes = 1 << 20, kSmallestPageBytes = 4096, kMostCubinBytes = 512 << 20;
constexpr uint16_t kCudaMachine = 190;

// Reading pages that the program has only reserved would take long, and give it page tables for them.
bool isAnyResident(uintptr_t start, size_t bytes) {
  unsigned char pages[kChunkBytes / kSmallestPageBytes] = {};
  return mincore(reinterpret_cast<void*>(start), bytes, pages) == 0 &&
         std::any_of(std::begin(pages), std::end(pages), [](unsigned char page) { return page & 1; });
}

// Empty unless a cubin starts there. It ends with its tables of sections and segments.
std::string cubinAt(uintptr_t address) {
  const auto header = host::valueAt<Elf64_Ehdr>(address);
  const uint64_t bytes = std::max(header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr),
                                  header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr));
  std::string cubin(header.e_machine == kCudaMachine && bytes <= kMostCubinBytes ? bytes : 0, '\0');
  return !cubin.empty() && host::readMemory(address, cubin.data(), bytes) == bytes ? cubin : "";
}

}  // namespace

// The main heap comes first. The threads' heaps are small, and the largest regions hold the program's data.
CubinSearch::CubinSearch() {
  std::vector<Region> mainHeap;
  for (const std::string& line : split(readFile("/proc/self/maps"), '\n')) {
    Region region{};
    int nameOffset = 0;
    std::sscanf(line.c_str(), "%" SCNxPTR "-%" SCNxPTR " rw-p %*s %*s %*s %n", &region.start, &region.end, &nameOffset);
    if (nameOffset == 0) continue;
    const std::string name = line.substr(nameOffset);
    if (name == "[heap]") mainHeap.push_back(region);
    if (name.empty() || startsWith(name, "[anon")) regions_.push_back(region);
  }
  std::sort(regions_.begin(), regions_.end(), [](Region a, Region b) { return a.end - a.start > b.end - b.start; });
  regions_.insert(regions_.end(), mainHeap.begin(), mainHeap.end());
}

bool CubinSearch::advance(uint64_t deadlineNs, const std::function<bool(std::string)>& onFound) {
  std::string buffer(kChunkBytes, '\0');
  while (!regions_.empty() && nowNs() < deadlineNs) {
    Region& region = regions_.back();
    const uintptr_t start = region.start;
    const size_t bytes = std::min(kChunkBytes, region.end - start);
    if ((region.start += bytes) == region.end) regions_.pop_back();
    if (!isAnyResident(start, bytes)) continue;
    // Allocations are aligned, so the magic number never lies across two chunks.
    const std::string_view chunk(buffer.data(), host::readMemory(start, buffer.data(), bytes));
    for (size_t offset = chunk.find(ELFMAG); offset != chunk.npos; offset = chunk.find(ELFMAG, offset + 1))
      if (std::string cubin = cubinAt(start + offset); !cubin.empty() && !onFound(std::move(cubin))) return true;
  }
  return !regions_.empty();
}

}  // namespace hotwarp::cuda
