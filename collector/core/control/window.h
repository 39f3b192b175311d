// When to record: all of the conditions that the user set must hold. Work belongs to the time of its launch.
#pragma once

#include <cstdint>
#include <string_view>

namespace hotwarp::window {

bool isRestricted();
bool isOpen(uint64_t timeNs);

// cudaProfilerStart and cudaProfilerStop.
void setProfilerOn(bool on);

bool isTriggerRange(std::string_view name);
void enterTriggerRange();
void leaveTriggerRange();

}  // namespace hotwarp::window
