// Whether the process is on standby, and where. They are read once, since a program may clear its environment.
#pragma once

#include <cstdint>
#include <string>

namespace hotwarp::standby {

struct Settings {
  bool isOn;
  // Not 0 for a flight recorder, which never sleeps.
  uint64_t keepLastNs;
  uint64_t ringBytes, slowStepSaves;
  // Absolute, since the program may change its working folder.
  std::string socketFolder, ringsFolder, slowStepPrefix;
};

const Settings& settings();

inline bool isOn() { return settings().isOn; }
inline bool sleeps() { return isOn() && settings().keepLastNs == 0; }

// Makes the folder of the sockets if need be. False, with errno set, unless it is this user's alone.
bool makePrivateFolder();

}  // namespace hotwarp::standby
