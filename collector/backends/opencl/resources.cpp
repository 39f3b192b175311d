#include <cstring>

#include "backends/opencl/handlers.h"
#include "core/control/settings.h"

namespace hotwarp::opencl {
namespace {

constexpr uint16_t kDeviceMemory = 3;

// The first of a list of devices, or 0.
Word firstDevice(const std::string& devices) {
  Word device = 0;
  if (devices.size() >= sizeof device) std::memcpy(&device, devices.data(), sizeof device);
  return device;
}

}  // namespace

// Building, compiling and linking all have the devices as their third argument, and the options as their fourth.
void buildProgram(Call& call) {
  call.forward();
  call.record();
  const Runtime& runtime = call.runtime;
  const Word program = call.function.result == Function::kLastArgument ? call.result : call.arguments[0];
  if (!program) return;
  const Word* chosen = call.number(1) > 0 ? pointer<Word>(call.arguments[2]) : nullptr;
  const Word device =
      chosen ? *chosen : firstDevice(runtime.bytes(slot::clGetProgramInfo, program, CL_PROGRAM_DEVICES));
  const char* options = pointer<char>(call.arguments[3]);
  Fact fact("program");
  fact.with("durationNs", call.endNs - call.startNs).with("error", call.error).with("options", options ? options : "");
  const std::string source = runtime.text(slot::clGetProgramInfo, program, CL_PROGRAM_SOURCE);
  fact.with("source", source);
  if (device) fact.with("log", runtime.text(slot::clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_LOG));
  const std::string kernels = call.error ? "" : runtime.text(slot::clGetProgramInfo, program, CL_PROGRAM_KERNEL_NAMES);
  if (call.error == 0) fact.with("kernels", kernels);
  call.session.spool().writeRecurring(fact, source + kernels + (options ? options : ""));
}

void createKernel(Call& call) {
  if (call.forward()) call.session.part<Objects>().forgetKernel(call.result);
  call.record();
}

void createKernels(Call& call) {
  uint32_t count = 0;
  if (!call.arguments[3]) call.arguments[3] = reinterpret_cast<Word>(&count);
  if (call.forward() && call.arguments[2]) {
    for (uint32_t index = 0; index < *pointer<uint32_t>(call.arguments[3]); ++index)
      call.session.part<Objects>().forgetKernel(pointer<Word>(call.arguments[2])[index]);
  }
  call.record();
}

// Memory belongs to a context, and is counted against its first device.
void createMemory(Call& call) {
  if (call.forward() && isOn(feature::kMemory)) {
    Objects& objects = call.session.part<Objects>();
    const Word device = firstDevice(call.runtime.bytes(slot::clGetContextInfo, call.arguments[0], CL_CONTEXT_DEVICES));
    const size_t bytes = call.runtime.info<size_t>(slot::clGetMemObjectInfo, 0, call.result, CL_MEM_SIZE);
    const record::Allocation allocation{
        call.endNs,    call.result,      bytes, device ? objects.deviceId(call.runtime, device) : record::kNone,
        record::kNone, call.correlation, 0,     kDeviceMemory};
    objects.addAllocation(call.result, allocation);
    call.session.spool().write(allocation);
  }
  call.record();
}

void retainMemory(Call& call) {
  if (call.forward()) call.session.part<Objects>().retainAllocation(call.arguments[0]);
}

// The allocation is forgotten before the runtime may give the address to another thread.
void releaseMemory(Call& call) {
  auto released = call.session.part<Objects>().releaseAllocation(call.arguments[0]);
  if (!call.forward() || released) call.record();
  if (!released) return;
  released->timeNs = call.startNs;
  released->correlation = call.correlation;
  released->isRelease = 1;
  call.session.spool().write(*released);
}

}  // namespace hotwarp::opencl
