#include "backends/cuda/modules.h"

#include <algorithm>

#include "backends/cuda/cubin_sections.h"
#include "core/system.h"

namespace hotwarp::cuda {
namespace {

constexpr size_t kMaxHeldBytes = 256 << 20;

std::unordered_set<size_t> functionsWithLines(std::string_view cubin) {
  std::unordered_set<size_t> functions;
  bool hasLines = false;
  forEachSection(cubin, [&](std::string_view name, const Elf64_Shdr&) {
    hasLines |= name == ".debug_line";
    if (startsWith(name, kCodePrefix)) functions.insert(hashOf(name.substr(kCodePrefix.size())));
  });
  return hasLines ? functions : std::unordered_set<size_t>{};
}

// Modules load at the first launch of one of their kernels, so the caller is normally their owner.
std::string firstOutsideCuda(const std::vector<std::string>& paths) {
  constexpr std::string_view kPlumbing[] = {"libcuda.so", "libcudart.so", "libcupti.so",
                                            "libhotwarp", "libc.so",      "libpthread.so"};
  for (const std::string& path : paths) {
    const auto isOwner = [&](std::string_view prefix) { return startsWith(baseName(path), prefix); };
    if (std::none_of(std::begin(kPlumbing), std::end(kPlumbing), isOwner)) return path;
  }
  return "";
}

}  // namespace

std::string callerOutsideCuda() {
  const std::vector<LoadedObject> objects = loadedObjects();
  std::vector<std::string> paths;
  for (const uintptr_t address : returnAddresses(64))
    for (const LoadedObject& object : objects)
      if (object.holds(address)) paths.push_back(object.path);
  return firstOutsideCuda(paths);
}

bool hasManagedVariables(std::string_view cubin) {
  constexpr uint8_t kManagedFlag = 0x04;
  bool hasManaged = false;
  forEachSection(cubin, [&](std::string_view, const Elf64_Shdr& section) {
    Elf64_Sym symbol;
    for (size_t symbolOffset = 0; section.sh_type == SHT_SYMTAB && symbolOffset < section.sh_size;
         symbolOffset += sizeof symbol) {
      if (!readAt(cubin, section.sh_offset + symbolOffset, symbol)) return;
      hasManaged |= ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT && (symbol.st_other & kManagedFlag);
    }
  });
  return hasManaged;
}

void Modules::onLoaded(std::string_view cubin) {
  Held module{std::string(cubin), "", host::StackCopy::ofOwnStack(), {}, {}};
  if (!module.loadingStack) module.loadedBy = callerOutsideCuda();
  const std::lock_guard lock(arrivalsMutex_);
  arrivals_.push_back(std::move(module));
}

void Modules::onLaunched(std::string_view kernelName) {
  const size_t hash = hashOf(kernelName);
  const std::lock_guard lock(arrivalsMutex_);
  if (launched_.insert(hash).second) newlyLaunched_.push_back(hash);
}

void Modules::onSampled(uint64_t crc) {
  const std::lock_guard lock(heldMutex_);
  if (written_.count(crc)) return;
  adoptArrivals();
  const auto sampled = std::find_if(held_.begin(), held_.end(), [&](Held& module) { return crcOf(module) == crc; });
  if (sampled != held_.end()) writeAndRelease(sampled);
}

void Modules::restart() {
  const std::scoped_lock lock(heldMutex_, arrivalsMutex_);
  seenIds_.clear();
  launched_.clear();
  arrivals_.clear();
  held_.clear();
  heldBytes_ = 0;
}

bool Modules::isFirstSight(uint32_t moduleId) {
  const std::lock_guard lock(arrivalsMutex_);
  return seenIds_.insert(moduleId).second;
}

void Modules::writeLaunched() {
  std::vector<size_t> kernels;
  {
    const std::lock_guard lock(arrivalsMutex_);
    kernels.swap(newlyLaunched_);
  }
  const std::lock_guard lock(heldMutex_);
  adoptArrivals();
  for (auto module = held_.begin(); module != held_.end();) {
    const auto holds = [&](size_t kernel) { return module->functionsWithLines.count(kernel) > 0; };
    module = std::any_of(kernels.begin(), kernels.end(), holds) ? writeAndRelease(module) : std::next(module);
  }
}

void Modules::adoptArrivals() {
  std::list<Held> arrived;
  {
    const std::lock_guard lock(arrivalsMutex_);
    arrived.swap(arrivals_);
  }
  const bool canWalk = !arrived.empty() && stacks_.isAvailable();
  for (Held& module : arrived) {
    heldBytes_ += module.cubin.size();
    module.functionsWithLines = functionsWithLines(module.cubin);
    if (canWalk && module.loadingStack) module.loadedBy = firstOutsideCuda(stacks_.objectsOf(*module.loadingStack));
    module.loadingStack.reset();
  }
  held_.splice(held_.end(), arrived);
  while (heldBytes_ > kMaxHeldBytes) writeAndRelease(held_.begin());
}

uint64_t Modules::crcOf(Held& module) const {
  if (!module.crc) {
    CUpti_GetCubinCrcParams params{CUpti_GetCubinCrcParamsSize, module.cubin.size(), module.cubin.data(), 0};
    cupti_.cuptiGetCubinCrc(&params);
    module.crc = params.cubinCrc;
  }
  return *module.crc;
}

Modules::Iterator Modules::writeAndRelease(Iterator module) {
  const uint64_t crc = crcOf(*module);
  Held released = std::move(*module);
  heldBytes_ -= released.cubin.size();
  const Iterator next = held_.erase(module);
  if (written_.insert(crc).second)
    spool_.handOver(record::Module{crc, spool_.intern(released.loadedBy), 0}, std::move(released.cubin));
  return next;
}

}  // namespace hotwarp::cuda
