// PyTorch tells us when each operator starts and ends. Most only make a view, so a start merely pushes the operator's
// inputs and module onto the thread's stack. Nothing is written until a GPU call is made, and each distinct operator is
// described once.
//
// The backward pass has no Python frames. An autograd node has the sequence number of the operator that made it, and a
// table keeps the module of each recent number.
#include "backends/pytorch/operators.h"

#include <pthread.h>

#include <algorithm>

#include "backends/pytorch/libtorch.h"
#include "backends/pytorch/module_names.h"
#include "backends/pytorch/python_callers.h"
#include "backends/pytorch/repetition.h"
#include "backends/pytorch/traced_graphs.h"
#include "core/control/settings.h"
#include "core/loaded_objects.h"
#include "core/session.h"
#include "core/system.h"

namespace hotwarp::pytorch {
namespace {

// It wraps an autograd node, and the sums of its gradients.
constexpr std::string_view kEvaluatesNode = "autograd::engine::evaluate_function: ";
// Past this many distinct operators, new ones are told apart without their inputs.
constexpr size_t kMostOperatorsWithInputs = 200'000;

// Where in the user's Python something was called.
struct Origin {
  uintptr_t topFrame;
  ModuleId module;
  host::PythonStack::Frame generated;
};

struct OpenOperator {
  const RecordFunction* function;
  size_t inputsStart;
  Origin origin;
  // It is 0 until its first GPU call.
  uint32_t id;
};

struct Thread {
  std::vector<OpenOperator> operators;
  InputWords inputs;
  std::vector<const RecordFunction*> userScopes;
  // That of the latest autograd node that a module made. AccumulateGrad has no number, and runs right after it.
  ModuleId backwardModule = 0;
  CallerReader callers;
  uint32_t invocation = 0;
};

// A thread_local object would be destroyed before the program's exit handlers, which may still run operators.
Thread& ownThread() {
  thread_local Thread* own = nullptr;
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    pthread_key_create(&made, [](void*) { delete std::exchange(own, nullptr); });
    return made;
  }();
  if (!own) pthread_setspecific(key, own = new Thread);
  return *own;
}

class ForwardModules {
 public:
  void set(uint64_t thread, int64_t sequence, ModuleId module) {
    const uint32_t key = keyOf(thread, sequence);
    slots_[key % kSlots].store(uint64_t{key} << 32 | module, std::memory_order_relaxed);
  }

  ModuleId get(uint64_t thread, int64_t sequence) const {
    const uint32_t key = keyOf(thread, sequence);
    const uint64_t slot = slots_[key % kSlots].load(std::memory_order_relaxed);
    return slot >> 32 == key ? static_cast<ModuleId>(slot) : 0;
  }

 private:
  // More than the nodes of one backward pass.
  static constexpr uint32_t kSlots = 1 << 18;
  static uint32_t keyOf(uint64_t thread, int64_t sequence) { return mixHash(0, thread) + sequence; }

  std::atomic<uint64_t> slots_[kSlots] = {};
};

// What tells one operator from another, for as long as its call lasts.
struct Description {
  std::string_view name, outermost;
  const int64_t *inputs, *inputsEnd;
  Origin origin;
  bool isBackward;
};

std::atomic<bool> isAwake{true};

class Observer {
 public:
  Observer(Libtorch libtorch, Spool& spool)
      : libtorch_(std::move(libtorch)),
        spool_(spool),
        hasPython_(findPythonInterface()),

        graphs_(spool) {
    host::findPython();
  }

  void start(Libtorch::OnStart onStart, Libtorch::OnEnd onEnd) {
    const std::lock_guard lock(callsMutex_);
    operatorsHandle_ = libtorch_.observe(RecordFunction::kOperator, true, onStart, onEnd);
    nodesHandle_ = libtorch_.observe(RecordFunction::kBackwardNode, false, onStart, onEnd);
    libtorch_.observe(RecordFunction::kUser, false, onStart, onEnd);
    if (!isAwake) setObservingOperators(false);
  }

  void onStart(const RecordFunction& function) {
    Thread& thread = ownThread();
    if (function.scope == RecordFunction::kUser) return openUserScope(thread, function);
    const uintptr_t topFrame = host::ownTopFrame();
    const bool isNested = !thread.operators.empty() && thread.operators.back().origin.topFrame == topFrame;
    const Origin origin = isNested ? thread.operators.back().origin : originOfOperator(thread, topFrame);
    thread.operators.push_back({&function, thread.inputs.size(), origin, 0});
    if (function.scope == RecordFunction::kOperator) {
      libtorch_.appendInputs(function, thread.inputs);
      if (function.sequence >= 0) forwardModules_.set(function.thread, function.sequence, origin.module);
    } else if (function.sequence >= 0) {
      thread.backwardModule = forwardModules_.get(function.forwardThread, function.sequence);
    }
  }

