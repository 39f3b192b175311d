// Measures the constants of the performance model, which src/gpu/performance.ts holds.
// Usage: nvcc -O3 -arch=native --extended-lambda bench/hardware.cu -o hardware && ./hardware
#include <algorithm>
#include <cstdio>
#include <numeric>
#include <random>
#include <vector>

constexpr int ROUNDS = 512, UNROLL = 8, BLOCK = 256;
constexpr size_t BUFFER_BYTES = size_t{1} << 30;
int smCount;
double clockHz;
char *source, *target;

#define BODY [=] __device__(unsigned x, unsigned step, unsigned* shared) -> unsigned

// The fastest of a few runs, in the GPU's cycles.
template <typename Launch>
double cyclesOf(Launch launch) {
  cudaEvent_t start, end;
  cudaEventCreate(&start);
  cudaEventCreate(&end);
  float best = 1e9f;
  for (int run = 0; run < 4; ++run) {
    float ms;
    cudaEventRecord(start);
    launch();
    cudaEventRecord(end);
    cudaEventSynchronize(end);
    cudaEventElapsedTime(&ms, start, end);
    best = std::min(best, ms);
  }
  return best / 1e3 * clockHz;
}

// Each thread runs CHAINS independent chains of the body.
template <int CHAINS, typename Body>
__global__ void repeat(Body body, int rounds, unsigned* out) {
  __shared__ __align__(16) unsigned shared[4096];
  for (int at = threadIdx.x; at < 4096; at += blockDim.x) shared[at] = 0;
  __syncthreads();
  unsigned x[CHAINS];
  for (int chain = 0; chain < CHAINS; ++chain) x[chain] = CHAINS == 1 ? 0 : threadIdx.x + chain;
#pragma unroll 1
  for (int round = 0; round < rounds; ++round)
#pragma unroll
    for (int step = 0; step < UNROLL; ++step) x[step % CHAINS] = body(x[step % CHAINS], round * UNROLL + step, shared);
  for (int chain = 1; chain < CHAINS; ++chain) x[0] ^= x[chain];
  if (x[0] == 0x12345677) *out = 1;
}

// Two lengths of run cancel the cost of launching.
template <int CHAINS, typename Body>
double cyclesPerStep(Body body, int blocks, int threads, int rounds) {
  const auto run = [&](int count) {
    return cyclesOf([&] { repeat<CHAINS><<<blocks, threads>>>(body, count, reinterpret_cast<unsigned*>(target)); });
  };
  return (run(2 * rounds) - run(rounds)) / (rounds * UNROLL);
}

template <typename Body>
void latency(const char* name, Body body, int threads = 32) {
  printf("latency, cycles: %-48s %8.1f\n", name, cyclesPerStep<1>(body, 1, threads, ROUNDS));
}

// On a full GPU.
template <typename Body>
void throughput(const char* name, Body body, int rounds = ROUNDS) {
  printf("an SM's cycles for a warp: %-38s %8.2f\n", name, cyclesPerStep<UNROLL>(body, smCount * 8, BLOCK, rounds) / 64);
}

// Links the 128-byte lines of a buffer into one cycle, in random order.
void linkLines(size_t bytes) {
  std::vector<unsigned> order(bytes / 128), links(bytes / 4);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), std::mt19937(1));
  for (size_t at = 0; at < order.size(); ++at) links[order[at] * 32] = order[(at + 1) % order.size()] * 32;
  cudaMemcpy(source, links.data(), bytes, cudaMemcpyHostToDevice);
}

__global__ void chase(const unsigned* links, int steps, unsigned* position) {
  unsigned at = *position;
  for (int step = 0; step < steps; ++step) at = links[at];
  *position = at;
}

void memoryLatency(const char* name, size_t bytes) {
  constexpr int STEPS = 20000;
  linkLines(bytes);
  cudaMemset(target, 0, BUFFER_BYTES);
  const auto run = [](int steps) { return cyclesOf([=] { chase<<<1, 1>>>((unsigned*)source, steps, (unsigned*)target); }); };
  printf("latency, cycles: %-48s %8.1f\n", name, (run(2 * STEPS) - run(STEPS)) / STEPS);
}

__device__ unsigned bits(float value) { return __float_as_uint(value); }
__device__ float real(unsigned value) { return __uint_as_float(value); }
__device__ unsigned lane() { return threadIdx.x % 32; }
__device__ size_t warp() { return (blockIdx.x * blockDim.x + threadIdx.x) / 32; }

