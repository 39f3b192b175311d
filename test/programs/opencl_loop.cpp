// A server for the tests of standby. It takes steps until its standard input closes, and then checks its results. A
// step is the range "step N" within "serving", with the kernels `forward` and `update`. It prints "ready" after the
// first. An order is a line of standard input, or an argument such as 200:slow, which holds for that step.
//   slow   the host sleeps for SLOW_MS (1000) within the step
//   hang   the kernel `stuck` is queued and waited for, but cannot start before the next line of input
//   stall  the host launches nothing before the next line of input
//   crash  abort()
//   quit   as if the input had closed
// It answers each, and any other word, with that word and the step's number.
#include <nvtx3/nvToolsExt.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "../../examples/opencl_setup.h"

constexpr const char* kSource = R"(
kernel void forward(global int* values) { values[get_global_id(0)] += 3; }
kernel void update(global int* values) { values[get_global_id(0)] -= 2; }
kernel void stuck(global int* values) { values[get_global_id(0)] += 0; })";
constexpr size_t kItems = 256, kGroup = 64;

int numberFrom(const char* variable, int otherwise) { return getenv(variable) ? atoi(getenv(variable)) : otherwise; }

std::string readOrder() {
  std::string line;
  for (char letter; read(STDIN_FILENO, &letter, 1) == 1; line += letter)
    if (letter == '\n') return line;
  return "quit";
}

std::string awaitOrder(int milliseconds) {
  pollfd input{STDIN_FILENO, POLLIN, 0};
  return poll(&input, 1, milliseconds) > 0 ? readOrder() : "";
}

int main(int count, char** words) {
  std::map<int, std::string> planned;
  for (int index = 1; index < count; ++index) planned[atoi(words[index])] = strchr(words[index], ':') + 1;

  cl_device_id device = chooseDevice();
  cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, nullptr);
  const char* source = kSource;
  cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
  check(clBuildProgram(program, 1, &device, "", nullptr, nullptr), "Building");
  std::vector<int> values(kItems);
  cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, kItems * sizeof(int), values.data(), nullptr);
  std::map<std::string, cl_kernel> kernels;
  for (const char* name : {"forward", "update", "stuck"}) {
    kernels[name] = clCreateKernel(program, name, nullptr);
    clSetKernelArg(kernels[name], 0, sizeof buffer, &buffer);
  }
  const auto launch = [&](const char* name, cl_event gate = nullptr) {
    check(clEnqueueNDRangeKernel(queue, kernels[name], 1, nullptr, &kItems, &kGroup, gate ? 1 : 0,
                                 gate ? &gate : nullptr, nullptr),
          "Launching");
  };
  const auto hang = [&] {
    cl_event gate = clCreateUserEvent(context, nullptr);
    launch("stuck", gate);
    std::thread opener([gate] { readOrder(), clSetUserEventStatus(gate, CL_COMPLETE); });
    clFinish(queue);
    opener.join();
  };

  nvtxRangePushA("serving");
  int step = 0;
  for (;; ++step) {
    const std::string order = planned.count(step) ? planned[step]
                              : step > 0          ? awaitOrder(numberFrom("PAUSE_MS", 5))
                                                  : "";
    if (order == "quit") break;
    if (!order.empty()) dprintf(STDOUT_FILENO, "%s %d\n", order.c_str(), step);
    nvtxRangePushA(("step " + std::to_string(step)).c_str());
    launch("forward");
    if (order == "slow") usleep(1000 * numberFrom("SLOW_MS", 1000));
    if (order == "hang") hang();
    if (order == "stall") clFinish(queue), readOrder();
    if (order == "crash") abort();
    launch("update");
    clFinish(queue);
    nvtxRangePop();
    if (step == 0) dprintf(STDOUT_FILENO, "ready %d\n", getpid());
  }
  nvtxRangePop();
  check(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, kItems * sizeof(int), values.data(), 0, nullptr, nullptr),
        "Reading");
  const bool isRight = std::all_of(values.begin(), values.end(), [&](int value) { return value == step; });
  dprintf(STDOUT_FILENO, "%s after %d steps\n", isRight ? "right" : "wrong", step);
  return !isRight;
}
