#include "backends/cuda/launch_arguments.h"

#include <cstring>

#include "core/control/settings.h"

namespace hotwarp::cuda {
namespace {

// A layer of a model launches one kernel in one configuration for several sizes of problem.
constexpr uint64_t kLaunchesPerConfiguration = 8;
constexpr uint64_t kConfigurationsPerFunction = 128;
constexpr size_t kSlots = 1 << 14, kLongestProbe = 8;
constexpr uint64_t kCountMask = 0xff;
constexpr size_t kMostBytes = 4096;
// Sizes and strides are below this. Floats, seeds and the low halves of pointers mostly are not.
constexpr uint32_t kLargestSize = 1 << 28;

std::string_view bufferIn(void** extra) {
  const char* data = nullptr;
  size_t size = 0;
  for (; extra && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) data = static_cast<const char*>(extra[1]);
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE && extra[1]) size = *static_cast<const size_t*>(extra[1]);
  }
  return {data, data ? size : 0};
}

// Takes one from the count's allowance, if any is left.
bool takeFromAllowance(std::atomic<uint64_t>* slot, uint64_t allowance) {
  uint64_t seen = slot ? slot->load(std::memory_order_relaxed) : allowance;
  while ((seen & kCountMask) < allowance)
    if (slot->compare_exchange_weak(seen, seen + 1, std::memory_order_relaxed)) return true;
  return false;
}

}  // namespace

LaunchArguments::LaunchArguments(const Driver& driver, Spool& spool)
    : driver_(driver), spool_(spool), isOn_(isOn(feature::kArguments)), slots_(new std::atomic<uint64_t>[kSlots]()) {}

std::atomic<uint64_t>* LaunchArguments::slotOf(uint64_t key, bool mayAdd) {
  const uint64_t tag = key & ~kCountMask;
  for (size_t probe = 0; probe < kLongestProbe; ++probe) {
    std::atomic<uint64_t>& slot = slots_[(key + probe) % kSlots];
    uint64_t seen = slot.load(std::memory_order_relaxed);
    if (seen == 0 && !mayAdd) return nullptr;
    if (seen == 0 && slot.compare_exchange_strong(seen, tag, std::memory_order_relaxed)) return &slot;
    if ((seen & ~kCountMask) == tag) return &slot;
  }
  return nullptr;
}

void LaunchArguments::forget() {
  for (size_t slot = 0; slot < kSlots; ++slot) slots_[slot].store(0, std::memory_order_relaxed);
}

bool LaunchArguments::isAmongFirst(const QueuedWork& work) {
  if (!isOn_ || !work.function) return false;
  std::atomic<uint64_t>* launches = slotOf(work.configuration, false);
  if (!launches) {
    // A kernel whose grid changes with every launch must leave room for the others.
    const uint64_t function = mixHash(0, reinterpret_cast<uintptr_t>(work.function));
    if (takeFromAllowance(slotOf(function, true), kConfigurationsPerFunction))
      launches = slotOf(work.configuration, true);
  }
  return takeFromAllowance(launches, kLaunchesPerConfiguration);
}

// The runtime launches a library's kernel, and other callers a module's function. Drivers before 12.4 know neither
// call.
std::vector<record::Parameter> LaunchArguments::parametersOf(CUfunction function, size_t mostBytes) const {
  std::vector<record::Parameter> parameters;
  for (const auto describe : {driver_.kernelParameter, driver_.functionParameter}) {
    size_t offset = 0, size = 0;
    while (describe && describe(function, parameters.size(), &offset, &size) == CUDA_SUCCESS && offset < mostBytes)
      parameters.push_back({static_cast<uint32_t>(offset), static_cast<uint32_t>(std::min(size, mostBytes - offset))});
    if (!parameters.empty()) break;
  }
  return parameters;
}

LaunchArguments::Packed LaunchArguments::pack(const QueuedWork& work, size_t mostBytes) const {
  Packed packed{parametersOf(work.function, mostBytes), {}};
  if (!work.arguments) return {packed.parameters, std::string(bufferIn(work.extra).substr(0, mostBytes))};
  for (size_t index = 0; index < packed.parameters.size() && work.arguments[index]; ++index) {
    const auto [offset, size] = packed.parameters[index];
    packed.bytes.resize(std::max<size_t>(packed.bytes.size(), offset + size));
    std::memcpy(&packed.bytes[offset], work.arguments[index], size);
  }
  return packed;
}

void LaunchArguments::record(const QueuedWork& work, const CUpti_CallbackData& call) {
  if (!isOn_) return;
  const auto [parameters, bytes] = pack(work, kMostBytes);
  if (bytes.empty()) return;
  const std::string layout(reinterpret_cast<const char*>(parameters.data()), parameters.size() * sizeof parameters[0]);
  spool_.write(record::Arguments{call.correlationId, spool_.intern(call.symbolName),
                                 static_cast<uint32_t>(parameters.size()), 0},
               layout + bytes);
}

uint64_t LaunchArguments::signatureOf(const QueuedWork& work) const {
  const std::string bytes = pack(work, kMostBytes).bytes;
  std::vector<uint32_t> words(bytes.size() / 8 * 2 + 2);
  std::memcpy(words.data(), bytes.data(), bytes.size());
  uint64_t signature = 0;
  for (size_t wordIndex = 0; wordIndex < words.size(); wordIndex += 2) {
    // Device and host addresses have 47 bits, and are aligned.
    const bool isPointer =
        words[wordIndex + 1] >> 8 >= 0x50 && words[wordIndex + 1] >> 8 < 0x80 && words[wordIndex] % 4 == 0;
    for (const uint32_t word : {words[wordIndex], words[wordIndex + 1]})
      signature = mixHash(signature, isPointer || word >= kLargestSize ? 0 : word);
  }
  return signature;
}

}  // namespace hotwarp::cuda