  void onEnd(const RecordFunction& function) {
    Thread& thread = ownThread();
    if (function.scope == RecordFunction::kUser) return closeUserScope(thread, function);
    for (size_t depth = thread.operators.size(); depth-- > 0;) {
      if (thread.operators[depth].function != &function) continue;
      thread.inputs.resize(thread.operators[depth].inputsStart);
      return thread.operators.resize(depth);
    }
  }

  void restart(bool isOn) {
    const std::lock_guard lock(callsMutex_);
    repetition_ = {};
    setObservingOperators(isOn);
  }

  void attributeCall(uint32_t correlation, uint64_t signature, bool isRecorded) {
    Thread& thread = ownThread();
    // Such a thread, as NCCL's watchdog is, makes its calls at times of its own.
    if (thread.operators.capacity() == 0 && !host::ownTopFrame()) return;
    const std::lock_guard lock(callsMutex_);
    if (!isAwake) return;
    const bool wasObserving = repetition_.needsObserving();
    std::optional<AttributedCall> call = repetition_.predict(signature);
    if (!call) repetition_.learn(*(call = observedCall(thread, signature)));
    if (repetition_.needsObserving() != wasObserving) setObservingOperators(!wasObserving);
    if (call->operatorId == 0 || !isRecorded) return;
    if (call->isFirst) thread.invocation = ++invocations_;
    spool_.write(record::OperatorCall{correlation, call->operatorId, thread.invocation, 0});
  }

 private:
  void setObservingOperators(bool isOn) {
    for (const uint64_t handle : {operatorsHandle_, nodesHandle_}) libtorch_.setObserving(handle, isOn);
  }

  AttributedCall observedCall(Thread& thread, uint64_t signature) {
    const uintptr_t topFrame = host::ownTopFrame();
    if (!thread.operators.empty() && thread.operators.back().origin.topFrame == topFrame) {
      OpenOperator& open = thread.operators.back();
      const bool isFirst = open.id == 0;
      if (isFirst) open.id = idOf(describe(thread, open.origin, true));
      return {signature, open.id, isFirst};
    }
    // Python code has launched a kernel itself, as Triton's launcher does.
    const Callers callers = hasPython_ && topFrame ? thread.callers.read() : Callers{};
    const Origin origin{topFrame, modules_.nearestNamed(callers.modules, callers.moduleCount), callers.generated};
    const Description description = describe(thread, origin, !origin.generated.code);
    const bool isKnown = !description.name.empty() || description.origin.module || origin.generated.code;
    return {signature, isKnown ? idOf(description) : 0, true};
  }

  Origin originOfOperator(Thread& thread, uintptr_t topFrame) {
    if (!hasPython_ || !topFrame) return {topFrame, 0, {}};
    const Callers callers = thread.callers.read();
    if (callers.outputGraph) graphs_.onTracing(callers.outputGraph);
    if (!callers.isCompiling) graphs_.afterCompiling();
    return {topFrame, modules_.name(callers.modules, callers.moduleCount), callers.generated};
  }

  Description describe(const Thread& thread, const Origin& origin, bool isInnermostOperators) const {
    Description found{{}, {}, nullptr, nullptr, origin, false};
    for (const OpenOperator& open : thread.operators) {
      const std::string_view name = libtorch_.nameOf(*open.function);
      if (startsWith(name, kEvaluatesNode)) {
        found.isBackward = true;
        found.outermost = name.substr(kEvaluatesNode.size());
        // Frames that were there before the node are those of the call to backward().
        if (origin.topFrame == open.origin.topFrame || !origin.module) found.origin.module = thread.backwardModule;
      } else if (found.outermost.empty() && name.find("::") != std::string_view::npos) {
        found.outermost = name;
      }
    }
    if (thread.operators.empty() || !isInnermostOperators) return found;
    found.name = libtorch_.nameOf(*thread.operators.back().function);
    found.inputs = thread.inputs.data() + thread.operators.back().inputsStart;
    found.inputsEnd = thread.inputs.data() + thread.inputs.size();
    return found;
  }

