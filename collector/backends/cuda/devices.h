#pragma once

#include <set>

#include "backends/cuda/cupti_library.h"

namespace hotwarp::cuda {

// The device's UUID in hexadecimal, or "".
std::string uuidOf(const Driver& driver, CUdevice device);

// Writes the properties of every GPU that the process can see, used or not.
void describeDevice(const Driver& driver, CUdevice device, Fact& fact);
// The primary contexts that the program has made so far. It makes none.
std::set<CUcontext> activePrimaryContexts(const Driver& driver);

void describeDevices(const Driver& driver, Spool& spool);

}  // namespace hotwarp::cuda
