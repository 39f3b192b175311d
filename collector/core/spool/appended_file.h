#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

namespace hotwarp {

// A file that only grows. It is created, with its folder, at the first write. One thread does everything with it, since
// each of ours has its own descriptors.
class AppendedFile {
 public:
  explicit AppendedFile(std::string path, bool canRestore = false) : path_(std::move(path)), canRestore_(canRestore) {}
  AppendedFile(const AppendedFile&) = delete;
  ~AppendedFile();

  // Removes from `bytes` what it has written. False, with errno set, unless that was all.
  bool write(std::string_view& bytes);
  // Writes it all again if something has removed it. False, with errno set, if that fails.
  bool restore();

 private:
  bool isOpen() const;
  bool open();

  const std::string path_;
  const bool canRestore_;
  int descriptor_ = -1;
  ino_t inode_ = 0;
};

}  // namespace hotwarp
