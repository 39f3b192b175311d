// The kernels of faults.cu. Each is a template over its form, so that the forms are apart in a profile.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <type_traits>

constexpr int N = 1 << 24, BLOCK = 256, GRID = N / BLOCK;
constexpr size_t BYTES = N * sizeof(float);
float *in, *out;
int smCount;

struct Slow {};
struct Mended {};
struct Healthy {};

template <typename Form>
constexpr bool SLOW = std::is_same_v<Form, Slow>;
template <typename Form>
constexpr bool MENDED = std::is_same_v<Form, Mended>;
template <typename Form>
constexpr bool HEALTHY = std::is_same_v<Form, Healthy>;

__device__ int threadIndex() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ float sumOf(float4 v) { return v.x + v.y + v.z + v.w; }

// Work that keeps the fp32 units at their peak.
template <int STEPS>
__device__ float polish(float x) {
#pragma unroll 64
  for (int k = 0; k < STEPS; ++k) x = x * 0.999f + 1.0f;
  return x;
}

__device__ float warpSum(float sum) {
  for (int lanes = 16; lanes > 0; lanes /= 2) sum += __shfl_xor_sync(~0u, sum, lanes);
  return sum;
}

// Sums each row of 16 values, stored row by row or column by column. The healthy form shuffles the rows of a warp.
template <typename Form>
__global__ void row_sums(float* out, const float* in, int rowStride, int columnStride) {
  const int row = HEALTHY<Form> ? threadIndex() / 32 * 32 + threadIdx.x * 13 % 32 : threadIndex();
  float sum = 0;
  for (int k = 0; k < 16; ++k) sum += __ldcg(in + row * rowStride + k * columnStride);
  out[row] = sum;
}

// Each thread reads a row of a tile, which is plain, padded or swizzled. The healthy form then has more to do.
template <typename Form>
__global__ void tile_sums(float* out, const float* in) {
  __shared__ volatile float tile[32][32 + MENDED<Form>];
  const int i = blockIdx.x * 1024 + threadIdx.y * 32 + threadIdx.x;
  tile[threadIdx.y][HEALTHY<Form> ? threadIdx.x ^ threadIdx.y : threadIdx.x] = in[i];
  __syncthreads();
  float sum = 0;
  for (int k = 0; k < 32; ++k) sum += tile[threadIdx.x][HEALTHY<Form> ? k ^ threadIdx.x : k];
  if (HEALTHY<Form>) sum = polish<512>(sum);
  out[i] = sum;
}

// One item in eight is costly. They are spread over every warp, or gathered into a few. In the healthy form the
// threads part for a moment only.
template <typename Form>
__global__ void some_items(float* out, int group) {
  const int i = threadIndex();
  float x = i;
  if (i / group % 8 == 0) x = polish<HEALTHY<Form> ? 16 : 1024>(x);
  out[i] = HEALTHY<Form> ? polish<512>(x) : x;
}

// The literals are doubles or floats. The healthy form means to compute in doubles.
template <typename Form>
__global__ void damp(float* out) {
  using Literal = std::conditional_t<MENDED<Form>, float, double>;
  const int i = threadIndex();
  std::conditional_t<HEALTHY<Form>, double, float> x = i;
  for (int k = 0; k < (HEALTHY<Form> ? 256 : 64); ++k)
    x = x * Literal(0.999) + Literal(1.1);
  out[i] = x;
}

// Every thread adds to the total, or every warp to a total of its block. In the healthy form each thread has a word.
template <typename Form>
__global__ void total(float* out, const float* in, int count) {
  __shared__ int own[BLOCK];
  float sum = 0;
  if (HEALTHY<Form>) own[threadIdx.x] = 0;
#pragma unroll 4
  for (int i = threadIndex(); i < count; i += gridDim.x * blockDim.x) {
    if (SLOW<Form>) atomicAdd(out, in[i]);
    else if (MENDED<Form>) sum += in[i];
    else for (int k = 0; k < 16; ++k) atomicAdd(own + threadIdx.x, i >> k);
  }
  if (MENDED<Form> && (sum = warpSum(sum), threadIdx.x % 32 == 0)) atomicAdd(out + blockIdx.x * 32, sum);
  if (HEALTHY<Form>) out[threadIndex()] = own[threadIdx.x];
}

