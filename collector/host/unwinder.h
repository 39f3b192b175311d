#pragma once

#include <map>
#include <string_view>
#include <unordered_map>

#include "core/loaded_objects.h"
#include "host/frame_rules.h"

namespace hotwarp::host {

#if defined(__x86_64__)
constexpr bool kCanUnwindCopies = true;
#else
constexpr bool kCanUnwindCopies = false;
#endif

struct Registers {
  uintptr_t pc = 0, sp = 0;
  uintptr_t bp = 0;  // 0 if unknown
};

// The registers of the function into which this is inlined.
[[gnu::always_inline]] inline Registers ownRegisters() {
  Registers registers;
#if defined(__x86_64__)
  asm volatile("lea 0(%%rip), %0; mov %%rsp, %1; mov %%rbp, %2"
               : "=a"(registers.pc), "=c"(registers.sp), "=d"(registers.bp));
#endif
  return registers;
}

// Walks a stack, or a copy of one, with no need for frame pointers. The C++ runtime's unwinder can only walk its own
// thread, and is ten times slower since it caches nothing. Not thread-safe.
class Unwinder {
 public:
  // `stack` holds what lies from registers.sp up. Addresses come innermost first, each inside its call instruction.
  void unwind(Registers registers, std::string_view stack, std::vector<uintptr_t>& addresses);

  // Valid until the next refresh.
  const LoadedObject* objectAt(uintptr_t address) const;
  void refresh();

 private:
  const FrameRule& ruleAt(uintptr_t pc);
  uintptr_t guessFramePointer(const FrameRule& rule, uintptr_t sp, uintptr_t stackStart, std::string_view stack) const;

  uint64_t generation_ = 0;
  std::vector<LoadedObject> objects_;
  std::map<uintptr_t, const LoadedObject*> objectsByCodeEnd_;
  std::unordered_map<uintptr_t, FrameRule> rules_;
};

}  // namespace hotwarp::host
