// Launches from several threads until standard input ends, and then checks its results.
// Usage: serving THREADS [graph] [capture]. With "graph" one more thread launches a graph, and with "capture" another
// keeps capturing new ones. Each line of input is one of these:
//   count FROM TO   how many kernels were launched wholly within, and at least partly within, those CLOCK_MONOTONIC ns
//   pause           the longest that a thread has gone without a launch since the last such line
//   thread          starts one more launching thread
//   capture         starts the capturing thread
//   stall           launches a kernel that takes six seconds
#include <atomic>
#include <chrono>
#include <cstdio>
#include <deque>
#include <iostream>
#include <mutex>
#include <string>
#include <thread>

constexpr int NODES = 10, BLOCKS = 64;

__global__ void request(unsigned long long* served, float* state) {
  float value = state[threadIdx.x];
  for (int round = 0; round < 4000; ++round) value = value * 0.999f + 1;
  if (threadIdx.x == 0) atomicAdd(served, value > 0);
}

__global__ void stall(long long durationNs) {
  long long startNs, nowNs;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(startNs));
  do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nowNs));
  while (nowNs - startNs < durationNs);
}

struct Launch {
  long long startNs, endNs;
  int kernels;
};

unsigned long long* served;
float* state;
std::atomic<bool> isOver{false};
std::atomic<int> errors{0};
std::mutex mutex;
std::deque<Launch> launches;
long long longestPauseNs = 0;

long long nowNs() { return std::chrono::steady_clock::now().time_since_epoch().count(); }

cudaGraphExec_t capture(cudaStream_t stream) {
  cudaGraph_t graph;
  cudaGraphExec_t executable = nullptr;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal);
  for (int node = 0; node < NODES; ++node) request<<<BLOCKS, 128, 0, stream>>>(served, state);
  if (cudaStreamEndCapture(stream, &graph) != cudaSuccess) return nullptr;
  cudaGraphInstantiate(&executable, graph);
  cudaGraphDestroy(graph);
  return executable;
}

void work(std::string kind) {
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, kind == "plain" ? cudaStreamDefault : cudaStreamNonBlocking);
  cudaGraphExec_t graph = nullptr;
  for (long long round = 1, lastNs = 0; !isOver; ++round) {
    if (kind == "capture" && graph) cudaGraphExecDestroy(graph);
    if (kind == "capture" || (kind == "graph" && !graph)) graph = capture(stream);
    const long long startNs = nowNs();
    if (graph)
      cudaGraphLaunch(graph, stream);
    else
      request<<<BLOCKS, 128, 0, stream>>>(served, state);
    const long long endNs = nowNs();
    {
      const std::lock_guard<std::mutex> lock(mutex);
      launches.push_back({startNs, endNs, graph ? NODES : 1});
      if (lastNs) longestPauseNs = std::max(longestPauseNs, endNs - lastNs);
    }
    lastNs = endNs;
    if (graph || round % 20 == 0) cudaStreamSynchronize(stream);
    errors += cudaGetLastError() != cudaSuccess;
  }
  cudaStreamSynchronize(stream);
}

int main(int argc, char** argv) {
  cudaMalloc(&served, sizeof *served);
  cudaMalloc(&state, 128 * sizeof *state);
  cudaMemset(served, 0, sizeof *served);
  cudaMemset(state, 0, 128 * sizeof *state);
  cudaDeviceSynchronize();
  std::deque<std::thread> threads;
  for (int index = 0; index < std::stoi(argv[1]); ++index) threads.emplace_back(work, "plain");
  for (int index = 2; index < argc; ++index) threads.emplace_back(work, argv[index]);
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  std::cout << "ready" << std::endl;

  for (std::string order; std::cin >> order; std::cout << std::endl) {
    if (order == "thread" || order == "capture") threads.emplace_back(work, order);
    if (order == "stall") stall<<<1, 1>>>(6000000000);
    long long fromNs = 0, toNs = 0, within = 0, touching = 0;
    if (order == "count") std::cin >> fromNs >> toNs;
    // A launch that was held at the window's end is noted a moment later.
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    const std::lock_guard<std::mutex> lock(mutex);
    for (auto launch = launches.rbegin(); toNs && launch != launches.rend() && launch->endNs > fromNs - 1000000000;
         ++launch) {
      if (launch->startNs >= fromNs && launch->endNs < toNs) within += launch->kernels;
      if (launch->endNs >= fromNs && launch->startNs < toNs) touching += launch->kernels;
    }
    std::cout << "within=" << within << " touching=" << touching << " pause_ms=" << longestPauseNs / 1e6;
    if (order == "pause") longestPauseNs = 0;
  }

  isOver = true;
  for (auto& thread : threads) thread.join();
  unsigned long long got = 0, expected = 0;
  cudaMemcpy(&got, served, sizeof got, cudaMemcpyDeviceToHost);
  for (const Launch& launch : launches) expected += launch.kernels * BLOCKS;
  std::cout << "served=" << got << " expected=" << expected << " errors=" << errors << std::endl;
  return got != expected || errors > 0;
}
