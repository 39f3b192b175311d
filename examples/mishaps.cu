// Small programs that tend to leave other profilers with nothing to show. Usage: mishaps NAME
#include <cuda_profiler_api.h>
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include <cassert>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>

__global__ void add_one(int* values) {
  values[threadIdx.x] += 1;
}

__global__ void double_up(int* values) { values[threadIdx.x] *= 2; }
__global__ void clear(int* values) { values[threadIdx.x] = 0; }

__global__ void scatter(int* values, long stride) { values[threadIdx.x * stride] = 1; }
__global__ void insist(int* values) { assert(values[threadIdx.x] > 1000); }

// Three kernels and a copy, launched five times.
void replayGraph(int* values) {
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaStreamCreate(&stream);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  nvtxRangePushA("capture");
  clear<<<1, 32, 0, stream>>>(values);
  add_one<<<1, 32, 0, stream>>>(values);
  double_up<<<1, 32, 0, stream>>>(values);
  cudaMemcpyAsync(values + 4096, values, 4096 * sizeof(int), cudaMemcpyDeviceToDevice, stream);
  nvtxRangePop();
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&executable, graph);
  for (int i = 0; i < 5; ++i) cudaGraphLaunch(executable, stream);
  cudaStreamSynchronize(stream);
}

__global__ void count_down(int* turns, cudaGraphConditionalHandle loop) { cudaGraphSetConditional(loop, ++*turns < 20); }

// A graph whose while node runs a kernel 20 times.
void loopInGraph(int* turns) {
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphNode_t node;
  cudaGraphExec_t executable;
  cudaGraphNodeParams loop = {cudaGraphNodeTypeConditional};
  cudaMemset(turns, 0, sizeof(int));
  cudaStreamCreate(&stream);
  cudaGraphCreate(&graph, 0);
  cudaGraphConditionalHandleCreate(&loop.conditional.handle, graph, 1, cudaGraphCondAssignDefault);
  loop.conditional.type = cudaGraphCondTypeWhile;
  loop.conditional.size = 1;
#if CUDART_VERSION >= 13000
  cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &loop);
#else
  cudaGraphAddNode(&node, graph, nullptr, 0, &loop);
#endif
  cudaStreamBeginCaptureToGraph(stream, loop.conditional.phGraph_out[0], nullptr, nullptr, 0, cudaStreamCaptureModeGlobal);
  count_down<<<1, 1, 0, stream>>>(turns, loop.conditional.handle);
  cudaStreamEndCapture(stream, nullptr);
  cudaGraphInstantiate(&executable, graph);
  cudaGraphLaunch(executable, stream);
  cudaStreamSynchronize(stream);
}

// Ten windows of 50 kernels, with others between them.
void openWindows(int* values) {
  for (int window = 0; window < 10; ++window) {
    cudaProfilerStart();
    for (int i = 0; i < 50; ++i) add_one<<<1, 32>>>(values);
    cudaProfilerStop();
    for (int i = 0; i < 7; ++i) clear<<<1, 32>>>(values);
  }
  cudaDeviceSynchronize();
}

__device__ long long clockNs() {
  long long ns;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
  return ns;
}

__global__ void linger() {
  for (const long long end = clockNs() + 5'000'000; clockNs() < end;) {}
}

// One thread opens a range, another launches, and a third closes it before the GPU is done.
void shareRange() {
  nvtxRangeId_t range;
  std::thread([&] { range = nvtxRangeStartA("shared"); }).join();
  std::thread([] {
    for (int i = 0; i < 5; ++i) linger<<<1, 1>>>();
  }).join();
  std::thread([&] { nvtxRangeEnd(range); }).join();
  cudaDeviceSynchronize();
}

// Each gives up after a second, since nothing can stop a kernel that spins.
template <int OWN>
__global__ void handshake(volatile int* flags) {
  flags[OWN] = 1;
  for (const long long end = clockNs() + 1'000'000'000; !flags[1 - OWN] && clockNs() < end;) {}
  flags[2 + OWN] = flags[1 - OWN];
}

void waitForEachOther(int* flags) {
  cudaStream_t streams[2];
  cudaFuncAttributes attributes;
  int met[2];
  // Loading a kernel waits for those that are running, so both are loaded first.
  cudaFuncGetAttributes(&attributes, handshake<0>);
  cudaFuncGetAttributes(&attributes, handshake<1>);
  for (auto& stream : streams) cudaStreamCreate(&stream);
  clear<<<1, 32>>>(flags);
  handshake<0><<<1, 1, 0, streams[0]>>>(flags);
  handshake<1><<<1, 1, 0, streams[1]>>>(flags);
  cudaMemcpy(met, flags + 2, sizeof met, cudaMemcpyDeviceToHost);
  void* arguments[] = {&flags};
  cudaLaunchCooperativeKernel(reinterpret_cast<void*>(double_up), 1, 32, arguments);
  cudaDeviceSynchronize();
  printf("met=%d\n", met[0] && met[1]);
}

__global__ void iterate(float* values, int steps) {
  float x = threadIdx.x;
  for (int k = 0; k < steps; ++k) x = x * 0.999f + 1.0f;
  values[threadIdx.x] = x;
}

// One kernel and grid, first with little to do and then with much. A copy follows each launch, as in a reduction.
void changeSize(int* values) {
  for (int round = 0; round < 300; ++round) {
    iterate<<<4224, 256>>>(reinterpret_cast<float*>(values), round < 100 ? 1024 : 16384);
    cudaMemcpy(values + 4096, values, 1024, cudaMemcpyDeviceToDevice);
    cudaDeviceSynchronize();
  }
}

void launchThousand(int* values) {
  for (int i = 0; i < 1000; ++i) add_one<<<1, 32>>>(values);
  cudaDeviceSynchronize();
}

int main(int argc, char** argv) {
  const std::string name = argc > 1 ? argv[1] : "tiny";
  int* values;
  cudaMalloc(&values, 8192 * sizeof(int));
  if (name == "tiny") {
    add_one<<<1, 5>>>(values);
  } else if (name == "bad-launch") {
    add_one<<<1, 4096>>>(values);
  } else if (name == "out-of-bounds" || name == "assert") {
    clear<<<1, 32>>>(values);
    scatter<<<4, 64>>>(values, name == "assert" ? 1 : 1l << 34);
    if (name == "assert") insist<<<1, 1>>>(values);
    add_one<<<1, 32>>>(values);
    cudaDeviceSynchronize();
  } else if (name == "sizes") {
    changeSize(values);
  } else if (name == "graph") {
    replayGraph(values);
  } else if (name == "while") {
    loopInGraph(values);
  } else if (name == "windows") {
    openWindows(values);
  } else if (name == "shared-range") {
    shareRange();
  } else if (name == "handshake") {
    waitForEachOther(values);
  } else if (name == "reset") {
    launchThousand(values);
    cudaDeviceReset();
    cudaMalloc(&values, 32 * sizeof(int));
    launchThousand(values);
  } else if (name == "signal") {  // the signal's number follows
    launchThousand(values);
    raise(atoi(argv[2]));
  } else if (name == "_exit" || name == "kill-both") {
    launchThousand(values);
    sleep(1);
    if (name == "_exit") _exit(7);
    kill(getppid(), SIGKILL);
    raise(SIGKILL);
  } else {
    fprintf(stderr, "Usage: mishaps tiny|bad-launch|out-of-bounds|assert|sizes|graph|while|windows|shared-range|handshake|reset|signal NUMBER|_exit|kill-both\n");
    return 2;
  }
}
