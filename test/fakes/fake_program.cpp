// A "CUDA program" for the fake driver. Each argument is a step: a name, then its values after colons.
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <csignal>
#include <functional>
#include <iostream>
#include <map>
#include <sstream>
#include <thread>
#include <vector>

#include "fake_launches.h"

using Values = std::vector<std::string>;

void launch(const std::string& kernel, int count) {
  for (int i = 0; i < count; ++i) FAKE(fakeLaunch, kernel.c_str(), 0, true);
}

// Reports a kernel that starts now, and does not wait for it.
void runFor(size_t milliseconds) {
  const unsigned sizes[] = {1, 32, 1};
  FAKE(fakeKernelRan, "long", &sizes[0], 32, milliseconds * 1'000'000);
}

// The function, its error, and its handles: 0 to 2 are the default streams, and a greater number stands for an object.
void call(const Values& values) {
  static std::map<uintptr_t, unsigned> objects;
  std::vector<void*> handles;
  for (size_t index = 3; index < values.size(); ++index) {
    const uintptr_t id = std::stoi(values[index]);
    handles.push_back(id <= 2 ? reinterpret_cast<void*>(id) : &(objects[id] = id));
  }
  FAKE(fakeCall, values.at(1).c_str(), std::stoi(values.at(2)), static_cast<const void*>(handles.data()));
}

void loadModule(const std::string& path) {
  const std::string cubin = contentOf(path);
  FAKE(fakeLoadModule, cubin.data(), cubin.size());
}

void launchFromThreads(int threads, int count) {
  std::vector<std::thread> running;
  for (int i = 0; i < threads; ++i) running.emplace_back(launch, "threaded", count);
  for (auto& thread : running) thread.join();
}

// Launches from each thread, with a sample and a pause after each launch, until standard input ends. A line there asks
// for CUPTI's state.
void serve(const std::string& kernel, int threads, int pauseUs, bool isGraph) {
  std::atomic<bool> isOver{false};
  const auto work = [&] {
    for (; !isOver; usleep(pauseUs)) {
      isGraph ? FAKE(fakeLaunchGraph, kernel.c_str()) : launch(kernel, 1);
      FAKE(fakeSample, kernel.c_str(), 0u, 1u);
    }
  };
  std::vector<std::thread> running;
  for (int i = 0; i < threads; ++i) running.emplace_back(work);
  std::cout << "serving" << std::endl;
  for (std::string line; std::getline(std::cin, line);) FAKE(fakePrintState);
  isOver = true;
  for (auto& thread : running) thread.join();
}

// A capture that the sampler must not start or stop in.
void captureFor(int milliseconds) {
  cuStreamBeginCapture(nullptr, CU_STREAM_CAPTURE_MODE_GLOBAL);
  FAKE(fakeSetCapturing, true);
  std::cout << "capturing" << std::endl;
  usleep(1000 * milliseconds);
  FAKE(fakeSetCapturing, false);
  cuStreamEndCapture(nullptr, nullptr);
}

// As libraries do: handle the signal, and call whatever handled it before.
void installChainingHandler(int number) {
  static struct sigaction previous, chaining;
  chaining.sa_flags = SA_SIGINFO;
  chaining.sa_sigaction = [](int signal, siginfo_t* info, void* context) {
    if (previous.sa_handler != SIG_DFL) previous.sa_sigaction(signal, info, context);
  };
  sigaction(number, &chaining, &previous);
}

void pushInDomain(const std::string& domainName, const std::string& text) {
  const nvtxDomainHandle_t domain = nvtxDomainCreateA(domainName.c_str());
  nvtxEventAttributes_t attributes{};
  attributes.version = NVTX_VERSION;
  attributes.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  attributes.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  attributes.message.registered = nvtxDomainRegisterStringA(domain, text.c_str());
  nvtxDomainRangePushEx(domain, &attributes);
}

// The parent waits for the child, which takes the remaining steps, and then exits.
void continueInChild() {
  if (fork() > 0) wait(nullptr), exit(0);
}

// Destructors run after the collector's exit handler.
bool printsCostsAtEnd = false;
[[gnu::destructor]] void printCostsAtEnd() {
  if (printsCostsAtEnd) FAKE(fakePrintCosts);
}