void latencies() {
  memoryLatency("L1", 16 << 10);
  memoryLatency("L2", 2 << 20);
  memoryLatency("device memory", 256 << 20);
  unsigned* word = reinterpret_cast<unsigned*>(source);
  latency("shared memory", BODY { return static_cast<volatile unsigned*>(shared)[x]; });
  latency("shuffle", BODY { return __shfl_xor_sync(~0u, x + lane(), 1); });
  latency("special function and a multiplication", BODY { return bits(__sinf(real(x + lane()))); });
  latency("fp32 to fp64, a multiply-add, and back", BODY { return bits(real(x) * 0.999 + 1.1); });
  latency("barrier of 8 warps", BODY { return __syncthreads(), x; }, BLOCK);
  latency("atomic with a result", BODY { return atomicMin(word + (x & 1), x); }, 1);
}

__constant__ unsigned TABLE[128];

void pipes() {
  throughput("fp32 multiply-add", BODY { return bits(real(x) * 0.999f + 1.0f); });
  throughput("logic", BODY { return __funnelshift_l(x, x + 0, 7); });
  throughput("integer multiply-add", BODY { return x * x + 3; });
  throughput("high half of a product", BODY { return __umulhi(x, x); });
  throughput("special function", BODY { return bits(__sinf(real(x))); });
  throughput("fp32 to fp64 and back", BODY { return bits(real(x) * 0.999 + 1.1); });
  throughput("shuffle", BODY { return __shfl_xor_sync(~0u, x, 1); });
  throughput("barrier", BODY { return __syncthreads(), x; });
  throughput("constant memory, 1 address", BODY { return x ^ TABLE[(step & 63) + (x >> 30)]; }, 64);
  throughput("constant memory, 32 addresses", BODY { return x ^ TABLE[(step & 31) + (x >> 30) + lane()]; }, 16);
}

template <typename Value>
__device__ unsigned readShared(const unsigned* shared, unsigned index) {
  const unsigned address = __cvta_generic_to_shared(shared) + index * sizeof(Value);
  unsigned a = 0, b = 0, c = 0, d = 0;
  if (sizeof(Value) == 4) asm volatile("ld.volatile.shared.u32 %0, [%1];" : "=r"(a) : "r"(address));
  if (sizeof(Value) == 8) asm volatile("ld.volatile.shared.v2.u32 {%0, %1}, [%2];" : "=r"(a), "=r"(b) : "r"(address));
  if (sizeof(Value) == 16)
    asm volatile("ld.volatile.shared.v4.u32 {%0, %1, %2, %3}, [%4];" : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "r"(address));
  return a ^ b ^ c ^ d;
}

// Lanes use element `lane / group % count * stride`. The wavefronts of these also check src/gpu/requests.ts.
template <typename Value>
void sharedReads(unsigned group, unsigned count, unsigned stride) {
  char name[64];
  snprintf(name, sizeof name, "shared, %zu B, lane / %u %% %u * %u", sizeof(Value), group, count, stride);
  throughput(name, BODY { return x ^ readShared<Value>(shared, lane() / group % count * stride); }, 64);
}

void sharedMemory() {
  for (const unsigned stride : {1, 2, 32}) sharedReads<unsigned>(1, 32, stride);
  const unsigned patterns[][3] = {{1, 32, 1}, {32, 1, 1}, {2, 16, 1}, {4, 8, 1}, {8, 4, 1}, {16, 2, 1}, {1, 16, 1},
                                  {1, 8, 1},  {1, 4, 1},  {1, 2, 1},  {1, 16, 2}, {2, 16, 2}, {16, 2, 8}};
  for (const auto& [group, count, stride] : patterns) sharedReads<uint2>(group, count, stride);
  for (const auto& [group, count, stride] : patterns) sharedReads<uint4>(group, count, stride);
  for (const unsigned words : {32u, 1u}) {
    throughput(words == 1 ? "shared integer atomic, one word" : "shared integer atomic, 32 words",
               BODY { return atomicXor(shared + lane() % words, x), x; }, 64);
    throughput(words == 1 ? "shared float atomic, one word a warp" : "shared float atomic, own words",
               BODY { return atomicAdd((float*)shared + threadIdx.x / 32 * 32 + lane() % words, 1.0f), x; }, 16);
  }
}

