#include "host/python_stack.h"

#include <dlfcn.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstring>

#include "core/loaded_objects.h"
#include "core/system.h"
#include "host/subject.h"

namespace hotwarp::host {
namespace {

constexpr int kAbsent = -1;

// Offsets into CPython's structures on 64-bit machines. A test runs each version.
struct Layout {
  int minorVersion;
  int nativeThreadId, currentFrame, frameInCFrame;     // PyThreadState, _PyCFrame
  int previous, code, instruction, owner, locals;      // a frame
  int fileName, name, firstLine, lineTable, bytecode;  // PyCodeObject
  int asciiText, otherText;                            // str
};

constexpr Layout kLayouts[] = {
    {10, kAbsent, 24, kAbsent, 24, 32, 96, kAbsent, 352, 104, 112, 40, 120, kAbsent, 48, 72},
    {11, 160, 56, 8, 48, 32, 56, 69, 72, 112, 128, 72, 136, 184, 48, 72},
    {12, 144, 56, 0, 8, 0, 56, 70, 72, 112, 128, 68, 136, 192, 40, 56},
    {13, 160, 72, kAbsent, 8, 0, 56, 70, 72, 112, 128, 68, 136, 200, 40, 56},
    {14, 160, 72, kAbsent, 8, 0, 56, 74, 80, 112, 128, 68, 136, 208, 40, 56},
};
constexpr int kPreviousThread = 0, kNextThread = 8, kLength = 16, kTextState = 32, kBytesData = 32;
// Frames with this owner or a later one are the interpreter's own shims.
constexpr uint8_t kFirstShimOwner = 3;
constexpr size_t kFrameBytes = 104, kMaxThreads = 1024, kMaxTextLength = 4096, kMaxLineTableBytes = 120 << 10;

struct Interpreter {
  const Layout& layout;
  uintptr_t (*ownThread)();
  uintptr_t (*mainInterpreter)();
  uintptr_t (*firstThread)(uintptr_t);
};
std::atomic<const Interpreter*> python{nullptr};

struct WatchedInterpreter {
  const Layout* layout;
  uintptr_t anyThread;
};
thread_local WatchedInterpreter watchedPython{};

const Layout* layoutOf(const char* version) {
  int minor = 0;
  if (std::sscanf(version, "3.%d", &minor) != 1 || std::strstr(version, "free-threading")) return nullptr;
  for (const Layout& layout : kLayouts)
    if (layout.minorVersion == minor) return &layout;
  return nullptr;
}

// Null if the subject is no Python that we know.
const Layout* subjectsLayout() {
  if (!Subject::current().isOwn()) return watchedPython.layout;
  const Interpreter* api = python;
  return api ? &api->layout : nullptr;
}

uintptr_t firstThread() {
  if (const Interpreter* api = python) {
    const uintptr_t interpreter = api->mainInterpreter();
    return interpreter ? api->firstThread(interpreter) : 0;
  }
  uintptr_t first = watchedPython.anyThread;
  for (size_t visited = 0; visited < kMaxThreads; ++visited) {
    const uintptr_t previous = valueAt(first + kPreviousThread);
    if (!previous) break;
    first = previous;
  }
  return first;
}

uintptr_t topFrameOf(const Layout& layout, uintptr_t thread, MemoryReader read) {
  const uintptr_t frame = thread ? valueAt(thread + layout.currentFrame, read) : 0;
  return frame && layout.frameInCFrame != kAbsent ? valueAt(frame + layout.frameInCFrame, read) : frame;
}

int32_t instructionAt(const Layout& layout, uintptr_t code, intptr_t position) {
  return layout.bytecode == kAbsent ? position : (position - static_cast<intptr_t>(code) - layout.bytecode) / 2;
}

template <typename Value = uintptr_t>
Value ownField(uintptr_t object, int offset) {
  return *reinterpret_cast<const Value*>(object + offset);
}

// From 3.14 a frame's references have tags in their low bits.
uintptr_t untagged(uintptr_t reference) { return reference & ~uintptr_t{3}; }

void readFrames(const Layout& layout, uintptr_t thread, PythonStack& stack, MemoryReader read) {
  uintptr_t frame = topFrameOf(layout, thread, read);
  const size_t usedBytes = std::max(layout.instruction + 4, layout.owner + 1);
  for (size_t visited = 0; frame && visited < 2 * PythonStack::kMaxFrames && stack.count < PythonStack::kMaxFrames;
       ++visited) {
    uint8_t fields[kFrameBytes] = {};
    if (read(frame, fields, usedBytes) != usedBytes) return;
    const auto field = [&](int offset) { return valueAt(reinterpret_cast<uintptr_t>(fields + offset), readOwnMemory); };
    frame = field(layout.previous);
    if (layout.owner != kAbsent && fields[layout.owner] >= kFirstShimOwner) continue;
    const uintptr_t code = untagged(field(layout.code));
    if (code) stack.frames[stack.count++] = {code, instructionAt(layout, code, field(layout.instruction))};
  }
}

std::string textOf(const Layout& layout, uintptr_t object) {
  const auto state = valueAt<uint8_t>(object + kTextState);
  const size_t width = state >> 2 & 7, length = valueAt(object + kLength);
  const bool isCompact = state & 0x20, isAscii = state & 0x40;
  if (!isCompact || length > kMaxTextLength || (width != 1 && width != 2 && width != 4)) return "";
  std::string stored(length * width, '\0'), text;
  readMemory(object + (isAscii ? layout.asciiText : layout.otherText), stored.data(), stored.size());
  for (size_t byteIndex = 0; byteIndex < stored.size(); byteIndex += width) {
    uint32_t point = 0;
    std::memcpy(&point, &stored[byteIndex], width);
    appendUtf8(text, point);
  }
  return text;
}

// Each entry starts with a byte 1KKKKLLL: a kind, and how many instructions it covers less one.
int lineOffsetSince311(const std::string& table, int instruction) {
  int offset = 0;
  for (size_t byteIndex = 0; byteIndex < table.size() && instruction >= 0; ++byteIndex) {
    const uint8_t first = table[byteIndex];
    if (first < 128) continue;
    const int kind = first >> 3 & 15;
    if (kind >= 10 && kind <= 12) offset += kind - 10;
    if (kind == 13 || kind == 14) {
      unsigned value = 0;
      for (int shift = 0; ++byteIndex < table.size() && shift < 30; shift += 6) {
        value |= (table[byteIndex] & 63u) << shift;
        if (!(table[byteIndex] & 64)) break;
      }
      offset += value & 1 ? -static_cast<int>(value >> 1) : static_cast<int>(value >> 1);
    }
    instruction -= (first & 7) + 1;
  }
  return offset;
}

// Pairs of a length in bytes and a change of line.
int lineOffsetIn310(const std::string& table, int instruction) {
  constexpr int8_t kNoLine = -128;
  int offset = 0;
  for (size_t byteIndex = 0; byteIndex + 1 < table.size() && instruction >= 0; byteIndex += 2) {
    if (const int8_t change = table[byteIndex + 1]; change != kNoLine) offset += change;
    instruction -= static_cast<uint8_t>(table[byteIndex]) / 2;
  }
  return offset;
}

}  // namespace

void findPython() {
  void* program = dlopen(nullptr, RTLD_NOW);
  const char* (*version)() = Symbol(program, "Py_GetVersion");
  const Layout* layout = python || !version ? nullptr : layoutOf(version());
  if (!layout) return;
  const Interpreter api{*layout, Symbol(program, "PyGILState_GetThisThreadState"),
                        Symbol(program, "PyInterpreterState_Main"), Symbol(program, "PyInterpreterState_ThreadHead")};
  if (api.ownThread && api.mainInterpreter && api.firstThread) python = new Interpreter(api);
}

void watchPython(const std::string& version, uintptr_t threadState) {
  watchedPython = {layoutOf(version.c_str()), threadState};
}

void readOwnPythonStack(PythonStack& stack, MemoryReader read) {
  stack.count = 0;
  if (const Interpreter* api = python) readFrames(api->layout, api->ownThread(), stack, read);
}

uintptr_t ownTopFrame() {
  const Interpreter* api = python;
  return api ? topFrameOf(api->layout, api->ownThread(), readOwnMemory) : 0;
}

size_t listOwnFrames(LiveFrame* frames, size_t limit) {
  size_t count = 0;
  uintptr_t frame = ownTopFrame();
  if (!frame) return 0;
  for (const Layout& layout = python.load()->layout; frame && count < limit; frame = ownField(frame, layout.previous)) {
    if (layout.owner != kAbsent && ownField<uint8_t>(frame, layout.owner) >= kFirstShimOwner) continue;
    const uintptr_t code = untagged(ownField(frame, layout.code));
    if (!code) continue;
    const uintptr_t names = ownField(code, layout.fileName) * 31 + ownField(code, layout.name);
    frames[count++] = {frame, code, mixHash(code, names)};
  }
  return count;
}

std::pair<std::string, std::string> namesOf(const LiveFrame& frame) {
  const Layout& layout = python.load()->layout;
  return {textOf(layout, ownField(frame.code, layout.fileName)), textOf(layout, ownField(frame.code, layout.name))};
}

PythonStack::Frame positionOf(const LiveFrame& frame) {
  const Layout& layout = python.load()->layout;
  return {frame.code, instructionAt(layout, frame.code, ownField<intptr_t>(frame.address, layout.instruction))};
}

uintptr_t firstArgumentOf(const LiveFrame& frame) {
  return untagged(ownField(frame.address, python.load()->layout.locals));
}

void readPythonStackOf(uint32_t wanted, PythonStack& stack) {
  stack.count = 0;
  const Layout* layout = subjectsLayout();
  uintptr_t thread = layout ? firstThread() : 0;
  for (size_t visited = 0; thread && visited < kMaxThreads; ++visited) {
    const uintptr_t next = valueAt(thread + kNextThread);
    // 3.10 does not know its threads' ids, but the main thread is the last of its list.
    const int idOffset = layout->nativeThreadId;
    const bool isMain = wanted == static_cast<uint32_t>(Subject::current().pid());
    if (idOffset == kAbsent ? !next && isMain : valueAt(thread + idOffset) == wanted)
      return readFrames(*layout, thread, stack, readMemory);
    thread = next;
  }
}

uint64_t identityOf(const PythonStack::Frame& frame, MemoryReader read) {
  // The file's name, the function's names and the line table lie side by side.
  uint64_t identity = frame.code * 31 + frame.instruction;
  for (const uintptr_t part : valueAt<std::array<uintptr_t, 3>>(frame.code + subjectsLayout()->fileName, read))
    identity = identity * 0x9e3779b97f4a7c15 + part;
  return identity;
}

PythonPlace placeOf(const PythonStack::Frame& frame) {
  const Layout& layout = *subjectsLayout();
  const uintptr_t tableObject = valueAt(frame.code + layout.lineTable);
  std::string table(std::min(valueAt(tableObject + kLength), kMaxLineTableBytes), '\0');
  readMemory(tableObject + kBytesData, table.data(), table.size());
  const int offset = (layout.minorVersion == 10 ? lineOffsetIn310 : lineOffsetSince311)(table, frame.instruction);
  return {textOf(layout, valueAt(frame.code + layout.fileName)), textOf(layout, valueAt(frame.code + layout.name)),
          valueAt<int>(frame.code + layout.firstLine) + offset};
}

}  // namespace hotwarp::host
