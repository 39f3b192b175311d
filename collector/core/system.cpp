#include "core/system.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>

namespace hotwarp {
namespace {

thread_local uint32_t cachedThreadId = 0;

}  // namespace

void sleepNs(uint64_t durationNs) {
  const timespec duration{static_cast<time_t>(durationNs / kSecond), static_cast<long>(durationNs % kSecond)};
  nanosleep(&duration, nullptr);
}

uint32_t threadId() {
  if (cachedThreadId == 0) cachedThreadId = syscall(SYS_gettid);
  return cachedThreadId;
}

void forgetThreadId() { cachedThreadId = 0; }

int moveToHighDescriptor(int descriptor) {
  const int moved = descriptor < 0 ? -1 : fcntl(descriptor, F_DUPFD_CLOEXEC, 256);
  if (moved < 0) return descriptor;
  close(descriptor);
  return moved;
}

ino_t inodeOf(int descriptor) {
  struct stat status{};
  return fstat(descriptor, &status) == 0 ? status.st_ino : 0;
}

ino_t inodeAt(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    const size_t end = std::min(text.find(separator), text.size());
    if (end > 0) parts.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

void appendUtf8(std::string& text, uint32_t codePoint) {
  constexpr uint8_t kLead[] = {0, 0xc0, 0xe0, 0xf0};
  const int extraBytes = (codePoint > 0x7f) + (codePoint > 0x7ff) + (codePoint > 0xffff);
  text += static_cast<char>(kLead[extraBytes] | codePoint >> 6 * extraBytes);
  for (int left = extraBytes - 1; left >= 0; --left) text += static_cast<char>(0x80 | (codePoint >> 6 * left & 63));
}

std::string hexadecimal(std::string_view bytes) {
  std::string digits;
  for (const unsigned char byte : bytes) digits += {"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]};
  return digits;
}

std::string readFile(const std::string& path) {
  std::string content;
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return content;
  char chunk[4096];
  for (ssize_t count; (count = syscall(SYS_read, descriptor, chunk, sizeof chunk)) > 0;) content.append(chunk, count);
  close(descriptor);
  return content;
}

std::string readLink(const std::string& path) {
  char target[4096];
  const ssize_t length = readlink(path.c_str(), target, sizeof target);
  return length > 0 ? std::string(target, length) : "";
}

std::vector<uint32_t> numberedEntries(const std::string& folder) {
  std::vector<uint32_t> numbers;
  DIR* listing = opendir(folder.c_str());
  if (!listing) return numbers;
  while (const dirent* entry = readdir(listing))
    if (std::isdigit(entry->d_name[0])) numbers.push_back(std::atoi(entry->d_name));
  closedir(listing);
  return numbers;
}

}  // namespace hotwarp
