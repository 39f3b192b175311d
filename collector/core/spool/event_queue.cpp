#include "core/spool/event_queue.h"

#include <utility>

#include "core/spool/record_bytes.h"
#include "core/system.h"

namespace hotwarp {
namespace {

constexpr uint64_t kSegmentNs = 500 * kMillisecond;
// Each segment numbers its own texts from here, clear of those in the definitions.
constexpr record::TextId kFirstSegmentText = 1 << 30;
// The stacks of segments are numbered in a range of their own too, but on through all of them.
constexpr uint32_t kFirstSegmentStack = 1 << 30;

}  // namespace

void EventQueue::open() {
  isOpen_ = hasBeenOpen_ = true;
  segment_.awakeSinceNs = nowNs();
  startSegment();
}

void EventQueue::startSegment() {
  segment_.startNs = nowNs();
  ++segment_.number;
  texts_.clear();
  stacks_.clear();
  nextText_ = kFirstSegmentText;
  add(record::Segment::kType, bytesOf(segment_));
  const size_t carriedFrom = pending_.size();
  for (const OpenRanges::Range* range : ranges_.outermostFirst()) addEdge(range->edge, range->name, range->domain);
  segment_.carriedBytes = pending_.size() - carriedFrom;
  pending_.replace(carriedFrom - sizeof segment_, sizeof segment_, bytesOf(segment_));
  // A reader may skip all that is carried.
  texts_.clear();
  bytesInSegment_ = 0;
}

void EventQueue::add(uint32_t type, std::string_view body, std::string_view tail) {
  if (isOpen_) bytesInSegment_ += appendRecordTo(pending_, type, body, tail);
}

void EventQueue::addRange(const record::RangeEdge& edge, std::string_view name, std::string_view domain) {
  ranges_.follow(edge, name, domain);
  if (isOpen_) addEdge(edge, name, domain);
}

void EventQueue::addEdge(record::RangeEdge edge, std::string_view name, std::string_view domain) {
  edge.name = textInSegment(name);
  edge.domain = textInSegment(domain);
  add(record::RangeEdge::kType, bytesOf(edge));
}

record::TextId EventQueue::textInSegment(std::string_view text) {
  if (text.empty() || !isOpen_) return 0;
  lookupKey_.assign(text);
  const auto [entry, isNew] = texts_.try_emplace(lookupKey_, nextText_);
  if (isNew) add(record::Text::kType, bytesOf(record::Text{nextText_++}), text);
  return entry->second;
}

uint32_t EventQueue::stackInSegment(std::string_view frames) {
  if (!isOpen_) return 0;
  lookupKey_.assign(frames);
  const auto [entry, isNew] = stacks_.try_emplace(lookupKey_);
  if (!isNew) return entry->second;
  entry->second = kFirstSegmentStack + stackCount_++ % kFirstSegmentStack;
  add(record::Stack::kType, bytesOf(record::Stack{entry->second, 0}), frames);
  return entry->second;
}

bool EventQueue::take(std::string& batch) {
  if (isOpen_ && (bytesInSegment_ >= segmentBytes_ || nowNs() >= segment_.startNs + kSegmentNs)) startSegment();
  batch.swap(pending_);
  return std::exchange(hasBeenOpen_, isOpen_);
}

}  // namespace hotwarp