__device__ unsigned readCached(const char* address) {
  unsigned value;
  asm volatile("ld.global.ca.u32 %0, [%1];" : "=r"(value) : "l"(address));
  return value;
}

// Lanes are `stride` bytes apart, and successive requests go round `bytes` of memory.
void globalMemory(const char* level, size_t bytes, size_t stride) {
  const char* in = source;
  char *out = target, name[64];
  const size_t warps = smCount * 64;
  const auto offset = [=] __device__(unsigned step) { return ((step * warps + warp()) * 32 + lane()) * stride & (bytes - 1); };
  snprintf(name, sizeof name, "%s, loads %zu B apart", level, stride);
  throughput(name, BODY { return x ^ __ldcg((const unsigned*)(in + offset(step))); }, 16);
  snprintf(name, sizeof name, "%s, stores %zu B apart", level, stride);
  throughput(name, BODY { return __stcg((unsigned*)(out + offset(step)), x), x; }, 16);
}

void caches() {
  const char* in = source;
  for (const unsigned stride : {0, 4, 8, 16, 32, 64, 128, 132, 136, 8192}) {
    char name[64];
    snprintf(name, sizeof name, "L1, loads %u B apart", stride);
    throughput(name, BODY { return x ^ readCached(in + lane() * stride + (step & 7) * 128 + (x >> 30)); }, 64);
  }
  for (const size_t stride : {4, 8, 32, 64, 128, 4096 + 128}) globalMemory("L2", 8 << 20, stride);
  for (const size_t stride : {4, 32, 64, 128, 4096 + 128}) globalMemory("device", BUFFER_BYTES, stride);
}

template <typename Value>
void globalAtomics(const char* type) {
  Value* out = reinterpret_cast<Value*>(target);
  const auto measure = [&](const char* pattern, auto body) {
    printf("the GPU's cycles for a warp: %s atomics, %-26s %8.2f\n", type, pattern,
           cyclesPerStep<UNROLL>(body, smCount, BLOCK, 4) / (smCount * BLOCK / 32));
  };
  const unsigned none = smCount < 0;
  measure("all on one address", BODY { return atomicAdd(out + lane() * none, Value(x)), x; });
  measure("one lane, one address", BODY { return lane() == 0 && atomicAdd(out + lane() * none, Value(x)) * 0, x; });
  measure("32 addresses in one line", BODY { return atomicAdd(out + lane(), Value(x)), x; });
  measure("32 addresses in 32 lines", BODY { return atomicAdd(out + lane() * 32, Value(x)), x; });
  measure("coalesced, all different", BODY { return atomicAdd(out + warp() * 32 + lane(), Value(x)), x; });
  measure("scattered, all different", BODY { return atomicAdd(out + (warp() * 32 + lane()) * 32, Value(x)), x; });
}

__global__ void copy(float4* out, const float4* in) {
  const size_t at = blockIdx.x * size_t{BLOCK} + threadIdx.x;
  out[at] = in[at];
}

__global__ void nothing() {}

int main() {
  int clockKhz;
  cudaDeviceGetAttribute(&smCount, cudaDevAttrMultiProcessorCount, 0);
  cudaDeviceGetAttribute(&clockKhz, cudaDevAttrClockRate, 0);
  clockHz = clockKhz * 1e3;
  for (char** buffer : {&source, &target}) cudaMalloc(buffer, BUFFER_BYTES), cudaMemset(*buffer, 0, BUFFER_BYTES);
  printf("%d SMs at %d MHz\n", smCount, clockKhz / 1000);
  const double copyCycles = cyclesOf([] { copy<<<BUFFER_BYTES / 16 / BLOCK, BLOCK>>>((float4*)target, (float4*)source); });
  printf("a copy moves %.0f GB/s\n", 2 * BUFFER_BYTES / copyCycles * clockHz / 1e9);
  for (const int threads : {32, 256, 512, 1024})
    printf("an SM's cycles to start a block of %4d threads: %.0f\n", threads,
           cyclesOf([=] { nothing<<<smCount * 4096, threads>>>(); }) / 4096);
  // A profile of this program gives the time of a launch that does nothing.
  for (int launch = 0; launch < 100; ++launch) nothing<<<1, 32>>>();
  latencies();
  pipes();
  sharedMemory();
  caches();
  globalAtomics<float>("float");
  globalAtomics<int>("int  ");
  puts(cudaGetErrorString(cudaDeviceSynchronize()));
}
