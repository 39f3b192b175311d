#pragma once

#include <mutex>
#include <optional>
#include <unordered_map>

#include "core/session.h"
#include "host/python_stack.h"
#include "host/unwinder.h"

namespace hotwarp::host {

constexpr auto kLockPatience = std::chrono::milliseconds(100);

// What a stack held, from the stack pointer up, for another thread to walk.
struct StackCopy {
  Registers registers;
  std::string bytes;

  // Absent where copies cannot be walked, and for a stack that is very deep or that the program made for itself.
  // The copy goes into `buffer`.
  static std::optional<StackCopy> ofOwnStack(std::string buffer = {});
};

// Where a thread was seen. Nearly every sample has another stack, so a ring gets the frames with each, and no id.
struct SampledStack {
  uint32_t id;
  std::string frames;
};

// Gives each distinct stack an id, and writes it to the spool once. 0 is no stack.
class StackTable {
 public:
  explicit StackTable(Session& session) : spool_(session.spool()) {}
  StackTable(Spool& spool, uint32_t firstId) : spool_(spool), lastId_(firstId - 1) {}

  uint32_t idOfOwnStack(const PythonStack& python);
  uint32_t idOfCopy(Registers registers, std::string_view stack, const PythonStack& python);
  SampledStack ofSample(Registers registers, std::string_view stack, const PythonStack& python);
  void write(record::HostSample sample, const SampledStack& stack);
  // The paths of the objects that its frames are in, innermost first.
  std::vector<std::string> objectsOf(const StackCopy& stack);
  // False if a thread has been stopped in the middle of a walk.
  bool isAvailable();

 private:
  uint32_t idOf(const PythonStack& python, MemoryReader read);
  std::string framesOf(const PythonStack& python, const uint64_t* identities);
  record::Frame nativeFrame(uintptr_t address);

  Spool& spool_;
  std::timed_mutex mutex_;
  Unwinder unwinder_;
  std::vector<uintptr_t> addresses_;
  std::unordered_map<uint64_t, uint32_t> idsByHash_;
  std::unordered_map<uint64_t, record::Frame> pythonFrames_;
  std::unordered_map<std::string, record::TextId> objects_;
  uint32_t lastId_ = 0;
};

}  // namespace hotwarp::host
