#include "core/spool/appended_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <utility>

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

bool AppendedFile::restore() {
  if (!isOpen() || inodeAt(path_) == inode_) return true;
  AppendedFile copy(path_, canRestore_);
  char chunk[1 << 14];
  for (off_t offset = 0;;) {
    const ssize_t count = syscall(SYS_pread64, descriptor_, chunk, sizeof chunk, offset);
    if (count == 0) break;
    if (std::string_view bytes(chunk, count); count < 0 || !copy.write(bytes)) {
      guarded([this] { unlink(path_.c_str()); });
      return false;
    }
    offset += count;
  }
  std::swap(descriptor_, copy.descriptor_);
  std::swap(inode_, copy.inode_);
  return true;
}

bool AppendedFile::isOpen() const { return descriptor_ >= 0 && inodeOf(descriptor_) == inode_; }

bool AppendedFile::open() {
  mkdir(folderOf(path_).c_str(), 0777);
  const int opened = ::open(path_.c_str(), (canRestore_ ? O_RDWR : O_WRONLY) | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (opened < 0) return false;
  descriptor_ = moveToHighDescriptor(opened);
  inode_ = inodeOf(descriptor_);
  return true;
}

}  // namespace hotwarp
