// Small services of the operating system that are safe inside somebody else's process.
#pragma once

#include <sys/types.h>
#include <time.h>

#include <cerrno>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#define HOTWARP_EXPORT extern "C" __attribute__((visibility("default")))

namespace hotwarp {

constexpr uint64_t kMillisecond = 1'000'000;
constexpr uint64_t kSecond = 1'000'000'000;

inline uint64_t clockNs(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * kSecond + time.tv_nsec;
}

// The clock of every record. It is shared by all processes of a host, and never steps.
inline uint64_t nowNs() { return clockNs(CLOCK_MONOTONIC); }

constexpr uint64_t mixHash(uint64_t hash, uint64_t value) {
  const uint64_t product = (hash ^ value) * 0x9e3779b97f4a7c15;
  return product ^ (product >> 32);
}

void sleepNs(uint64_t durationNs);

uint32_t threadId();
void forgetThreadId();

// Runs our code on behalf of the program, which must see neither an exception nor a changed errno.
template <typename Body>
void guarded(Body&& body) noexcept {
  const int savedErrno = errno;
  try {
    body();
  } catch (...) {}
  errno = savedErrno;
}

// Renumbers a descriptor. Low numbers are left to the program, which may expect them or dup2 onto them.
int moveToHighDescriptor(int descriptor);

// 0 if it is closed. Where the table is shared, a daemon closes every descriptor, and the number may then belong to one
// of its own files.
ino_t inodeOf(int descriptor);
// 0 if there is no such file.
ino_t inodeAt(const std::string& path);

std::string environment(const char* name);
std::vector<std::string> split(std::string_view text, char separator);
void appendUtf8(std::string& text, uint32_t codePoint);
std::string hexadecimal(std::string_view bytes);
std::string readFile(const std::string& path);
std::string readLink(const std::string& path);
// The numbers that name a folder's entries, such as a process's threads under /proc.
std::vector<uint32_t> numberedEntries(const std::string& folder);

inline bool startsWith(std::string_view text, std::string_view prefix) {
  return text.substr(0, prefix.size()) == prefix;
}

inline std::string_view baseName(std::string_view path) { return path.substr(path.rfind('/') + 1); }
inline std::string folderOf(const std::string& path) { return path.substr(0, path.rfind('/')); }

}  // namespace hotwarp
