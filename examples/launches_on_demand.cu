// Runs launches.cu once, and again for each line of standard input, so that one process can be timed at several times.
// A "t" in the input makes a second thread call CUDA.
#include <thread>

#define main launchAll
#include "launches.cu"
#undef main

int main(int argc, char** argv) {
  setvbuf(stdout, nullptr, _IOLBF, 0);
  for (int letter = '\n'; letter != EOF; letter = getchar()) {
    if (letter == 't') std::thread(cudaDeviceSynchronize).join();
    if (letter == '\n' && launchAll(argc, argv) != 0) return 1;
  }
}
