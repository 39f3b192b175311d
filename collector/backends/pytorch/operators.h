// Ties GPU calls to the PyTorch operator and the nn.Module that make them.
#pragma once

#include <atomic>
#include <cstdint>

namespace hotwarp::pytorch {

// Starts to observe PyTorch if it has been loaded since the last call.
void observeIfLoaded();

inline std::atomic<bool> isObserving{false};

// Call it on the calling thread, before the call returns, and only while observing. Calls that do the same have the
// same `signature`. Those that are not recorded still show how the program repeats.
void attributeCall(uint32_t correlation, uint64_t signature, bool isRecorded);

// While asleep it follows only record_function's scopes, so that a window knows those that began before it.
void setAwake(bool isAwake);

// For good, so that another profiler does not measure us.
void stopObserving();

}  // namespace hotwarp::pytorch
