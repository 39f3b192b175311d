#pragma once

#include <cstddef>
#include <cstdint>

namespace hotwarp::host {

// Copies from an address of the subject's that may not be mapped, or that another thread may free, and returns how much
// there was. Safe in a signal handler.
size_t readMemory(uintptr_t address, void* target, size_t size);

// For memory that is known to be there.
size_t readOwnMemory(uintptr_t address, void* target, size_t size);

using MemoryReader = size_t (*)(uintptr_t, void*, size_t);

// 0 if it cannot be read.
template <typename Value = uintptr_t>
Value valueAt(uintptr_t address, MemoryReader read = readMemory) {
  Value value{};
  return address != 0 && read(address, &value, sizeof value) == sizeof value ? value : Value{};
}

}  // namespace hotwarp::host
