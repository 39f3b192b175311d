// Each argument is a step. Some set up what a process inherits, and the others print what it can observe.
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <string>
#include <thread>

volatile sig_atomic_t received[NSIG];

void printBytes(const char* label, const char* text) {
  printf("%s ", label);
  for (; *text; ++text) printf(*text > ' ' && *text < 127 ? "%c" : "\\x%02x", *text & 255);
  puts("");
}

int countThreads() {
  struct stat tasks;
  return stat("/proc/self/task", &tasks) == 0 ? tasks.st_nlink - 2 : -1;
}

void repeatFor(int milliseconds, const std::function<void()>& body) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(milliseconds);
  while (std::chrono::steady_clock::now() < end) body();
}

void printSignals() {
  sigset_t blocked, pending;
  sigprocmask(SIG_BLOCK, nullptr, &blocked);
  sigpending(&pending);
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action{};
    if (sigaction(number, nullptr, &action) == 0 && action.sa_handler != SIG_DFL)
      printf("%d %s\n", number, action.sa_handler == SIG_IGN ? "ignored" : "handled");
    if (sigismember(&blocked, number) == 1) printf("%d blocked\n", number);
    if (sigismember(&pending, number) == 1) printf("%d pending\n", number);
  }
}

void printDescriptors() {
  for (int descriptor = 0; descriptor < 2048; ++descriptor)
    if (struct stat status; fstat(descriptor, &status) == 0)
      printf("descriptor %d: type %o, flags %o, %d\n", descriptor, status.st_mode >> 12, fcntl(descriptor, F_GETFL),
             fcntl(descriptor, F_GETFD));
}

void printLimits() {
  for (int resource = 0; resource < RLIM_NLIMITS; ++resource)
    if (rlimit limit; getrlimit(resource, &limit) == 0) printf("%d: %lu %lu\n", resource, limit.rlim_cur, limit.rlim_max);
  cpu_set_t cores;
  sched_getaffinity(0, sizeof cores, &cores);
  printf("umask %o, nice %d, %d cores\n", umask(0), getpriority(PRIO_PROCESS, 0), CPU_COUNT(&cores));
}

// As a shell does for `exec 3>file`.
void reuseLowestDescriptor(int milliseconds) {
  const int source = fcntl(STDOUT_FILENO, F_DUPFD, 100), lowest = dup(source);
  int mishaps = 0;
  close(lowest);
  repeatFor(milliseconds, [&] {
    const int opened = open("/dev/null", O_RDONLY);
    mishaps += opened != lowest;
    close(opened);
    mishaps += dup2(source, lowest) < 0 || fcntl(lowest, F_GETFD) < 0;
    close(lowest);
  });
  printf("%d mishaps\n", mishaps);
}

// It says when it is ready, and ends at a line of input.
void countSignals(int number) {
  signal(number, [](int own) { ++received[own]; });
  puts("ready");
  getchar();
  printf("%d received\n", received[number]);
}

void forkAndWait() {
  if (fork() == 0) _exit(countThreads());
  int status;
  while (wait(&status) > 0) printf("a child with %d threads\n", WEXITSTATUS(status));
}

// As the driver does, without its threads.
void loadCollector() {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  reinterpret_cast<int (*)(unsigned)>(dlsym(driver, "cuInit"))(0);
}

void readOnTwoThreads() {
  const auto work = [] {
    char bytes[8192];
    repeatFor(150, [&] {
      FILE* file = fopen("/etc/passwd", "r");
      if (fread(bytes, 1, sizeof bytes, file) == 0) abort();
      fclose(file);
    });
  };
  std::thread other(work);
  work();
  other.join();
}

int main(int, char** words) {
  setvbuf(stdout, nullptr, _IOLBF, 0);
  const std::map<std::string, std::function<void(int)>> steps = {
      {"ignore", [](int number) { signal(number, SIG_IGN); }},
      {"block", [](int number) { sigset_t set; sigemptyset(&set), sigaddset(&set, number), sigprocmask(SIG_BLOCK, &set, nullptr); }},
      {"non-blocking", [](int descriptor) { fcntl(descriptor, F_SETFL, O_NONBLOCK); }},
      {"open-at", [](int descriptor) { const int opened = open("/dev/zero", O_RDONLY); if (opened != descriptor) dup2(opened, descriptor), close(opened); }},
      {"open-pipe", [](int) { int ends[2]; if (pipe(ends) != 0) abort(); }},
      {"close", close},
      {"then", [&](int) { execvp(words[1], words + 1), exit(127); }},
      {"arguments", [&](int) { while (words[1]) printBytes("argument", *++words); }},
      {"variables", [](int) { for (char** entry = environ; *entry; ++entry) printBytes("variable", *entry); }},
      {"folder", [](int) { printBytes("folder", getcwd(nullptr, 0)); }},
      {"signals", [](int) { printSignals(); }},
      {"descriptors", [](int) { printDescriptors(); }},
      {"limits", [](int) { printLimits(); }},
      {"threads", [](int) { printf("%d threads\n", countThreads()); }},
      {"group", [](int) { printf("group %d\n", getpgrp() - atoi(getenv("GROUP"))); }},
      {"compute", [](int milliseconds) { repeatFor(milliseconds, [] {}); }},
      {"sleep", [](int milliseconds) { printf("slept %d\n", usleep(1000 * milliseconds)); }},
      {"reuse-descriptor", reuseLowestDescriptor},
      {"count", countSignals},
      {"fork", [](int) { forkAndWait(); }},
      {"unshare", [](int) { printf("unshare %s\n", unshare(CLONE_NEWUSER) == 0 ? "works" : strerror(errno)); }},
      {"read-on-two-threads", [](int) { readOnTwoThreads(); }},
      {"cuda", [](int) { loadCollector(); }},
      {"leave-to-thread", [](int) {
         atexit([] { puts("exit handler"); });
         std::thread([] { usleep(100'000), puts("last thread"); }).detach();
         pthread_exit(nullptr);
       }},
      {"raise", raise},
      {"exit", exit},
  };
  while (*++words) {
    const std::string step = *words;
    const size_t colon = step.find(':');
    steps.at(step.substr(0, colon))(colon == step.npos ? 0 : atoi(&step[colon + 1]));
  }
}
