// OpenACC regions. CUPTI traces them for NVIDIA's runtime, and they are recorded as ranges.
#pragma once

#include "backends/cuda/cupti_library.h"

namespace hotwarp::openacc {

void writeRegion(Spool& spool, const CUpti_ActivityOpenAcc& region);

}  // namespace hotwarp::openacc
