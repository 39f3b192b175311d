// When to record: all of the conditions that the user set must hold. Work belongs to the time of its launch.
#pragma once

#include <cstdint>
#include <string_view>

namespace hotwarp::window {

bool isRestricted();
bool isOpen(uint64_t timeNs);

// The window is open only while the collector is awake, as it is at first.
void setAwakeFrom(uint64_t timeNs);
void setAsleepFrom(uint64_t timeNs);
bool isAwake(uint64_t timeNs);

// Whether the user's conditions hold, will soon, or did a moment ago and may again.
bool needsCollector(uint64_t timeNs);
// It is called on the thread that has met a condition, which goes on once the collector is awake.
void setWaker(void (*wake)());

// cudaProfilerStart and cudaProfilerStop.
void setProfilerOn(bool on);

bool hasTriggerRange();
bool isTriggerRange(std::string_view name);
void enterTriggerRange();
void leaveTriggerRange();

}  // namespace hotwarp::window
