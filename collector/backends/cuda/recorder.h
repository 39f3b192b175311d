#pragma once

#include "backends/cuda/activity.h"

namespace hotwarp::cuda {

// Starts recording CUDA, unless that has been tried already. Null if it is switched off or has failed.
Activity* startRecording();

}  // namespace hotwarp::cuda
