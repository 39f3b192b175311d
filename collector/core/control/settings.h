// Reads the settings that collector/schema/settings.js declares.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/control/settings.generated.h"

namespace hotwarp {

// False if HOTWARP_OFF lists it.
bool isOn(std::string_view feature);

// A variable, or what a legacy config file says in its place.
std::string setting(const char* name);

uint64_t numberSetting(const char* name);

// Whether HOTWARP_DEVICES, if set, lists this GPU.
bool isChosenDevice(uint32_t ordinal);

}  // namespace hotwarp
