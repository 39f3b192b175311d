// What we do for each kind of OpenCL function. A handler that does not forward its call leaves that to the hook.
#pragma once

#include "backends/opencl/call.h"
#include "backends/opencl/pending_commands.h"

namespace hotwarp::opencl {

// queues.cpp: profiling is switched on, and the program is told that it is not.
void createQueue(Call& call);
void createQueueWithProperties(Call& call);
void getQueueInfo(Call& call);
void getEventProfilingInfo(Call& call);

// commands.cpp
// `substitute` may pass the call on in its own way, once it has a place for its event.
void enqueue(Call& call, Work (*describe)(const Call&, const Queue&), void (*substitute)(Call&) = nullptr);
Work describeKernel(const Call& call, const Queue& queue);
Work describeTask(const Call& call, const Queue& queue);
uint64_t regionBytes(const Call& call, size_t region, int image);
void enqueueBarrier(Call& call);
void finishQueue(Call& call);
void waitForEvents(Call& call);
void createUserEvent(Call& call);

// resources.cpp
void buildProgram(Call& call);
void createKernel(Call& call);
void createKernels(Call& call);
void createMemory(Call& call);
void retainMemory(Call& call);
void releaseMemory(Call& call);

}  // namespace hotwarp::opencl
