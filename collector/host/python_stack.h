// The frames of CPython 3.10 to 3.14, read from its memory. Taking the GIL inside a driver's callback would deadlock.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "host/memory.h"

namespace hotwarp::host {

struct PythonStack {
  static constexpr size_t kMaxFrames = 64;
  struct Frame {
    uintptr_t code;
    int32_t instruction;
  };
  size_t count = 0;
  Frame frames[kMaxFrames];  // innermost first
};

struct PythonPlace {
  std::string file, function;
  int line = 0;
};

// A frame of the calling thread, which can be read for as long as the thread stays inside it.
struct LiveFrame {
  uintptr_t address, code;
  // Changes when the code object's address is used again for another.
  uint64_t codeIdentity;
};

// Takes the loader's lock, so call it from the program's thread. Until then, all stacks are empty.
void findPython();

// Replaces findPython on a thread that watches another process. It takes that one's Py_GetVersion, and any of its
// thread states.
void watchPython(const std::string& version, uintptr_t threadState);

// Reads the calling thread's stack. With readMemory it is safe in a signal handler.
void readOwnPythonStack(PythonStack& stack, MemoryReader read);

// The address of the calling thread's innermost frame, or 0.
uintptr_t ownTopFrame();
// Innermost first. Returns how many there are.
size_t listOwnFrames(LiveFrame* frames, size_t limit);
// The file and the function.
std::pair<std::string, std::string> namesOf(const LiveFrame& frame);
PythonStack::Frame positionOf(const LiveFrame& frame);
// The function must not share this argument with a closure.
uintptr_t firstArgumentOf(const LiveFrame& frame);

// Reads another thread's stack, which may be changing: it can come out short, but no harm is done.
void readPythonStackOf(uint32_t thread, PythonStack& stack);

// Changes when a code object's address is used again for another.
uint64_t identityOf(const PythonStack::Frame& frame, MemoryReader read);
PythonPlace placeOf(const PythonStack::Frame& frame);

}  // namespace hotwarp::host
