#include "core/control/legacy.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "core/control/settings.generated.h"
#include "core/system.h"

namespace hotwarp {
namespace {

constexpr size_t kMaxConfigBytes = 1 << 16;

std::string legacyVariable(const std::string& suffix) {
  for (const char* prefix : {"COMPUTE_PROFILE", "CUDA_PROFILE", "OPENCL_PROFILE"})
    if (std::string value = environment((prefix + suffix).c_str()); !value.empty()) return value;
  return "";
}

// Options are plain ASCII, so dropping all else also reads UTF-16, and a file with a byte order mark.
std::string readConfig(const std::string& path, std::string& error) {
  std::string text(kMaxConfigBytes, '\0');
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const ssize_t length = descriptor < 0 ? -1 : read(descriptor, text.data(), text.size());
  if (length < 0 || length == kMaxConfigBytes)
    error = length < 0 ? std::strerror(errno) : "it is over the limit of 64 KB";
  if (descriptor >= 0) close(descriptor);
  text.resize(error.empty() ? length : 0);
  text.erase(std::remove_if(text.begin(), text.end(), [](unsigned char byte) { return byte == 0 || byte > 127; }),
             text.end());
  return text;
}

void applyConfig(std::string text, std::map<std::string, std::string>& settings) {
  std::map<std::string, std::string> countersByName;
  for (const std::string& line : split(readFile(environment(env::kLegacyCounters)), '\n'))
    if (const auto words = split(line, ' '); words.size() == 2) countersByName[words[0]] = words[1];
  for (char& letter : text) {
    if (letter == '\r') letter = '\n';
    if (letter == '\t') letter = ' ';
    letter = std::tolower(letter);
  }
  for (const std::string& line : split(text, '\n')) {
    const auto words = split(line.substr(0, line.find('#')), ' ');
    if (words == std::vector<std::string>{"enableonstart", "0"}) settings[env::kProfilerApi] = "1";
    auto counters = words.empty() ? decltype(countersByName)::node_type() : countersByName.extract(words[0]);
    if (!counters) continue;
    settings[env::kPasses] = "counters*";
    settings[env::kAskedMetrics] += counters.key() + ",";
    std::string& metrics = settings[env::kMetrics];
    for (const std::string& counter : split(counters.mapped(), ','))
      if (("," + metrics).find("," + counter + ",") == metrics.npos) metrics += counter + ",";
  }
}

const LegacyRequest* readRequest() {
  if (environment(env::kLegacyScript).empty() || !environment(env::kSpool).empty() || legacyVariable("") != "1")
    return nullptr;
  auto& request = *new LegacyRequest;
  const std::string configPath = legacyVariable("_CONFIG"), log = legacyVariable("_LOG");
  std::string error;
  const std::string config = configPath.empty() ? "" : readConfig(configPath, error);
  applyConfig(config, request.settings);
  // The spool goes beside the log, so the log's own name is all that must be kept.
  const std::string folder = log.substr(0, log.rfind('/') + 1);
  const bool isFolderWritable = !folder.empty() && access(folder.c_str(), W_OK) == 0;
  const std::string workingFolder = readLink("/proc/self/cwd");
  request.settings[env::kSpool] = !isFolderWritable  ? workingFolder
                                  : folder[0] == '/' ? folder
                                                     : workingFolder + "/" + folder;
  request.fact.with("csv", legacyVariable("_CSV")).with("log", isFolderWritable ? baseName(log) : log);
  request.fact.with("configPath", configPath).with("config", config).with("configError", error);
  return &request;
}

}  // namespace

const LegacyRequest* LegacyRequest::current() {
  static const LegacyRequest* const request = readRequest();
  return request;
}

void LegacyRequest::writeLogs(const std::string& spoolPath) const {
  const std::string node = environment(env::kLegacyNode), script = environment(env::kLegacyScript);
  const char* arguments[] = {node.c_str(), script.c_str(), "legacy-log", spoolPath.c_str(), nullptr};
  // Our threads block every signal, which a child would inherit.
  posix_spawnattr_t attributes;
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t child = 0;
  const bool isStarted = access(script.c_str(), R_OK) == 0 && posix_spawn(&child, node.c_str(), nullptr, &attributes,
                                                                          const_cast<char**>(arguments), environ) == 0;
  posix_spawnattr_destroy(&attributes);
  if (isStarted) waitpid(child, nullptr, 0);
  if (access(spoolPath.c_str(), F_OK) != 0) return;
  dprintf(STDERR_FILENO, "hotwarp: %sThe recording is kept. To make its log, run: hotwarp legacy-log '%s'\n",
          isStarted ? "" : "No log was written, since Node or hotwarp is not on this machine. ", spoolPath.c_str());
}

}  // namespace hotwarp
