#include "host/stack_table.h"

#include <pthread.h>

#include "core/system.h"

namespace hotwarp::host {
namespace {

// Past this the tables start afresh, and a repeated stack is merely written again.
constexpr size_t kMaxRemembered = 1 << 17;
constexpr size_t kMaxOwnDepth = 128;
constexpr size_t kMostCopiedBytes = 128 << 10;

uint64_t mix(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 29;
}

// Empty on a stack that the program made for itself, as fibers do.
std::string_view ownStackFrom(uintptr_t sp) {
  thread_local uintptr_t bottom = 0, top = 0;
  if (pthread_attr_t attributes; top == 0 && pthread_getattr_np(pthread_self(), &attributes) == 0) {
    size_t size = 0;
    pthread_attr_getstack(&attributes, reinterpret_cast<void**>(&bottom), &size);
    pthread_attr_destroy(&attributes);
    top = bottom + size;
  }
  return sp >= bottom && sp < top ? std::string_view(reinterpret_cast<const char*>(sp), top - sp) : std::string_view();
}

// Not memcpy, which a sanitizer in the program replaces: a live stack has parts that it has poisoned.
[[gnu::no_sanitize_address]] void copyLiveStack(char* target, uintptr_t sp, size_t size) {
#if defined(__x86_64__)
  asm volatile("rep movsb" : "+D"(target), "+S"(sp), "+c"(size) : : "memory");
#else
  for (size_t offset = 0; offset + sizeof(uintptr_t) <= size; offset += sizeof(uintptr_t)) {
    const uintptr_t word = *reinterpret_cast<const volatile uintptr_t*>(sp + offset);
    __builtin_memcpy(target + offset, &word, sizeof word);
  }
#endif
}

}  // namespace

std::optional<StackCopy> StackCopy::ofOwnStack(std::string buffer) {
  const Registers registers = ownRegisters();
  const size_t size = kCanUnwindCopies ? ownStackFrom(registers.sp).size() : 0;
  if (size == 0 || size > kMostCopiedBytes) return std::nullopt;
  buffer.resize(size);
  copyLiveStack(buffer.data(), registers.sp, size);
  return StackCopy{registers, std::move(buffer)};
}

bool StackTable::isAvailable() {
  return std::unique_lock(mutex_, std::chrono::system_clock::now() + kLockPatience).owns_lock();
}

std::vector<std::string> StackTable::objectsOf(const StackCopy& stack) {
  const std::lock_guard lock(mutex_);
  addresses_.clear();
  unwinder_.unwind(stack.registers, stack.bytes, addresses_);
  std::vector<std::string> paths;
  for (const uintptr_t address : addresses_)
    if (const LoadedObject* object = unwinder_.objectAt(address)) paths.push_back(object->path);
  return paths;
}

uint32_t StackTable::idOfOwnStack(const PythonStack& python) {
  const std::lock_guard lock(mutex_);
  addresses_.clear();
  if constexpr (kCanUnwindCopies) {
    const Registers registers = ownRegisters();
    unwinder_.unwind(registers, ownStackFrom(registers.sp), addresses_);
  } else {
    unwinder_.refresh();
    for (const uintptr_t address : returnAddresses(kMaxOwnDepth)) addresses_.push_back(address - 1);
  }
  return idOf(python, readOwnMemory);
}

uint32_t StackTable::idOfCopy(Registers registers, std::string_view stack, const PythonStack& python) {
  const std::lock_guard lock(mutex_);
  addresses_.clear();
  unwinder_.unwind(registers, stack, addresses_);
  return idOf(python, readMemory);
}

SampledStack StackTable::ofSample(Registers registers, std::string_view stack, const PythonStack& python) {
  if (!spool_.isRing()) return {idOfCopy(registers, stack, python), ""};
  const std::lock_guard lock(mutex_);
  addresses_.clear();
  unwinder_.unwind(registers, stack, addresses_);
  uint64_t identities[PythonStack::kMaxFrames];
  for (size_t index = 0; index < python.count; ++index)
    identities[index] = identityOf(python.frames[index], readMemory);
  if (pythonFrames_.size() > kMaxRemembered) pythonFrames_.clear();
  return {0, framesOf(python, identities)};
}

void StackTable::write(record::HostSample sample, const SampledStack& stack) {
  sample.stack = stack.id;
  spool_.isRing() ? spool_.writeWithStack(sample, stack.frames) : spool_.write(sample);
}

record::Frame StackTable::nativeFrame(uintptr_t address) {
  const LoadedObject* object = unwinder_.objectAt(address);
  if (!object) return {0, 0, 0};
  const auto [entry, isNew] = objects_.try_emplace(object->path);
  if (isNew) {
    const bool isRelative = object->path.find('/') != std::string::npos && object->path.front() != '/';
    const std::string path = isRelative ? readLink("/proc/self/cwd") + "/" + object->path : object->path;
    entry->second = spool_.intern(path);
    spool_.write(Fact("object").with("path", path).with("buildId", object->buildId));
  }
  return {entry->second, 0, address - object->bias};
}

uint32_t StackTable::idOf(const PythonStack& python, MemoryReader read) {
  uint64_t hash = 0, identities[PythonStack::kMaxFrames];
  for (const uintptr_t address : addresses_) hash = mix(hash, address);
  for (size_t index = 0; index < python.count; ++index)
    hash = mix(hash, identities[index] = identityOf(python.frames[index], read));
  if (idsByHash_.size() > kMaxRemembered) idsByHash_.clear(), pythonFrames_.clear();
  const auto [entry, isNew] = idsByHash_.try_emplace(hash, lastId_ + 1);
  if (!isNew) return entry->second;
  spool_.write(record::Stack{++lastId_, 0}, framesOf(python, identities));
  return lastId_;
}

std::string StackTable::framesOf(const PythonStack& python, const uint64_t* identities) {
  std::vector<record::Frame> frames;
  for (const uintptr_t address : addresses_) frames.push_back(nativeFrame(address));
  for (size_t index = 0; index < python.count; ++index) {
    const auto [known, isUnseen] = pythonFrames_.try_emplace(identities[index]);
    if (const PythonPlace place = isUnseen ? placeOf(python.frames[index]) : PythonPlace{}; !place.function.empty())
      known->second = {spool_.intern(place.file), spool_.intern(place.function),
                       static_cast<uint64_t>(std::max(place.line, 0))};
    if (known->second.function != 0) frames.push_back(known->second);
  }
  return std::string(reinterpret_cast<const char*>(frames.data()), frames.size() * sizeof frames[0]);
}

}  // namespace hotwarp::host