  uint32_t idOf(const Description& found) {
    const auto& [topFrame, module, generated] = found.origin;
    const std::hash<std::string_view> hashText;
    uint64_t plainKey =
        mixHash(mixHash(hashText(found.name), hashText(found.outermost)), 2 * module + found.isBackward);
    if (generated.code) plainKey = mixHash(plainKey, host::identityOf(generated, host::readOwnMemory));
    uint64_t key = mixHash(plainKey, 1);
    for (const int64_t* word = found.inputs; word != found.inputsEnd; ++word) key = mixHash(key, *word);

    if (const auto known = ids_.find(key); known != ids_.end()) return known->second;
    const bool hasRoom = ids_.size() < kMostOperatorsWithInputs;
    const auto [entry, isNew] = ids_.try_emplace(hasRoom ? key : plainKey, ids_.size() + 1);
    if (isNew) write(entry->second, found, hasRoom && !found.name.empty());
    return entry->second;
  }

  void write(uint32_t id, const Description& found, bool withInputs) {
    const auto intern = [&](std::string_view text) { return text.empty() ? 0 : spool_.intern(text); };
    const ModuleName module = modules_.nameOf(found.origin.module);
    const auto generated = found.origin.generated.code ? host::placeOf(found.origin.generated) : host::PythonPlace{};
    spool_.write(
        record::Operator{id, intern(found.name), withInputs ? intern(inputsAsJson(found.inputs, found.inputsEnd)) : 0,
                         intern(found.outermost), intern(module.path), intern(module.className), found.isBackward,
                         intern(generated.file), static_cast<uint32_t>(generated.line), graphs_.latest()});
  }

  // record_function's scopes, the optimiser's step and the data loader's among them, become ranges.
  void openUserScope(Thread& thread, const RecordFunction& function) {
    if (libtorch_.isAsynchronous(function)) return;
    thread.userScopes.push_back(&function);
    writeEdge(record::RangeEdge::kPush, libtorch_.nameOf(function));
  }

  void closeUserScope(Thread& thread, const RecordFunction& function) {
    auto& scopes = thread.userScopes;
    const size_t depth = std::find(scopes.begin(), scopes.end(), &function) - scopes.begin();
    for (; scopes.size() > depth; scopes.pop_back()) writeEdge(record::RangeEdge::kPop, {});
  }

  void writeEdge(record::RangeEdge::Edge edge, std::string_view name) { spool_.writeRange(edge, 0, name, "PyTorch"); }

  const Libtorch libtorch_;
  Spool& spool_;
  const bool hasPython_;

  ModuleNames modules_;
  TracedGraphs graphs_;
  ForwardModules forwardModules_;

  // It guards the rest.
  std::mutex callsMutex_;
  uint64_t operatorsHandle_ = 0, nodesHandle_ = 0;
  Repetition repetition_;
  uint32_t invocations_ = 0;
  std::unordered_map<uint64_t, uint32_t> ids_;
};

Observer* observer = nullptr;

std::unique_ptr<char> onFunctionStart(const RecordFunction& function) {
  if (isObserving) guarded([&] { observer->onStart(function); });
  return nullptr;
}

void onFunctionEnd(const RecordFunction& function, void*) {
  if (isObserving) guarded([&] { observer->onEnd(function); });
}

}  // namespace

void observeIfLoaded() {
  static std::atomic<bool> isSettled{!isOn(feature::kOperators)};
  static std::atomic<uint64_t> searchedGeneration{0};
  if (isSettled) return;
  const uint64_t generation = loaderGeneration();
  if (searchedGeneration.exchange(generation) == generation) return;
  const std::string path = loadedLibrary("libtorch_cpu.so");
  if (path.empty() || isSettled.exchange(true)) return;

  Spool& spool = Session::current()->spool();
  Libtorch libtorch(path);
  if (!libtorch.isKnown()) return spool.write(problem("pytorch-version").with("detail", libtorch.version()));
  observer = new Observer(std::move(libtorch), spool);
  // A data loader's workers cannot use CUDA, and another thread may have held one of our locks.
  pthread_atfork(nullptr, nullptr, [] { isObserving = false; });
  isObserving = true;
  observer->start(onFunctionStart, onFunctionEnd);
}

void attributeCall(uint32_t correlation, uint64_t signature, bool isRecorded) {
  observer->attributeCall(correlation, signature, isRecorded);
}

void setAwake(bool isNowAwake) {
  if (isAwake.exchange(isNowAwake) != isNowAwake && isObserving) observer->restart(isNowAwake);
}

void stopObserving() {
  if (isObserving.exchange(false)) observer->restart(false);
}

}  // namespace hotwarp::pytorch
