// Common faults, each in a slow and a mended form, and named after the finding that the slow form should get. A fault
// of a kernel also has a healthy form, which looks like it and should get no finding.
// Usage: faults NAME [mended | healthy], or faults kernels for all forms of all the kernels' faults in one run
#include <nvtx3/nvToolsExt.h>

#include <chrono>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

#include "fault_kernels.cuh"

template <typename Step>
void timed(int repeats, Step step) {
  step();  // loads the code
  cudaDeviceSynchronize();
  nvtxRangePushA("work");
  const auto start = std::chrono::steady_clock::now();
  for (int r = 0; r < repeats; ++r) step();
  const cudaError_t status = cudaDeviceSynchronize();
  const std::chrono::duration<double, std::milli> spent = std::chrono::steady_clock::now() - start;
  nvtxRangePop();
  printf("%s ms=%.2f\n", cudaGetErrorString(status), spent.count());
}

__global__ void iterate(float* values, int steps) {
  const int i = threadIndex();
  float x = values[i];
  for (int k = 0; k < steps; ++k) x = x * 0.999f + 1.0f;
  values[i] = x;
}

float* hostBuffer(bool pinned) {
  float* buffer = nullptr;
  if (pinned) cudaMallocHost(&buffer, BYTES);
  else buffer = new float[N];
  std::fill_n(buffer, N, 1.0f);
  return buffer;
}

void hostWork(double milliseconds) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::duration<double, std::milli>(milliseconds);
  while (std::chrono::steady_clock::now() < end) {}
}

void pageableCopies(bool mended) {
  float* host = hostBuffer(mended);
  timed(20, [&] {
    cudaMemcpy(in, host, BYTES, cudaMemcpyHostToDevice);
    iterate<<<GRID, BLOCK>>>(in, 256);
  });
}

void smallCopies(bool mended) {
  float* host = hostBuffer(true);
  const int all = 1 << 18, piece = mended ? all : 256;
  timed(20, [&] {
    for (int at = 0; at < all; at += piece) cudaMemcpyAsync(in + at, host + at, piece * sizeof(float), cudaMemcpyHostToDevice);
    iterate<<<GRID, BLOCK>>>(out, 1024);
  });
}

void copyOverlap(bool mended) {
  float* host = hostBuffer(true);
  cudaStream_t streams[2];
  for (auto& stream : streams) cudaStreamCreate(&stream);
  int turn = 0;
  timed(60, [&] {
    float* values = ++turn % 2 ? in : out;
    cudaStream_t stream = streams[mended ? turn % 2 : 0];
    cudaMemcpyAsync(values, host, BYTES, cudaMemcpyHostToDevice, stream);
    iterate<<<GRID, BLOCK, 0, stream>>>(values, 2048);
  });
}

void launchBound(bool mended) {
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaStreamCreate(&stream);
  const auto launchAll = [&] {
    for (int k = 0; k < 100; ++k) iterate<<<132, 64, 0, stream>>>(out, 1);
  };
  if (!mended) return timed(200, launchAll);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  launchAll();
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&executable, graph);
  timed(200, [&] { cudaGraphLaunch(executable, stream); });
}

void needlessWaits(bool mended) {
  timed(200, [&] {
    iterate<<<GRID, BLOCK>>>(out, 512);
    if (!mended) cudaDeviceSynchronize();
    hostWork(0.25);
  });
}

void allocationChurn(bool mended) {
  timed(100, [&] {
    float* scratch = in;
    if (!mended) cudaMalloc(&scratch, BYTES);
    iterate<<<GRID, BLOCK>>>(scratch, 256);
    if (!mended) cudaFree(scratch);
  });
}

void idleGpu(bool mended) {
  timed(20, [&] {
    hostWork(mended ? 0.1 : 10);
    iterate<<<GRID, BLOCK>>>(out, 4096);
  });
}

// The host and the GPU take turns with 16 MB of managed memory, unless the GPU does the host's part too.
void thrashing(bool mended) {
  const int count = N / 4;
  float* values;
  cudaMallocManaged(&values, count * sizeof(float));
  std::fill_n(values, count, 1.0f);
  timed(20, [&] {
    iterate<<<count / BLOCK, BLOCK>>>(values, 4096);
    if (mended) return iterate<<<count / BLOCK, BLOCK>>>(values, 1);
    cudaDeviceSynchronize();
    for (int i = 0; i < count; i += 1024) values[i] += 1;
  });
}

// The kernel to be mended runs beside a copy that takes longer, so mending it gains nothing.
void offCriticalPath(bool mended) {
  float* host = hostBuffer(true);
  cudaStream_t streams[2];
  for (auto& stream : streams) cudaStreamCreate(&stream);
  timed(60, [&] {
    cudaMemcpyAsync(in, host, BYTES, cudaMemcpyHostToDevice, streams[0]);
    (mended ? damp<Mended> : damp<Slow>)<<<GRID, BLOCK, 0, streams[1]>>>(out);
    cudaDeviceSynchronize();
  });
}

const std::map<std::string, void (*)(bool)> HOST_FAULTS = {
    {"pageable-copies", pageableCopies},
    {"small-copies", smallCopies},
    {"copy-overlap", copyOverlap},
    {"launch-bound", launchBound},
    {"needless-waits", needlessWaits},
    {"allocation-churn", allocationChurn},
    {"idle-gpu", idleGpu},
    {"off-critical-path", offCriticalPath},
    {"unified-memory-thrashing", thrashing},
};

void allKernels() {
  timed(12, [] {
    for (const auto& faults : {kernelFaults<Slow>(), kernelFaults<Mended>(), kernelFaults<Healthy>()})
      for (const auto& [name, launch] : faults) launch();
  });
}

int main(int argc, char** argv) {
  const std::string name = argc > 1 ? argv[1] : "", form = argc > 2 ? argv[2] : "slow";
  const auto kernels = form == "slow" ? kernelFaults<Slow>() : form == "mended" ? kernelFaults<Mended>() : kernelFaults<Healthy>();
  const bool isHostFault = HOST_FAULTS.count(name) && form != "healthy";
  if ((form != "slow" && form != "mended" && form != "healthy") || !(name == "kernels" || kernels.count(name) || isHostFault)) {
    fprintf(stderr, "Usage: faults NAME [mended | healthy], where NAME is kernels or one of:\n");
    for (const auto& [known, launch] : kernels) fprintf(stderr, "  %s\n", known.c_str());
    for (const auto& [known, run] : HOST_FAULTS) fprintf(stderr, "  %s (no healthy form)\n", known.c_str());
    return 2;
  }
  cudaDeviceGetAttribute(&smCount, cudaDevAttrMultiProcessorCount, 0);
  for (float** buffer : {&in, &out}) cudaMalloc(buffer, BYTES), cudaMemset(*buffer, 0, BYTES);
  if (name == "kernels") allKernels();
  else if (isHostFault) HOST_FAULTS.at(name)(form == "mended");
  else timed(60, kernels.at(name));
  return cudaGetLastError();
}
