#pragma once

#include <sys/types.h>

#include "core/loaded_objects.h"

namespace hotwarp::host {

// The process whose threads are sampled. It is our own, except on the launcher's threads, which each watch another.
class Subject {
 public:
  static Subject& current();
  // Makes `watched` the calling thread's subject.
  static void adopt(Subject& watched);

  virtual ~Subject() = default;
  virtual bool isOwn() const { return true; }
  virtual pid_t pid() const;
  virtual std::vector<LoadedObject> objects() { return loadedObjects(); }
  // Counts the objects that have been loaded and those that have been unloaded.
  virtual uint64_t generation() { return loaderGeneration(); }
  // 0 if it has not run yet, or has ended.
  virtual uint64_t cpuNsOf(uint32_t thread) const;
  virtual uint64_t userNsOf(uint32_t thread) const;

  // Shells and the system's tools say nothing about the program.
  bool isSystemTool() const;

  // The path of one of the subject's files under /proc.
  std::string procPath(std::string_view name) const;
  std::string readThreadFile(uint32_t thread, std::string_view name) const;
};

}  // namespace hotwarp::host