int main(int argc, char** argv) {
  nvtxRangeId_t range = 0;
  Launches launches;
  const auto number = [](const Values& values, size_t index) { return std::stoi(values.at(index)); };
  const auto onThread = [](auto body) { std::thread(body).join(); };
  const std::map<std::string, std::function<void(const Values&)>> steps = {
      {"init", [](auto&) { cuInit(0) || cuDevicePrimaryCtxRetain(nullptr, 0); }},
      {"context", [&](auto& v) { FAKE(fakeCreateContextOn, unsigned(number(v, 1))); }},
      {"busy", [&](auto& v) { runFor(number(v, 1)); }},
      {"setenv", [](auto& v) { setenv(v[1].c_str(), v[2].c_str(), true); }},
      {"dlopen", [](auto& v) { dlopen(v[1].c_str(), RTLD_NOW); }},
      {"module", [](auto& v) { loadModule(v[1]); }},
      {"launch", [&](auto& v) { launch(v[1], number(v, 2)); }},
      {"load", [&](auto& v) { launches.load(v[1], v[2]); }},
      {"run",
       [&](auto& v) {
         launches.run(v[1], v[2], number(v, 3), number(v, 4), number(v, 5), {number(v, 6), size_t(number(v, 7))});
       }},
      {"refuse", [](auto& v) { setenv("FAKE_REFUSE", v[1].c_str(), true); }},
      {"capture", [](auto&) { cuStreamBeginCapture(nullptr, CU_STREAM_CAPTURE_MODE_GLOBAL); }},
      {"capture-for", [&](auto& v) { captureFor(number(v, 1)); }},
      {"serve", [&](auto& v) { serve(v[1], number(v, 2), number(v, 3), false); }},
      {"serve-graph", [&](auto& v) { serve(v[1], number(v, 2), number(v, 3), true); }},
      {"wait", [](auto&) { std::cin.ignore(INT_MAX, '\n'); }},
      {"copy", [&](auto&) { cuMemcpyDtoHAsync(&range, CUdeviceptr(&launches), 1, nullptr); }},
      {"threads", [&](auto& v) { launchFromThreads(number(v, 1), number(v, 2)); }},
      {"lose-thread", [](auto&) { FAKE(fakeLoseThread); }},
      {"tell-twice", [](auto&) { FAKE(fakeTellTwice); }},
      {"stall-launch", [&](auto& v) { FAKE(fakeStallLaunch, number(v, 1)); }},
      {"fail", [&](auto& v) { FAKE(fakeLaunch, "failing", number(v, 1), true); }},
      {"hang", [](auto& v) { FAKE(fakeLaunch, v[1].c_str(), 0, false); }},
      {"call", call},
      {"sample", [&](auto& v) { FAKE(fakeSample, v[1].c_str(), unsigned(number(v, 2)), unsigned(number(v, 3))); }},
      {"drop", [&](auto& v) { FAKE(fakeDropRecords, size_t(number(v, 1))); }},
      {"overflow", [](auto&) { FAKE(fakeOverflowSamples); }},
      {"costs", [](auto&) { FAKE(fakePrintCosts); }},
      {"costs-at-end", [](auto&) { printsCostsAtEnd = true; }},
      {"other", [](auto&) { FAKE(fakeOtherActivity); }},
      {"subscribe",
       [](auto& v) {
         void* subscribe = dlsym(RTLD_DEFAULT, v.size() > 1 ? "cuptiSubscribe_v2" : "cuptiSubscribe");
         std::cout << reinterpret_cast<int (*)(void*, void*, void*, void*)>(subscribe)(0, 0, 0, 0) << std::endl;
       }},
      {"on-thread", [&](auto& v) { onThread([&] { launch(v[1], number(v, 2)); }); }},
      {"push", [](auto& v) { nvtxRangePushA(v[1].c_str()); }},
      {"push-wide", [](auto&) { nvtxRangePushW(L"gr\u00fc\u00df \u4e16"); }},
      {"push-in", [](auto& v) { pushInDomain(v[1], v[2]); }},
      {"pop", [](auto&) { nvtxRangePop(); }},
      {"start", [&](auto& v) { onThread([&] { range = nvtxRangeStartA(v[1].c_str()); }); }},
      {"end", [&](auto&) { onThread([&] { nvtxRangeEnd(range); }); }},
      {"sleep", [&](auto& v) { usleep(1000 * number(v, 1)); }},
      {"say", [](auto& v) { std::cout << v[1] << std::endl; }},
      {"fork", [](auto&) { continueInChild(); }},
      {"close-all",
       [](auto&) {
         for (int descriptor = 3; descriptor < 1024; ++descriptor) close(descriptor);
       }},
      {"chain", [&](auto& v) { installChainingHandler(number(v, 1)); }},
      {"raise", [&](auto& v) { raise(number(v, 1)); }},
      {"crash", [](auto&) { *static_cast<volatile int*>(dlsym(RTLD_DEFAULT, "no such symbol")) = 1; }},
      {"kill-parent", [](auto&) { kill(getppid(), SIGKILL); }},
      {"exit", [&](auto& v) { exit(number(v, 1)); }},
      {"_exit", [&](auto& v) { _exit(number(v, 1)); }},
  };
  for (int index = 1; index < argc; ++index) {
    Values values;
    std::istringstream step(argv[index]);
    for (std::string value; std::getline(step, value, ':');) values.push_back(value);
    steps.at(values.at(0))(values);
  }
}
