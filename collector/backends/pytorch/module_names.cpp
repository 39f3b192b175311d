#include "backends/pytorch/module_names.h"

#include <optional>
#include <unordered_set>

#include "core/system.h"

namespace hotwarp::pytorch {
namespace {

// Modules that are made for one call would otherwise fill the table.
constexpr size_t kMostKnownModules = 100'000;
// The module that torch.compile wraps. The wrapper is no part of the user's paths.
constexpr char kWrappedByCompile[] = "_orig_mod";

uint64_t keyOf(const uintptr_t* chain, size_t length) {
  uint64_t key = 0;
  for (size_t index = 0; index < length; ++index) key = mixHash(key, chain[index]);
  return key;
}

// The key of a module whatever calls it.
uint64_t ownKeyOf(uintptr_t module) { return ~keyOf(&module, 1); }

// Such as ".layers.3". The nearest is taken, as a module may stand in several places.
std::optional<std::string> pathWithin(uintptr_t ancestor, uintptr_t wanted) {
  std::deque<std::pair<Object, std::string>> queue;
  std::unordered_set<uintptr_t> seen{ancestor};
  for (queue.emplace_back(Object::at(ancestor), ""); !queue.empty(); queue.pop_front()) {
    const auto& [module, path] = queue.front();
    if (module.address() == wanted) return path;
    for (auto& [key, child] : module.attribute("_modules").entries()) {
      const std::string name = key.text();
      if (seen.insert(child.address()).second)
        queue.emplace_back(std::move(child), name == kWrappedByCompile ? path : path + '.' + name);
    }
  }
  return std::nullopt;
}

std::string classOf(uintptr_t module) {
  const Object wrapped = Object::at(module).attribute("_modules").entry(kWrappedByCompile);
  return (wrapped ? Object::at(wrapped.address()) : Object::at(module)).className();
}

}  // namespace

ModuleId ModuleNames::find(uint64_t key, uintptr_t module) {
  const std::lock_guard lock(mutex_);
  const auto known = known_.find(key);
  return known != known_.end() && known->second.reference.refersTo(module) ? known->second.id : 0;
}

ModuleId ModuleNames::name(const uintptr_t* chain, size_t length) {
  if (length == 0) return 0;
  if (const ModuleId id = find(keyOf(chain, length), chain[0])) return id;
  const Gil gil;
  return gil ? nameUnderGil(chain, length) : 0;
}

ModuleId ModuleNames::nearestNamed(const uintptr_t* chain, size_t length) {
  for (; length > 0; ++chain, --length)
    for (const uint64_t key : {keyOf(chain, length), ownKeyOf(chain[0])})
      if (const ModuleId id = find(key, chain[0])) return id;
  return 0;
}

ModuleName ModuleNames::nameOf(ModuleId id) {
  const std::lock_guard lock(mutex_);
  return names_[id];
}

ModuleId ModuleNames::nameUnderGil(const uintptr_t* chain, size_t length) {
  const uint64_t key = keyOf(chain, length);
  if (const ModuleId id = find(key, chain[0])) return id;
  // Activation checkpointing runs a layer again with nothing around it, and it then keeps its path.
  ModuleId id = length == 1 ? find(ownKeyOf(chain[0]), chain[0]) : 0;
  if (!id) id = idOf(describe(chain, length));
  const Object module = Object::at(chain[0]);
  remember(key, module, id);
  remember(ownKeyOf(chain[0]), module, id);
  return id;
}

// A module that no caller holds as a submodule goes by its class.
ModuleName ModuleNames::describe(const uintptr_t* chain, size_t length) {
  const auto pathOf = [&](size_t caller) { return nameOf(nameUnderGil(chain + caller, length - caller)).path; };
  const std::string className = classOf(chain[0]);
  for (size_t caller = 1; caller < length; ++caller)
    if (const auto within = pathWithin(chain[caller], chain[0])) return {pathOf(caller) + *within, className};
  return {length > 1 ? pathOf(1) + '.' + className : className, className};
}

void ModuleNames::remember(uint64_t key, const Object& module, ModuleId id) {
  Known known{module.weakReference(), id};
  decltype(known_) forgotten;
  const std::lock_guard lock(mutex_);
  if (known_.size() >= kMostKnownModules) forgotten.swap(known_);
  std::swap(known_[key], known);
}

ModuleId ModuleNames::idOf(ModuleName name) {
  const std::lock_guard lock(mutex_);
  const auto [entry, isNew] = ids_.try_emplace(name.path + ' ' + name.className, names_.size());
  if (isNew) names_.push_back(std::move(name));
  return entry->second;
}

}  // namespace hotwarp::pytorch