// An index that is known only at run time keeps the array out of registers. The healthy form has one, once.
template <typename Form>
__global__ void sliding_window(float* out, int rounds) {
  float window[32];
  for (int k = 0; k < 32; ++k) window[k] = threadIndex() + k;
  for (int round = 0; round < rounds; ++round) {
#pragma unroll(SLOW<Form> ? 1 : 32)
    for (int k = 0; k < 32; ++k) window[k] = window[k] * 0.5f + window[(k + 7) % 32];
  }
  volatile float last[2] = {window[0], window[1]};
  out[threadIndex()] = HEALTHY<Form> ? last[rounds % 2] : window[0];
}

// A sum of 512 terms that the whole block needs, made by one thread or by all. The healthy form has one term.
template <typename Form>
__global__ void block_factor(float4* out, const float4* in) {
  __shared__ float parts[BLOCK / 32];
  constexpr int WORKERS = MENDED<Form> ? BLOCK : 1, TERMS = HEALTHY<Form> ? 1 : 512;
  const float4 value = in[threadIndex()];
  if (threadIdx.x < WORKERS) {
    float sum = 0;
    for (int k = threadIdx.x; k < TERMS; k += WORKERS) sum += __sinf(blockIdx.x + k);
    if (MENDED<Form>) sum = warpSum(sum);
    if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = sum;
  }
  __syncthreads();
  float factor = 0;
  for (int part = 0; part * 32 < WORKERS; ++part) factor += parts[part];
  out[threadIndex()] = {value.x * factor, value.y * factor, value.z * factor, value.w * factor};
}

// These three kernels' faults are in their launches alone.
__device__ void polishAll(float* out, int count) {
  for (int i = threadIndex(); i < count; i += gridDim.x * blockDim.x) out[i] = polish<1024>(i);
}
template <typename Form>
__global__ void few_blocks(float* out, int count) { polishAll(out, count); }
template <typename Form>
__global__ void last_wave(float* out, int count) { polishAll(out, count); }
template <typename Form>
__global__ void thin_blocks(float* out, int count) { polishAll(out, count); }

// Shared memory that nothing uses leaves room for one block on each SM. The healthy form has work to overlap.
template <typename Form>
__global__ void crowded_out(float* out) {
  constexpr int CHAINS = HEALTHY<Form> ? 8 : 1;
  float x[CHAINS], sum = 0;
  for (int chain = 0; chain < CHAINS; ++chain) x[chain] = threadIndex() + chain;
#pragma unroll 32
  for (int k = 0; k < 4096; ++k)
    for (float& own : x) own = own * 0.999f + 1.0f;
  for (const float own : x) sum += own;
  out[threadIndex()] = sum;
}

// Splits indices into digits, by a base that is an argument or a constant. The healthy form divides once.
template <typename Form>
__global__ void digit_sums(float* out, unsigned base) {
  unsigned rest = threadIndex() * 2654435761u, sum = 0;
  for (int k = 0; k < (HEALTHY<Form> ? 1 : 24); ++k) {
    const unsigned radix = MENDED<Form> ? 3 + k : base + k;
    sum += rest % radix;
    rest = rest / radix + threadIdx.x;
  }
  out[threadIndex()] = HEALTHY<Form> ? polish<512>(sum) : sum;
}

// `out` might be `weights`, so the compiler stores every partial sum. The healthy form wants them all.
template <typename Form>
__global__ void weighted_sums(float* out, const float* weights, int count) {
  const int i = threadIndex();
  float sum = 0;
  for (int k = 0; k < count; ++k) {
    if (SLOW<Form>) out[i] += weights[k] * i;
    if (MENDED<Form>) sum += weights[k] * i;
    if (HEALTHY<Form>) out[k * gridDim.x * blockDim.x + i] = sum += k * 0.5f;
  }
  if (MENDED<Form>) out[i] = sum;
}

// A thread correlates a window with the signal at one position, or at eight. The healthy form uses each value once.
template <typename Form>
__global__ void correlate(float* __restrict__ out, const float* __restrict__ in, int taps) {
  constexpr int RESULTS = MENDED<Form> ? 8 : 1;
  float sums[RESULTS][RESULTS] = {};
  const int threads = gridDim.x * blockDim.x;
#pragma unroll(MENDED<Form> ? 2 : 16)
  for (int k = 0; k < taps; ++k) {
    float signal[RESULTS], window[RESULTS];
    for (int r = 0; r < RESULTS; ++r) {
      signal[r] = in[HEALTHY<Form> ? k * threads + threadIndex() : (k % 16 * RESULTS + r) * 32 + threadIdx.x % 32 + k / 16 * 32];
      window[r] = HEALTHY<Form> ? 0.5f : in[N / 2 + (threadIdx.x / 32 * RESULTS + r) * 512 + k];
    }
    for (int r = 0; r < RESULTS; ++r)
      for (int c = 0; c < RESULTS; ++c) sums[r][c] += signal[r] * window[c];
  }
  for (int r = 0; r < RESULTS * RESULTS; ++r) out[r * threads + threadIndex()] = sums[r / RESULTS][r % RESULTS];
}

