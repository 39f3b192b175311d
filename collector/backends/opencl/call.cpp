#include "backends/opencl/call.h"

#include "core/control/window.h"
#include "core/system.h"
#include "host/call_sites.h"

namespace hotwarp::opencl {
namespace {

// CUDA's correlation ids count from 1 in the same process. Ours keep this bit when they wrap around.
constexpr uint32_t kOpenClCorrelation = 0x80000000;
std::atomic<uint32_t> lastCorrelation{0};

struct FunctionNames {
  explicit FunctionNames(Session&) {}
  std::atomic<record::TextId> bySlot[kTableSlots + kExtensionSlots] = {};
};

}  // namespace

Call::Call(const Function& function, const Runtime& runtime, void* target, const Arguments& arguments, Session& session)
    : function(function),
      runtime(runtime),
      session(session),
      arguments(arguments),
      correlation(++lastCorrelation | kOpenClCorrelation),
      startNs(nowNs()),
      isWanted(window::isOpen(startNs)),
      target_(target) {}

bool Call::forward() {
  if (isDone) return error == 0;
  isDone = true;
  Word& errorPlace = arguments[function.arity - 1];
  if (function.result == Function::kLastArgument && !errorPlace) errorPlace = reinterpret_cast<Word>(&error);
  result = Runtime::invoke(target_, arguments);
  endNs = nowNs();
  if (function.result == Function::kLastArgument) error = *pointer<int32_t>(errorPlace);
  if (function.result == Function::kStatus) error = result;
  return error == 0;
}

void Call::answer(int32_t status) {
  isDone = true;
  result = error = status;
}

void Call::record() {
  if (!isWanted) return;
  auto& name = session.part<FunctionNames>().bySlot[function.slot];
  if (name == 0) name = session.spool().intern(function.name);
  recordAs(name);
}

void Call::recordAs(record::TextId name) {
  const uint64_t overheadNs = OverheadScope::totalNs() - overheadNsAtStart_;
  const record::Call written{startNs + overheadNs, endNs, name, threadId(), correlation, error, 0, 0};
  session.part<host::CallSites>().write(written, subject);
}

}  // namespace hotwarp::opencl
