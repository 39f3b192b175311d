// NVTX ranges. We answer NVTX's injection interface ourselves rather than through CUPTI: ranges then
// work before CUDA starts and without it, and are in the spool as soon as they open.
#include <set>

#include "core/control/window.h"
#include "core/session.h"
#include "core/system.h"

namespace hotwarp {
namespace {

using record::RangeEdge;

// The layouts and numbers below are those of nvtxTypes.h and nvToolsExt.h, a stable interface.
using Slot = void (**)();
struct CallbackExports {
  size_t size;
  int (*getFunctionTable)(int module, Slot** table, unsigned* size);
};
constexpr uint32_t kCallbackExports = 1;
constexpr int kCoreModule = 1, kDomainModule = 5;

struct Attributes {
  enum MessageType : int32_t { kNarrow = 1, kWide = 2, kRegistered = 3 };
  uint16_t version, size;
  uint32_t category;
  int32_t colorType;
  uint32_t color;
  int32_t payloadType, reserved;
  uint64_t payload;
  int32_t messageType;
  const void* message;
};

// Domains and registered strings are handles to text, which unlike text ids survive a fork.
using Handle = const std::string*;

std::string textOf(const char* text) { return text ? text : ""; }

std::string textOf(const wchar_t* text) {
  std::string utf8;
  for (; text && *text; ++text) appendUtf8(utf8, *text);
  return utf8;
}

std::string textOf(const Attributes* attributes) {
  if (!attributes || attributes->size < sizeof(Attributes) || !attributes->message) return "";
  switch (attributes->messageType) {
    case Attributes::kNarrow: return textOf(static_cast<const char*>(attributes->message));
    case Attributes::kWide: return textOf(static_cast<const wchar_t*>(attributes->message));
    case Attributes::kRegistered: return *static_cast<Handle>(attributes->message);
    default: return "";
  }
}

constexpr const char* kNoMessage = nullptr;
// The id of a range that triggers recording has this bit, so that its end can be told from others.
constexpr uint64_t kTriggerId = 1ull << 48;
thread_local int depth = 0, triggerDepth = -1;

template <typename Message>
bool isTrigger(Message message) {
  bool triggers = false;
  if (window::isRestricted()) guarded([&] { triggers = window::isTriggerRange(textOf(message)); });
  return triggers;
}

template <typename Message>
void writeEdge(RangeEdge::Edge edge, Handle domain, Message message, uint64_t id = 0) {
  guarded([&] {
    Session* session = Session::current();
    if (!session) return;
    Spool& spool = session->spool();
    const record::TextId name = message ? spool.intern(textOf(message)) : 0;
    spool.write(RangeEdge{nowNs(), id, edge, threadId(), name, domain ? spool.intern(*domain) : 0});
  });
}

template <typename Message>
void markIn(Handle domain, Message message) {
  writeEdge(RangeEdge::kMark, domain, message);
}

template <typename Message>
uint64_t startIn(Handle domain, Message message) {
  const uint64_t id = nextRangeId() | (isTrigger(message) ? kTriggerId : 0);
  writeEdge(RangeEdge::kStart, domain, message, id);
  if (id & kTriggerId) window::enterTriggerRange();
  return id;
}

void endIn(Handle domain, uint64_t id) {
  if (id & kTriggerId) window::leaveTriggerRange();
  writeEdge(RangeEdge::kEnd, domain, kNoMessage, id);
}

template <typename Message>
int pushIn(Handle domain, Message message) {
  writeEdge(RangeEdge::kPush, domain, message);
  if (triggerDepth < 0 && isTrigger(message)) {
    triggerDepth = depth;
    window::enterTriggerRange();
  }
  return depth++;
}

int popIn(Handle domain) {
  if (depth > 0 && triggerDepth == depth - 1) {
    triggerDepth = -1;
    window::leaveTriggerRange();
  }
  writeEdge(RangeEdge::kPop, domain, kNoMessage);
  return depth > 0 ? --depth : -1;
}

template <typename Message>
Handle handleFor(Message message) {
  Handle handle = nullptr;
  guarded([&] {
    static auto& mutex = *new std::mutex;
    static auto& known = *new std::set<std::string>;
    const std::lock_guard lock(mutex);
    handle = &*known.insert(textOf(message)).first;
  });
  return handle;
}

template <typename Message>
void nameThread(uint32_t thread, Message name) {
  guarded([&] {
    if (Session* session = Session::current())
      session->spool().write(Fact("thread").with("thread", thread).with("name", textOf(name)));
  });
}

class FunctionTable {
 public:
  FunctionTable(const CallbackExports& exports, int module) {
    if (!exports.getFunctionTable(module, &slots_, &size_)) size_ = 0;
  }

  template <typename Function>
  void set(unsigned index, Function* function) {
    if (index < size_ && slots_[index]) *slots_[index] = reinterpret_cast<void (*)()>(function);
  }

 private:
  Slot* slots_ = nullptr;
  unsigned size_ = 0;
};

// The default domain's functions come in threes: with attributes, narrow text and wide text.
template <typename Message>
void setDefaultDomainFunctions(FunctionTable& table, unsigned variant) {
  table.set(1 + variant, +[](Message message) { markIn(nullptr, message); });
  table.set(4 + variant, +[](Message message) { return startIn(nullptr, message); });
  table.set(8 + variant, +[](Message message) { return pushIn(nullptr, message); });
}

void install(const CallbackExports& exports) {
  FunctionTable core(exports, kCoreModule);
  setDefaultDomainFunctions<const Attributes*>(core, 0);
  setDefaultDomainFunctions<const char*>(core, 1);
  setDefaultDomainFunctions<const wchar_t*>(core, 2);
  core.set(7, +[](uint64_t id) { endIn(nullptr, id); });
  core.set(11, +[] { return popIn(nullptr); });
  core.set(14, nameThread<const char*>);
  core.set(15, nameThread<const wchar_t*>);

  FunctionTable domains(exports, kDomainModule);
  domains.set(1, markIn<const Attributes*>);
  domains.set(2, startIn<const Attributes*>);
  domains.set(3, endIn);
  domains.set(4, pushIn<const Attributes*>);
  domains.set(5, popIn);
  domains.set(10, +[](Handle, const char* text) { return handleFor(text); });
  domains.set(11, +[](Handle, const wchar_t* text) { return handleFor(text); });
  domains.set(12, handleFor<const char*>);
  domains.set(13, handleFor<const wchar_t*>);
}

}  // namespace
}  // namespace hotwarp

// Called once by each executable or library that has its own copy of NVTX.
HOTWARP_EXPORT int InitializeInjectionNvtx2(const void* (*getExportTable)(uint32_t)) {
  using namespace hotwarp;
  const auto* exports = static_cast<const CallbackExports*>(getExportTable(kCallbackExports));
  if (!exports || !Session::current()) return 0;
  install(*exports);
  return 1;
}
