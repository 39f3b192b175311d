// Kernels for the probes, each with what is known of it by construction. Blocks have 64 threads, and most run as 2.
#include <cstdio>
#include <initializer_list>

#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

// The store is predicated on in 5 threads of each block's first warp, and in 20 of its second.
extern "C" __global__ void predicated(unsigned* out, int) {
  const unsigned wanted = threadIdx.x < 32 ? 5 : 20, lane = threadIdx.x % 32;
  unsigned* const at = out + INDEX;
  asm volatile("{ .reg .pred on; setp.lt.u32 on, %1, %2; @on st.u32 [%0], %1; }" ::"l"(at), "r"(lane), "r"(wanted));  // predicated store
}

// Thread t of a warp takes t turns.
extern "C" __global__ void staircase(unsigned* out, int) {
  unsigned x = INDEX;
#pragma unroll 1
  for (unsigned turn = 0; turn < threadIdx.x % 32; ++turn)
    x = x * x + 3;  // stairs
  out[INDEX] = x;
}

// Each line says how many wavefronts or sectors a warp needs for it, and would at best.
extern "C" __global__ void patterns(unsigned* out, int one) {
  __shared__ __align__(16) unsigned words[2048];
  for (int k = threadIdx.x; k < 2048; k += 64) words[k] = k;
  __syncthreads();
  const unsigned lane = threadIdx.x % 32 * one;
  const auto* pairs = reinterpret_cast<const uint2*>(words);
  const auto* fours = reinterpret_cast<const uint4*>(words);
  unsigned sum = words[lane * 2 + 1024];  // shared 2 of 1
  sum += words[lane * 33];  // shared 1 of 1
  sum += words[lane / 8 * 32 + 1];  // shared 4 of 1
  sum += reinterpret_cast<const unsigned char*>(words)[lane];  // shared 1 of 1
  const uint2 a = pairs[lane];  // shared 2 of 2
  const uint2 b = pairs[lane * 2 + 64];  // shared 4 of 2
  const uint2 c = pairs[lane / 2 + 128];  // shared 1 of 1
  const uint4 d = fours[lane];  // shared 4 of 4
  const uint4 e = fours[lane * 8 + 32];  // shared 32 of 4
  atomicAdd(&words[2047 - lane % 2], 1);  // shared 16 of 1
  sum += out[256 + lane];  // global 4 of 4
  sum += out[513 + lane];  // global 5 of 4
  sum += out[1024 + lane * 3];  // global 12 of 4
  sum += out[2048 + lane / 32];  // global 1 of 1
  out[INDEX] = sum + a.x * a.y + b.x * b.y + c.x * c.y + d.x * d.y * d.z * d.w + e.x * e.y * e.z * e.w;
}

__device__ __noinline__ unsigned fetch(const unsigned* from) {
  return *from;  // generic load
}

// A quarter of each warp passes shared memory, another local memory, and the rest global memory.
extern "C" __global__ void any_space(unsigned* out, int one) {
  __shared__ unsigned common[64];
  unsigned own[4];
  for (int k = 0; k < 4; ++k) own[k] = INDEX + k;
  common[threadIdx.x] = INDEX;
  const unsigned lane = threadIdx.x % 32;
  out[INDEX] = fetch(lane < 8 ? &common[threadIdx.x] : lane < 16 ? &own[one] : &out[256 + lane]);
}

__device__ unsigned tally[4] = {1, 2, 3, 4};
__constant__ unsigned weights[2] = {10, 100};

extern "C" __global__ void variables(unsigned* out, int one) {
  atomicAdd(&tally[one + 1], 1);
  out[INDEX] = tally[0] * weights[threadIdx.x % 2];
}

// Within one block of code ptxas fuses this product and this sum, across the barrier.
extern "C" __global__ void fused(unsigned* out, int) {
  float product, sum;
  asm volatile("mul.f32 %0, %1, %1;" : "=f"(product) : "f"(INDEX * 0.1f));
  __syncthreads();
  asm volatile("add.f32 %0, %1, 0f3e4ccccd;" : "=f"(sum) : "f"(product));
  out[INDEX] = __float_as_uint(sum);
}

// One warp of each block works while the others wait. On a GPU it has many blocks, so that cold caches do not count, and
// large ones, so that few working warps share an SM.
extern "C" __global__ void straggler(unsigned* out, int) {
  __shared__ unsigned result[32];
  if (threadIdx.x < 32) {
    unsigned x = threadIdx.x;
    for (int k = 0; k < 400; ++k) x = x * x + 3;  // straggling
    result[threadIdx.x] = x;
  }
  __syncthreads();
  out[threadIdx.x] = result[threadIdx.x % 32];
}

extern "C" __global__ void printing(unsigned* out, int one) {
  if (INDEX == 0) printf("sine %.3f\n", sinf(one * 1e10f));
}

// These two cannot be probed.
__device__ __noinline__ unsigned countDown(unsigned n) { return n < 2 ? n : countDown(n - 1) ^ countDown(n - 2) * 3; }
extern "C" __global__ void recursive(unsigned* out, int one) { out[INDEX] = countDown(one + 4); }

__device__ unsigned (*chosen)(const unsigned*) = fetch;
extern "C" __global__ void indirect(unsigned* out, int) { out[INDEX] = chosen(out + 256); }

int main() {
  unsigned *out, host[4096], counted[4];
  cudaMalloc(&out, sizeof host);
  const unsigned changed[2] = {7, 9};
  cudaMemcpyToSymbol(weights, changed, sizeof changed);
  for (auto kernel : {predicated, staircase, patterns, any_space, variables, fused, straggler, printing, recursive, indirect}) {
    cudaMemset(out, 1, sizeof host);
    kernel<<<kernel == straggler ? 8192 : 2, kernel == straggler ? 1024 : 64>>>(out, 1);
    cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost);
    unsigned long long checksum = 0;
    for (const unsigned word : host) checksum = checksum * 31 + word;
    printf("%016llx\n", checksum);
  }
  cudaMemcpyFromSymbol(counted, tally, sizeof counted);
  printf("tally %u: %s\n", counted[2], cudaGetErrorString(cudaGetLastError()));
}