// A thread takes one byte, or sixteen. The healthy form has plenty to do with its byte.
template <typename Form>
__global__ void invert(unsigned char* out, const unsigned char* in) {
  const int i = threadIndex();
  if (MENDED<Form>) {
    const uint4 v = reinterpret_cast<const uint4*>(in)[i];
    reinterpret_cast<uint4*>(out)[i] = {~v.x, ~v.y, ~v.z, ~v.w};
  } else {
    out[i] = HEALTHY<Form> ? static_cast<unsigned char>(polish<1024>(in[i])) : ~in[i];
  }
}

// Each round sums a value over the block, by a tree in shared memory or by shuffles. The healthy form has as many
// barriers, and real work between them.
template <typename Form>
__global__ void block_sums(float* out, int rounds) {
  __shared__ float parts[BLOCK];
  float x = threadIndex();
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
    if (MENDED<Form>) {
      float* own = parts + round % 2 * 32;
      if (x = warpSum(x), threadIdx.x % 32 == 0) own[threadIdx.x / 32] = x;
      __syncthreads();
      x = (sumOf(*reinterpret_cast<float4*>(own)) + sumOf(*reinterpret_cast<float4*>(own + 4))) * 0.001f + threadIdx.x;
      continue;
    }
    parts[threadIdx.x] = x;
    __syncthreads();
    for (int width = blockDim.x / 2; width > 0; width /= 2) {
      if (HEALTHY<Form>) x = polish<256>(x);
      else if (threadIdx.x < width) parts[threadIdx.x] += parts[threadIdx.x + width];
      __syncthreads();
    }
    x = HEALTHY<Form> ? x + parts[0] : parts[0] * 0.001f + threadIdx.x;
    __syncthreads();
  }
  out[threadIndex()] = x;
}

// A continued fraction, with exact division or fast. The healthy form divides once.
template <typename Form>
__global__ void fractions(float* out) {
  float x = threadIndex() + 1;
  for (int k = 0; k < (HEALTHY<Form> ? 1 : 64); ++k) {
    const float numerator = x * 0.25f + k;
    x = (MENDED<Form> ? __fdividef(numerator, x) : numerator / x) + 1.0f;
  }
  out[threadIndex()] = HEALTHY<Form> ? polish<512>(x) : x;
}

// Each warp follows eight lists, in turn or side by side. The healthy form computes at every step.
template <typename Form>
__global__ void walk_lists(float* out, const int* links, int steps) {
  constexpr int TOGETHER = MENDED<Form> ? 8 : 1;
  float sum = 0;
#pragma unroll 1
  for (int first = 0; first < 8; first += TOGETHER) {
    int at[TOGETHER];
    for (int list = 0; list < TOGETHER; ++list) at[list] = (threadIndex() / 32 * 8 + first + list) * 8;
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
      for (int& own : at) own += __ldcg(links + own) + 1;
      if (HEALTHY<Form>) sum = polish<256>(sum);
    }
    for (const int own : at) sum += own;
  }
  out[threadIndex()] = sum;
}

// A loop of one operation, rolled or unrolled. The healthy form is bound by the special-function unit, for good reason.
template <typename Form>
__global__ void rolled_loop(float* out, int steps) {
  float x = threadIndex();
#pragma unroll(SLOW<Form> ? 1 : 32)
  for (int k = 0; k < steps; ++k) x = HEALTHY<Form> ? __sinf(x) : x * 0.999f + 1.0f;
  out[threadIndex()] = x;
}

// Three moments of a block's values, in three passes or in one. The healthy form's values stay in the cache.
template <typename Form>
__global__ void moments(float* out, const float4* in, int perBlock) {
  const float4* own = in + blockIdx.x * perBlock;
  float result = 0;
#pragma unroll 1
  for (int pass = 0; pass < (MENDED<Form> ? 1 : 3); ++pass) {
#pragma unroll 4
    for (int i = threadIdx.x; i < perBlock; i += BLOCK) {
      const float x = sumOf(own[i]);
      result += MENDED<Form> ? x + x * x + x * x * x : pass == 0 ? x : pass == 1 ? x * x : x * x * x;
    }
  }
  if (result = warpSum(result), threadIdx.x == 0) out[blockIdx.x] = result;
}

__constant__ float WEIGHTS[1024];

