// Notes a program that is started without our variables, so that a report can say why it was not recorded.
#include <limits.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "core/control/settings.generated.h"
#include "core/system.h"
#include "tools/preload/preloaded.h"

namespace hotwarp::preload {
namespace {

// A copy, since the program may clear or overwrite its environment.
char spoolFolder[PATH_MAX];

[[gnu::constructor]] void rememberSpoolFolder() {
  const char* folder = std::getenv(env::kSpool);
  if (folder && !isOnStandby() && std::strlen(folder) < sizeof spoolFolder) std::strcpy(spoolFolder, folder);
}

// The note is an empty file, named after the program. This runs between vfork and exec, so it changes no memory.
void noteIfUnrecorded(const char* program, char* const* variables) {
  constexpr char kSuffix[] = ".unrecorded";
  constexpr size_t kNameLength = sizeof env::kSpool - 1;
  for (; variables && *variables; ++variables)
    if (std::strncmp(*variables, env::kSpool, kNameLength) == 0 && (*variables)[kNameLength] == '=') return;
  if (!spoolFolder[0] || !program) return;
  const char* name = std::strrchr(program, '/') ? std::strrchr(program, '/') + 1 : program;
  char path[PATH_MAX];
  if (std::strlen(spoolFolder) + 1 + std::strlen(name) + sizeof kSuffix > sizeof path) return;
  stpcpy(stpcpy(stpcpy(stpcpy(path, spoolFolder), "/"), name), kSuffix);
  const int savedErrno = errno;
  mknod(path, S_IFREG | 0666, 0);
  errno = savedErrno;
}

}  // namespace

// Looking the next function up could deadlock after a fork, so these go on through one that is not wrapped.
using Words = char* const*;
HOTWARP_EXPORT int wrapExecve(const char* program, Words arguments, Words variables) asm("execve");
HOTWARP_EXPORT int wrapExecv(const char* program, Words arguments) asm("execv");
HOTWARP_EXPORT int wrapExecvp(const char* program, Words arguments) asm("execvp");

int wrapExecve(const char* program, Words arguments, Words variables) {
  noteIfUnrecorded(program, variables);
  return syscall(SYS_execve, program, arguments, variables);
}

int wrapExecv(const char* program, Words arguments) { return wrapExecve(program, arguments, environ); }

int wrapExecvp(const char* program, Words arguments) {
  noteIfUnrecorded(program, environ);
  return execvpe(program, arguments, environ);
}

}  // namespace hotwarp::preload
