#include "core/spool/appended_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/system.h"

namespace hotwarp {

AppendedFile::~AppendedFile() {
  if (isOpen()) close(descriptor_);
}

bool AppendedFile::write(std::string_view& bytes) {
  if (!bytes.empty() && !isOpen() && !open()) return false;
  while (!bytes.empty()) {
    // Not through write(), which we may be wrapping.
    const ssize_t count = syscall(SYS_write, descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    bytes.remove_prefix(count);
  }
  return true;
}

bool AppendedFile::isOpen() const { return descriptor_ >= 0 && inodeOf(descriptor_) == inode_; }

bool AppendedFile::open() {
  mkdir(folderOf(path_).c_str(), 0777);
  const int opened = ::open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (opened < 0) return false;
  descriptor_ = moveToHighDescriptor(opened);
  inode_ = inodeOf(descriptor_);
  return true;
}

}  // namespace hotwarp