// Each thread weighs by its own column of a table, which stays in constant memory or is copied to shared memory. In the
// healthy form the threads of a warp share a column, and have more to do.
template <typename Form>
__global__ void look_up(float* out, int rows) {
  __shared__ float copy[1024];
  if (MENDED<Form>) {
    for (int i = threadIdx.x / 32; i < 1024; i += BLOCK / 32) copy[i] = WEIGHTS[i];
    __syncthreads();
  }
  const int column = HEALTHY<Form> ? threadIdx.x / 32 : threadIdx.x % 32;
  float x = threadIndex();
#pragma unroll 8
  for (int k = 0; k < rows; ++k)
    x = polish<HEALTHY<Form> ? 32 : 1>(x + (MENDED<Form> ? copy : WEIGHTS)[k % 32 * 32 + column]);
  out[threadIndex()] = x;
}

// The slow form's value, the mended one's and the healthy one's.
template <typename Form>
constexpr int byForm(int slow, int mended, int healthy) { return SLOW<Form> ? slow : MENDED<Form> ? mended : healthy; }

template <typename Form>
std::map<std::string, std::function<void()>> kernelFaults() {
  constexpr auto of = byForm<Form>;
  return {
      {"uncoalesced-access", [=] { row_sums<Form><<<GRID / 16, BLOCK>>>(out, in, of(16, 1, 1), of(1, N / 16, N / 16)); }},
      {"bank-conflict", [] { tile_sums<Form><<<N / 1024 / 2, dim3(32, 32)>>>(out, in); }},
      {"divergent-constants", [] { look_up<Form><<<GRID / 64, BLOCK>>>(out, 256); }},
      {"divergence", [=] { some_items<Form><<<GRID, BLOCK>>>(out, of(1, BLOCK, 1)); }},
      {"accidental-fp64", [] { damp<Form><<<GRID, BLOCK>>>(out); }},
      {"atomic-contention", [=] { total<Form><<<1024, BLOCK>>>(out, in, of(N / 16, N / 16, N)); }},
      {"register-spill", [=] { sliding_window<Form><<<GRID / 16, BLOCK>>>(out, of(32, 32, 128)); }},
      {"barrier-imbalance", [] { block_factor<Form><<<GRID / 4, BLOCK>>>((float4*)out, (float4*)in); }},
      {"small-grid", [=] { few_blocks<Form><<<of(16, smCount * 8, smCount), of(BLOCK, BLOCK, 1024)>>>(out, smCount * 8192); }},
      {"sm-imbalance",
       [=] { last_wave<Form><<<of(smCount + 4, smCount * 8, smCount * 2), of(1024, 128, 1024)>>>(out, smCount * 32768); }},
      {"work-group-size", [=] { thin_blocks<Form><<<smCount * 64, of(8, BLOCK, 250)>>>(out, smCount * 64 * of(256, 256, 250)); }},
      {"low-occupancy",
       [=] {
         const int sharedBytes = of(160, 0, 160) << 10;
         cudaFuncSetAttribute(crowded_out<Form>, cudaFuncAttributeMaxDynamicSharedMemorySize, sharedBytes);
         crowded_out<Form><<<smCount * of(32, 32, 8), of(128, 128, BLOCK), sharedBytes>>>(out);
       }},
      {"integer-division", [] { digit_sums<Form><<<GRID, BLOCK>>>(out, 3); }},
      {"redundant-access", [=] { weighted_sums<Form><<<GRID / 32, BLOCK>>>(out, in, of(256, 256, 32)); }},
      {"low-reuse", [=] { correlate<Form><<<of(GRID, GRID / 64, GRID / 64), BLOCK>>>(out, in, of(256, 256, 64)); }},
      {"narrow-access",
       [=] { invert<Form><<<of(GRID * 4, GRID / 4, GRID), BLOCK>>>((unsigned char*)out, (unsigned char*)in); }},
      {"excess-barriers", [=] { block_sums<Form><<<smCount * 32, BLOCK>>>(out, of(64, 64, 4)); }},
      {"precise-division", [] { fractions<Form><<<GRID, BLOCK>>>(out); }},
      {"latency", [=] { walk_lists<Form><<<smCount * 8, BLOCK>>>(out, (int*)in, of(64, 64, 16)); }},
      {"compute", [=] { rolled_loop<Form><<<GRID / 8, BLOCK>>>(out, of(1024, 1024, 512)); }},
      {"memory-bandwidth",
       [=] {
         const int blocks = of(1024, 1024, 16384);
         moments<Form><<<blocks, BLOCK>>>(out, (float4*)in, N / 4 / blocks);
       }},
  };
}
