// One block that launches the real work from the GPU. Build with -rdc=true.
#include <cstdio>

__global__ void child(float* values) {
  float x = threadIdx.x;
  for (int k = 0; k < 4096; ++k) x = x * 0.999f + 1.0f;
  values[blockIdx.x * blockDim.x + threadIdx.x] = x;
}

__global__ void parent(float* values, int blocks) { child<<<blocks, 256>>>(values); }

int main() {
  constexpr int BLOCKS = 1 << 16;
  float* values;
  cudaMalloc(&values, BLOCKS * 256 * sizeof(float));
  parent<<<1, 1>>>(values, BLOCKS);
  puts(cudaGetErrorString(cudaDeviceSynchronize()));
}
