// COMPUTE_PROFILE=1, after `hotwarp env --legacy`.
#pragma once

#include <map>
#include <string>

#include "core/spool/fact.h"

namespace hotwarp {

struct LegacyRequest {
  // Null unless the process was asked for a log.
  static const LegacyRequest* current();

  // Has hotwarp turn the finished spool into logs, and waits for it.
  void writeLogs(const std::string& spoolPath) const;

  // What the config file asks of the collector, in place of the variables of these names.
  std::map<std::string, std::string> settings;
  Fact fact{"legacy"};
};

}  // namespace hotwarp
