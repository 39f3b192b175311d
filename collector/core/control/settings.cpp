#include "core/control/settings.h"

#include <algorithm>
#include <cstdlib>

#include "core/control/legacy.h"
#include "core/system.h"

namespace hotwarp {
namespace {

const std::vector<std::string>& listSetting(const char* name) { return *new auto(split(environment(name), ',')); }

bool contains(const std::vector<std::string>& list, std::string_view item) {
  return std::find(list.begin(), list.end(), item) != list.end();
}

}  // namespace

bool isOn(std::string_view feature) {
  static const auto& off = listSetting(env::kOff);
  return !contains(off, feature);
}

std::string setting(const char* name) {
  const LegacyRequest* legacy = LegacyRequest::current();
  return legacy && legacy->settings.count(name) ? legacy->settings.at(name) : environment(name);
}

uint64_t numberSetting(const char* name) { return std::strtoull(setting(name).c_str(), nullptr, 10); }

bool isChosenDevice(uint32_t ordinal) {
  static const auto& chosen = listSetting(env::kDevices);
  return chosen.empty() || contains(chosen, std::to_string(ordinal));
}

}  // namespace hotwarp
