#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace hotwarp {

// Builds the JSON object of a Fact record.
class Fact {
 public:
  explicit Fact(std::string_view kind) { with("kind", kind); }

  Fact& with(std::string_view key, std::string_view text) {
    beginField(key);
    quote(text);
    return *this;
  }

  Fact& with(std::string_view key, int64_t number) {
    beginField(key);
    fields_ += std::to_string(number);
    return *this;
  }

  std::string json() const { return "{" + fields_ + "}"; }

 private:
  void beginField(std::string_view key) {
    if (!fields_.empty()) fields_ += ',';
    quote(key);
    fields_ += ':';
  }

  void quote(std::string_view text) {
    fields_ += '"';
    for (const unsigned char letter : text) {
      if (letter < 0x20 || letter == '"' || letter == '\\') {
        fields_ += "\\u00";
        fields_ += "0123456789abcdef"[letter >> 4];
        fields_ += "0123456789abcdef"[letter & 15];
      } else {
        fields_ += static_cast<char>(letter);
      }
    }
    fields_ += '"';
  }

  std::string fields_;
};

// Something that the collector could not do. The reader words the advice from `what`.
inline Fact problem(std::string_view what) { return Fact("problem").with("what", what); }

}  // namespace hotwarp
