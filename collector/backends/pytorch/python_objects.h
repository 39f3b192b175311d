// Reading Python's objects through its C interface. No Python code of ours ever runs, so torch.compile has nothing to
// trace, and no hook or import is changed.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace hotwarp::pytorch {

// Takes the loader's lock. False if the program has no Python.
bool findPythonInterface();

// Holds the GIL, and keeps the program's pending exception as it is. It must not be taken inside a driver's callback.
class Gil {
 public:
  Gil();
  ~Gil();
  Gil(const Gil&) = delete;

  // False while the interpreter shuts down, when asking for the GIL would end the thread.
  explicit operator bool() const { return isHeld_; }

 private:
  const bool isHeld_;
  int state_ = 0;
  void* exception_[3] = {};
};

// A reference, to be used and destroyed only under the GIL. What is missing, or of another type, gives an empty one.
class Object {
 public:
  Object() = default;
  Object(Object&& other) noexcept : address_(std::exchange(other.address_, 0)) {}
  Object& operator=(Object other) noexcept {
    std::swap(address_, other.address_);
    return *this;
  }
  ~Object();

  static Object at(uintptr_t address);

  explicit operator bool() const { return address_ != 0; }
  uintptr_t address() const { return address_; }

  // It passes over the class's own __getattr__.
  Object attribute(const char* name) const;
  Object entry(const char* key) const;
  std::vector<std::pair<Object, Object>> entries() const;
  // Of a list or a tuple. A negative index counts from the end.
  Object item(intptr_t index) const;
  std::string text() const;
  // The object's own name if it is a class, and otherwise that of its class.
  std::string className() const;

  Object weakReference() const;
  // For a weak reference. It needs no GIL if the object at `address` is known to be alive.
  bool refersTo(uintptr_t address) const;

 private:
  explicit Object(uintptr_t owned) : address_(owned) {}
  bool hasTypeFlag(unsigned long flag) const;

  uintptr_t address_ = 0;
};

}  // namespace hotwarp::pytorch
