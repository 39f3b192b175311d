// What the fake program and driver ask of the fake CUPTI, in place of doing GPU work.
#pragma once

#include <dlfcn.h>

#include <cstddef>
#include <initializer_list>

struct FakeArgument {
  int number;
  size_t durationNs;
};

extern "C" {
void fakeCreateContext();
void fakeCreateContextOn(unsigned device);
void fakeEndOtherContext();
void fakeLoadModule(const char* cubin, size_t size);
// `error` is what the launch call returns. An unfinished kernel holds its buffer back, as a real one does.
void fakeLaunch(const char* kernel, int error, bool finishes);
// The next launch of this thread is its last with an id of its own, and its exit is not told.
void fakeLoseThread();
void fakeTellTwice();
// The next launch of this thread says "stalled" once its kernel is queued, and returns that much later.
void fakeStallLaunch(int milliseconds);
void fakeLaunchGraph(const char* kernel);
void fakeSetCapturing(bool isCapturing);
void fakeCall(const char* function, int error, const void* parameters);
void fakeSample(const char* function, unsigned pc, unsigned samples);
void fakeDropRecords(size_t count);
void fakeOverflowSamples();
// As JSON: what the collector has asked for that slows real launches.
void fakePrintCosts();
// Whether CUPTI is off, only subscribed, listening to launches too, or tracing.
void fakePrintState();
// One of each further kind of record, if it is enabled.
void fakeOtherActivity();

// For the fake driver. `sizes` are the blocks, and the threads in x and y.
void fakeDriverCallback(const char* function, bool isEntry, void* parameters, const char* symbol, void* result);
void fakeKernelRan(const char* kernel, const unsigned* sizes, int registers, size_t durationNs);
void fakeHasHung(bool* hasHung);
void fakeCopyRan(unsigned stream);
}

// Whichever CUPTI is loaded. If there is none, the step does nothing.
template <typename Function, typename... Arguments>
void callFake(const char* name, Arguments... arguments) {
  for (const char* library : {"libcupti.so.13", "libcupti.so.12"})
    if (void* cupti = dlopen(library, RTLD_NOW | RTLD_NOLOAD))
      return reinterpret_cast<Function*>(dlsym(cupti, name))(arguments...);
}
#define FAKE(name, ...) callFake<decltype(name)>(#name, ##__VA_ARGS__)
