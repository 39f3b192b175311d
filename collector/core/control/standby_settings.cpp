#include "core/control/standby_settings.h"

#include <sys/stat.h>
#include <unistd.h>

#include "core/control/settings.h"
#include "core/system.h"

namespace hotwarp::standby {
namespace {

constexpr uint64_t kDefaultRingBytes = 512 << 20;

std::string pathSetting(const char* name, const std::string& otherwise) {
  const std::string path = environment(name);
  if (path.empty()) return otherwise;
  return path[0] == '/' ? path : readLink("/proc/self/cwd") + "/" + path;
}

Settings readSettings() {
  if (numberSetting(env::kStandby) == 0) return {};
  const std::string socketFolder = pathSetting(env::kStandbyFolder, "/tmp/hotwarp-" + std::to_string(geteuid()));
  const uint64_t ringBytes = numberSetting(env::kRingBytes);
  return {true,
          numberSetting(env::kKeepLastNs),
          ringBytes ? ringBytes : kDefaultRingBytes,
          numberSetting(env::kSlowStepSaves),
          socketFolder,
          pathSetting(env::kSpool, socketFolder),
          pathSetting(env::kSlowStepPrefix, "")};
}

}  // namespace

const Settings& settings() {
  static const auto& read = *new Settings(readSettings());
  return read;
}

bool makePrivateFolder() {
  const char* folder = settings().socketFolder.c_str();
  struct stat status{};
  if ((mkdir(folder, 0700) != 0 && errno != EEXIST) || lstat(folder, &status) != 0) return false;
  errno = EPERM;
  return S_ISDIR(status.st_mode) && status.st_uid == geteuid() && (status.st_mode & 077) == 0;
}

}  // namespace hotwarp::standby
