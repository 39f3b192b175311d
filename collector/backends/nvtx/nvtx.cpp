// NVTX ranges. We answer NVTX's injection interface ourselves rather than through CUPTI: ranges then
// work before CUDA starts and without it, and are in the spool as soon as they open.
#include <set>

#include "backends/nvtx/payloads.h"
#include "core/control/window.h"
#include "core/session.h"
#include "core/system.h"
#include "core/threads.h"

namespace hotwarp::nvtx {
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

// Likewise those of nvtxExtTypes.h.
struct ExtensionModule {
  struct Segment {
    size_t id, slotCount;
    void (**slots)();
  };
  uint16_t nvtxVersion, size, id, compatibility;
  size_t segmentCount;
  Segment* segments;
};
constexpr uint16_t kPayloadModule = 2, kOldestPayloads = 0x0103, kNewestPayloads = 0x0104;

struct Attributes {
  enum MessageType : int32_t { kNarrow = 1, kWide = 2, kRegistered = 3 };
  static constexpr uint32_t kExtendedPayloads = 0xdfbd0009;
  uint16_t version, size;
  uint32_t category;
  int32_t colorType;
  uint32_t color;
  uint32_t payloadType, payloadCount;
  uint64_t payload;
  int32_t messageType;
  const void* message;
};

struct Payloads {
  const Payload* first;
  size_t count;
};

std::string_view textOf(Handle, const char* text) { return text ? text : ""; }

std::string textOf(Handle, const wchar_t* text) {
  std::string utf8;
  for (; text && *text; ++text) appendUtf8(utf8, *text);
  return utf8;
}

std::string textOf(Handle domain, Payloads payloads) {
  return nameFromPayloads(domain, payloads.first, payloads.count);
}

std::string textOf(Handle domain, const Attributes* attributes) {
  if (!attributes || attributes->size < sizeof(Attributes)) return "";
  switch (attributes->message ? attributes->messageType : 0) {
    case Attributes::kNarrow: return static_cast<const char*>(attributes->message);
    case Attributes::kWide: return textOf(domain, static_cast<const wchar_t*>(attributes->message));
    case Attributes::kRegistered: return *static_cast<Handle>(attributes->message);
  }
  if (attributes->payloadType != Attributes::kExtendedPayloads) return "";
  return nameFromPayloads(domain, reinterpret_cast<const Payload*>(attributes->payload), attributes->payloadCount);
}

struct NoMessage {};
std::string_view textOf(Handle, NoMessage) { return {}; }

constexpr int kNoRange = -1, kUntracked = -2;
// The id of a range that triggers recording has this bit, so that its end can be told from others.
constexpr uint64_t kTriggerId = 1ull << 48;

// A thread's ranges nest within each domain. An entry whose depth is 0 is free for any domain.
struct Nesting {
  Handle domain;
  int depth;
  // The depth that the range which triggers recording has made, or 0.
  int triggerDepth;
};

// Null if the thread has ranges open in more domains than that.
Nesting* nestingIn(Handle domain) {
  thread_local Nesting nestings[64];
  thread_local size_t usedCount = 0;
  Nesting* free = nullptr;
  for (Nesting* nesting = nestings; nesting != nestings + usedCount; ++nesting) {
    if (nesting->domain == domain) return nesting;
    if (nesting->depth == 0) free = nesting;
  }
  if (!free && usedCount < std::size(nestings)) free = &nestings[usedCount++];
  if (free) *free = {domain, 0, 0};
  return free;
}

template <typename Message>
bool isTrigger(Handle domain, Message message) {
  bool triggers = false;
  if (window::hasTriggerRange()) guarded([&] { triggers = window::isTriggerRange(textOf(domain, message)); });
  return triggers;
}

template <typename Message>
void writeEdge(RangeEdge::Edge edge, Handle domain, Message message, uint64_t id = 0) {
  guarded([&] {
    Session* session = Session::current();
    if (!session) return;
    session->spool().writeRange(edge, id, textOf(domain, message), domain ? *domain : std::string_view());
  });
}

template <typename Message>
void markIn(Handle domain, Message message) {
  writeEdge(RangeEdge::kMark, domain, message);
}

template <typename Message>
uint64_t startIn(Handle domain, Message message) {
  const uint64_t id = nextRangeId() | (isTrigger(domain, message) ? kTriggerId : 0);
  if (id & kTriggerId) window::enterTriggerRange();
  writeEdge(RangeEdge::kStart, domain, message, id);
  return id;
}

void endIn(Handle domain, uint64_t id) {
  if (id & kTriggerId) window::leaveTriggerRange();
  writeEdge(RangeEdge::kEnd, domain, NoMessage{}, id);
}

template <typename Message>
int pushIn(Handle domain, Message message) {
  Nesting* nesting = nestingIn(domain);
  // A trigger may wake the collector, which must not count as part of the range.
  if (nesting && nesting->triggerDepth == 0 && isTrigger(domain, message)) {
    nesting->triggerDepth = nesting->depth + 1;
    window::enterTriggerRange();
  }
  writeEdge(RangeEdge::kPush, domain, message);
  return nesting ? nesting->depth++ : kUntracked;
}

int popIn(Handle domain) {
  Nesting* nesting = nestingIn(domain);
  if (nesting && nesting->depth > 0 && nesting->triggerDepth == nesting->depth) {
    nesting->triggerDepth = 0;
    window::leaveTriggerRange();
  }
  writeEdge(RangeEdge::kPop, domain, NoMessage{});
  if (!nesting) return kUntracked;
  return nesting->depth > 0 ? --nesting->depth : kNoRange;
}

template <typename Message>
Handle handleFor(Message message) {
  Handle handle = nullptr;
  guarded([&] {
    const std::lock_guard lock(forkSafeMutex<Handle>());
    static auto& known = *new std::set<std::string>;
    handle = &*known.emplace(textOf(nullptr, message)).first;
  });
  return handle;
}

template <typename Message>
void nameThread(uint32_t thread, Message name) {
  guarded([&] {
    Session* session = Session::current();
    const Fact fact = Fact("thread").with("thread", thread).with("name", textOf(nullptr, name));
    if (session) session->spool().writeRecurring(fact, fact.json());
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

uint64_t addSchema(Handle domain, const SchemaAttributes* attributes) {
  uint64_t id = 0;
  if (attributes) guarded([&] { id = registerSchema(domain, *attributes); });
  return id;
}

// A range may begin through the core's functions and end through these, as NCCL's do.
void installPayloadFunctions(const ExtensionModule::Segment& segment) {
  const auto set = [&](size_t index, auto* function) {
    if (index < segment.slotCount) segment.slots[index] = reinterpret_cast<void (*)()>(function);
  };
  using List = const Payload*;
  set(0, addSchema);
  set(2, +[](Handle domain, List list, size_t count) { markIn(domain, Payloads{list, count}); });
  set(3, +[](Handle domain, List list, size_t count) { return pushIn(domain, Payloads{list, count}); });
  set(4, +[](Handle domain, List, size_t) { return popIn(domain); });
  set(5, +[](Handle domain, List list, size_t count) { return startIn(domain, Payloads{list, count}); });
  set(6, +[](Handle domain, uint64_t id, List, size_t) { endIn(domain, id); });
  set(7, +[](Handle) { return uint8_t{1}; });
}

}  // namespace

// Called once by each executable or library that has its own copy of NVTX.
HOTWARP_EXPORT int InitializeInjectionNvtx2(const void* (*getExportTable)(uint32_t)) {
  const auto* exports = static_cast<const CallbackExports*>(getExportTable(kCallbackExports));
  if (!exports || !Session::current()) return 0;
  install(*exports);
  return 1;
}

// Likewise for each extension that it uses. NVTX makes the functions that we leave unset do nothing.
HOTWARP_EXPORT int InitializeInjectionNvtxExtension(const ExtensionModule* module) {
  if (!module || !Session::current()) return 0;
  if (module->id == kPayloadModule && module->compatibility >= kOldestPayloads &&
      module->compatibility <= kNewestPayloads && module->segmentCount > 0)
    installPayloadFunctions(module->segments[0]);
  return 1;
}

}  // namespace hotwarp::nvtx
