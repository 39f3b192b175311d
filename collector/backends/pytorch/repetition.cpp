#include "backends/pytorch/repetition.h"

#include <algorithm>

#include "core/system.h"

namespace hotwarp::pytorch {
namespace {

constexpr size_t kLongestPeriod = 1 << 16, kShortestLap = 512;
constexpr size_t kTrialLaps = 4, kPredictedLaps = 15;
constexpr int kMostFailures = 30;

uint64_t keyOf(const AttributedCall& call) { return mixHash(call.signature, 2 * call.operatorId + call.isFirst); }

}  // namespace

size_t Repetition::lapLength() const { return period_ ? (kShortestLap + period_ - 1) / period_ * period_ : 0; }

const AttributedCall& Repetition::periodAgo() const { return history_[(calls_ - period_) % kLongestPeriod]; }

void Repetition::append(const AttributedCall& call) {
  if (history_.size() < kLongestPeriod) history_.emplace_back();
  history_[calls_++ % kLongestPeriod] = call;
}

std::optional<AttributedCall> Repetition::predict(uint64_t signature) {
  if (predictionsLeft_ == 0) return std::nullopt;
  const AttributedCall predicted = periodAgo();
  if (predicted.signature != signature) {
    predictionsLeft_ = period_ = 0;
    failures_ = std::min(failures_ + 1, kMostFailures);
    return std::nullopt;
  }
  --predictionsLeft_;
  append(predicted);
  return predicted;
}

void Repetition::learn(const AttributedCall& call) {
  if (lastSeen_.size() > kLongestPeriod) lastSeen_.clear();
  const uint64_t key = keyOf(call);
  const auto [seen, isNew] = lastSeen_.try_emplace(key, calls_);
  if (period_ && keyOf(periodAgo()) == key) {
    ++repeatedCalls_;
  } else {
    period_ = isNew || calls_ - seen->second > kLongestPeriod ? 0 : calls_ - seen->second;
    repeatedCalls_ = 0;
  }
  seen->second = calls_;
  append(call);
  if (!period_ || repeatedCalls_ < kTrialLaps * lapLength() << failures_) return;
  predictionsLeft_ = kPredictedLaps * lapLength();
  repeatedCalls_ -= lapLength();
}

}  // namespace hotwarp::pytorch
