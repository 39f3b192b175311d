#include "backends/instrument/rewriter.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "core/control/settings.h"
#include "core/system.h"

namespace hotwarp {
namespace {

constexpr uint64_t kUsualDeadlineMs = 30'000;
constexpr size_t kAnswerFields = 7, kLogBytes = 200;
constexpr unsigned kCloseOnExec = 1;

struct Descriptor {
  int number = -1;
  ~Descriptor() { reset(); }
  void reset() {
    if (number >= 0) close(number);
    number = -1;
  }
};

// The rewriter gets only these variables, so that it is not itself recorded, nor upset by the program's settings for
// Node.
std::vector<std::string> rewriterEnvironment() {
  std::vector<std::string> variables;
  for (const char* name : {env::kCache, env::kFilter}) variables.push_back(name + ("=" + environment(name)));
  variables.push_back("LD_LIBRARY_PATH=" + environment(env::kRewriterLibraries));
  return variables;
}

std::vector<char*> pointersTo(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

pid_t start(std::vector<std::string> command, int input, int output) {
  std::vector<std::string> variables = rewriterEnvironment();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  const int error = posix_spawn(&child, command[0].c_str(), &actions, nullptr, pointersTo(command).data(),
                                pointersTo(variables).data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw NotProbed{"no-rewriter"};
  return child;
}

// False if the time ran out first.
bool readToEnd(int descriptor, uint64_t deadlineNs, std::string& text) {
  std::vector<char> buffer(1 << 16);
  for (uint64_t timeNs = nowNs(); timeNs < deadlineNs; timeNs = nowNs()) {
    pollfd wanted{descriptor, POLLIN, 0};
    if (poll(&wanted, 1, std::min(deadlineNs - timeNs, kSecond) / kMillisecond + 1) <= 0) continue;
    // Past our own hooks on read and write, which would take this for the program's work.
    const long count = syscall(SYS_read, descriptor, buffer.data(), buffer.size());
    if (count > 0) text.append(buffer.data(), count);
    if (count == 0 || (count < 0 && errno != EINTR)) return true;
  }
  return false;
}

std::string run(std::vector<std::string> command, std::string_view input) {
  Descriptor file{moveToHighDescriptor(syscall(SYS_memfd_create, "hotwarp", kCloseOnExec))};
  int ends[2];
  if (file.number < 0 || pipe2(ends, O_CLOEXEC) != 0) throw NotProbed{"no-rewriter"};
  Descriptor reading{moveToHighDescriptor(ends[0])}, writing{moveToHighDescriptor(ends[1])};
  for (size_t done = 0; done < input.size();) {
    const long count = syscall(SYS_pwrite64, file.number, input.data() + done, input.size() - done, done);
    if (count <= 0 && errno != EINTR) throw NotProbed{"no-rewriter"};
    done += std::max(0l, count);
  }
  const pid_t child = start(std::move(command), file.number, writing.number);
  writing.reset();

  const uint64_t askedMs = numberSetting(env::kRewriteMs);
  std::string output;
  const bool isWhole =
      readToEnd(reading.number, nowNs() + (askedMs ? askedMs : kUsualDeadlineMs) * kMillisecond, output);
  if (!isWhole) kill(child, SIGKILL);
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {}
  if (!isWhole) throw NotProbed{"deadline"};
  return output;
}

}  // namespace

bool isInstrumenting() {
  static const bool isAsked = setting(env::kPasses) == "probes";
  return isAsked;
}

ProbedKernel rewrite(const RewriteRequest& request) {
  const std::string answer =
      run({environment(env::kNode), environment(env::kRewriter), request.api, request.symbol,
           std::to_string(request.architecture), std::to_string(request.gpu), std::to_string(request.blockThreads)},
          request.image);
  std::vector<std::string> fields;
  for (size_t fieldStart = 0, end; (end = answer.find('\0', fieldStart)) != answer.npos; fieldStart = end + 1)
    fields.push_back(answer.substr(fieldStart, end - fieldStart));
  if (!fields.empty() && !fields[0].empty()) throw NotProbed{fields[0]};
  if (fields.size() != kAnswerFields) throw NotProbed{"no-rewriter"};
  return {std::stoul(fields[1]), std::stoul(fields[2]), split(fields[3], ' '),
          split(fields[4], ' '), std::move(fields[5]),  std::move(fields[6])};
}

void writeProbed(Spool& spool, uint32_t correlation, const ProbedKernel& kernel, std::vector<uint64_t> counted,
                 record::TextId source, record::TextId launchedBy) {
  for (size_t index = kernel.counters; index < counted.size(); ++index)
    counted[index % kernel.counters] += counted[index];
  counted.resize(kernel.counters);
  if (std::all_of(counted.begin(), counted.end(), [](uint64_t count) { return count == 0; }))
    throw NotProbed{"nothing-counted"};
  const std::string counters(reinterpret_cast<const char*>(counted.data()), counted.size() * sizeof counted[0]);
  spool.write(record::Probed{correlation, static_cast<uint32_t>(counted.size()), source, launchedBy},
              counters + kernel.plan);
}

NotProbed failedToCompile(std::string_view log, int error) {
  const std::vector<std::string> lines = split(log, '\n');
  const std::string detail = lines.empty() ? "error " + std::to_string(error) : lines[0].substr(0, kLogBytes);
  return {"the probed copy did not compile (" + detail + ")"};
}

}  // namespace hotwarp
