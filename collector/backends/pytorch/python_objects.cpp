#include "backends/pytorch/python_objects.h"

#include <dlfcn.h>

#include "core/loaded_objects.h"

namespace hotwarp::pytorch {
namespace {

// Offsets that CPython 3.10 to 3.14 share: ob_type, tp_name and wr_object.
constexpr size_t kTypeOffset = 8, kTypeNameOffset = 24, kReferentOffset = 16;
// The Py_TPFLAGS_*_SUBCLASS bits.
constexpr unsigned long kListFlag = 1ul << 25, kTupleFlag = 1ul << 26, kTextFlag = 1ul << 28,
                        kDictionaryFlag = 1ul << 29, kTypeFlag = 1ul << 31;

struct Interface {
  void* program;
  int (*ensureGil)() = Symbol(program, "PyGILState_Ensure");
  void (*releaseGil)(int) = Symbol(program, "PyGILState_Release");
  int (*isFinalizing)() = Symbol(program, "Py_IsFinalizing");
  int (*isFinalizingBefore313)() = Symbol(program, "_Py_IsFinalizing");
  void (*fetchException)(void**, void**, void**) = Symbol(program, "PyErr_Fetch");
  void (*restoreException)(void*, void*, void*) = Symbol(program, "PyErr_Restore");
  void (*clearException)() = Symbol(program, "PyErr_Clear");
  void (*retain)(uintptr_t) = Symbol(program, "Py_IncRef");
  void (*release)(uintptr_t) = Symbol(program, "Py_DecRef");
  unsigned long (*typeFlags)(uintptr_t) = Symbol(program, "PyType_GetFlags");
  uintptr_t (*makeText)(const char*) = Symbol(program, "PyUnicode_FromString");
  const char* (*utf8)(uintptr_t) = Symbol(program, "PyUnicode_AsUTF8");
  uintptr_t (*attribute)(uintptr_t, uintptr_t) = Symbol(program, "PyObject_GenericGetAttr");
  uintptr_t (*entry)(uintptr_t, const char*) = Symbol(program, "PyDict_GetItemString");
  int (*nextEntry)(uintptr_t, intptr_t*, uintptr_t*, uintptr_t*) = Symbol(program, "PyDict_Next");
  uintptr_t (*item)(uintptr_t, intptr_t) = Symbol(program, "PySequence_GetItem");
  uintptr_t (*weakReference)(uintptr_t, uintptr_t) = Symbol(program, "PyWeakref_NewRef");
};
const Interface* python = nullptr;

uintptr_t wordAt(uintptr_t address) { return *reinterpret_cast<const uintptr_t*>(address); }

template <typename Result>
Result ignoringFailure(Result result) {
  if (!result) python->clearException();
  return result;
}

}  // namespace

bool findPythonInterface() {
  const Interface found{dlopen(nullptr, RTLD_NOW)};
  if (found.ensureGil && (found.isFinalizing || found.isFinalizingBefore313)) python = new Interface(found);
  return python != nullptr;
}

Gil::Gil() : isHeld_(!(python->isFinalizing ? python->isFinalizing : python->isFinalizingBefore313)()) {
  if (!isHeld_) return;
  state_ = python->ensureGil();
  python->fetchException(&exception_[0], &exception_[1], &exception_[2]);
}

Gil::~Gil() {
  if (!isHeld_) return;
  python->restoreException(exception_[0], exception_[1], exception_[2]);
  python->releaseGil(state_);
}

Object::~Object() {
  if (address_) python->release(address_);
}

Object Object::at(uintptr_t address) {
  if (address) python->retain(address);
  return Object(address);
}

bool Object::hasTypeFlag(unsigned long flag) const {
  return address_ && python->typeFlags(wordAt(address_ + kTypeOffset)) & flag;
}

Object Object::attribute(const char* name) const {
  const Object key(address_ ? ignoringFailure(python->makeText(name)) : 0);
  return Object(key ? ignoringFailure(python->attribute(address_, key.address_)) : 0);
}

Object Object::entry(const char* key) const {
  return at(hasTypeFlag(kDictionaryFlag) ? python->entry(address_, key) : 0);
}

std::vector<std::pair<Object, Object>> Object::entries() const {
  std::vector<std::pair<Object, Object>> found;
  intptr_t position = 0;
  uintptr_t key = 0, value = 0;
  while (hasTypeFlag(kDictionaryFlag) && python->nextEntry(address_, &position, &key, &value))
    found.emplace_back(at(key), at(value));
  return found;
}

Object Object::item(intptr_t index) const {
  return Object(hasTypeFlag(kListFlag | kTupleFlag) ? ignoringFailure(python->item(address_, index)) : 0);
}

std::string Object::text() const {
  const char* utf8 = hasTypeFlag(kTextFlag) ? ignoringFailure(python->utf8(address_)) : nullptr;
  return utf8 ? utf8 : "";
}

std::string Object::className() const {
  if (!address_) return "";
  const uintptr_t type = hasTypeFlag(kTypeFlag) ? address_ : wordAt(address_ + kTypeOffset);
  const std::string name = reinterpret_cast<const char*>(wordAt(type + kTypeNameOffset));
  return name.substr(name.rfind('.') + 1);
}

Object Object::weakReference() const {
  return Object(address_ ? ignoringFailure(python->weakReference(address_, 0)) : 0);
}

bool Object::refersTo(uintptr_t address) const { return address_ && wordAt(address_ + kReferentOffset) == address; }

}  // namespace hotwarp::pytorch
