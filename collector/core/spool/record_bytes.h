// Records as they lie in a file.
#pragma once

#include <cstring>
#include <string>
#include <string_view>

#include "core/spool/records.generated.h"

namespace hotwarp {

template <typename Record>
std::string_view bytesOf(const Record& body) {
  return {reinterpret_cast<const char*>(&body), sizeof body};
}

// Returns how many bytes it added, which is 0 for a record that is too large.
inline size_t appendRecordTo(std::string& records, uint32_t type, std::string_view body, std::string_view tail = {}) {
  const size_t size = sizeof(record::Header) + body.size() + tail.size();
  if (size > UINT32_MAX) return 0;
  const size_t padding = -size & 7;
  // Reserving first means that running out of memory cannot leave half a record.
  const size_t needed = records.size() + size + padding;
  if (needed > records.capacity()) records.reserve(needed);
  const record::Header header{static_cast<uint32_t>(size), type};
  records.append(bytesOf(header)).append(body).append(tail).append(padding, '\0');
  return size + padding;
}

template <typename Struct>
Struct structAt(std::string_view records, size_t offset) {
  Struct value;
  std::memcpy(&value, records.data() + offset, sizeof value);
  return value;
}

// Calls `use` with the type of each record, and the offset of its body. They must all be whole.
template <typename Use>
void forEachRecord(std::string_view records, Use use) {
  for (size_t offset = 0; offset < records.size();) {
    const auto header = structAt<record::Header>(records, offset);
    use(header.type, offset + sizeof header);
    offset += (size_t{header.size} + 7) & ~size_t{7};
  }
}

}  // namespace hotwarp
