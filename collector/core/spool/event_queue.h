#pragma once

#include "core/spool/open_ranges.h"

namespace hotwarp {

// The events on their way to a ring, with a Segment record wherever a new file is to start. It has no lock of its own.
// The spool's covers it, so a range is either carried into a segment or begins within it, and never both.
class EventQueue {
 public:
  explicit EventQueue(size_t segmentBytes) : segmentBytes_(segmentBytes) {}

  // Whether records of this type are events. Later records refer to the others, which a ring therefore keeps.
  static constexpr bool isEvent(uint32_t type) {
    using namespace record;
    return type != Text::kType && type != record::Fact::kType && type != Stack::kType && type != Module::kType &&
           type != Operator::kType && type != TracedNode::kType;
  }

  // Events are dropped while it is closed, as it is at first. Opening starts a segment.
  void open();
  void close() { isOpen_ = false; }
  bool isOpen() const { return isOpen_; }
  void startSegment();
  uint32_t segment() const { return segment_.number; }

  void add(uint32_t type, std::string_view body, std::string_view tail = {});
  void addRange(const record::RangeEdge& edge, std::string_view name, std::string_view domain);

  // These define a text or a stack in the present segment, for the event that is added next.
  record::TextId textInSegment(std::string_view text);
  uint32_t stackInSegment(std::string_view frames);

  size_t size() const { return pending_.size(); }
  // Swaps what is pending for the empty `batch`. Returns whether it has been open since the last time.
  bool take(std::string& batch);

 private:
  void addEdge(record::RangeEdge edge, std::string_view name, std::string_view domain);

  const size_t segmentBytes_;
  bool isOpen_ = false, hasBeenOpen_ = false;
  record::Segment segment_{};
  size_t bytesInSegment_ = 0;
  std::string pending_;
  OpenRanges ranges_;
  std::unordered_map<std::string, record::TextId> texts_;
  std::unordered_map<std::string, uint32_t> stacks_;
  record::TextId nextText_ = 0;
  uint32_t stackCount_ = 0;
  std::string lookupKey_;
};

}  // namespace hotwarp
