// Observing costs each operator about 0.3 µs, and most are views that launch nothing. A training step repeats exactly,
// so it need not be observed each time.
//
// Once the GPU calls and their operators have repeated for several periods, observing is switched off. Each call is
// then compared with the one that the period predicts, by its function, kernel, grid and block, and takes that one's
// operator. Any difference switches observing on again, and makes the next trial longer. Shapes can change under an
// equal grid, so two laps in every sixteen are observed anyway. The first of them only learns the forward pass's
// modules again.
#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

namespace hotwarp::pytorch {

struct AttributedCall {
  uint64_t signature;
  // 0 for a call outside all operators.
  uint32_t operatorId;
  // Whether it is the first call of its operator's run.
  bool isFirst;
};

class Repetition {
 public:
  bool needsObserving() const { return predictionsLeft_ <= lapLength(); }

  // Gives nothing if the call must be observed, and then be passed to `learn`.
  std::optional<AttributedCall> predict(uint64_t signature);
  void learn(const AttributedCall& call);

 private:
  // A whole number of periods.
  size_t lapLength() const;
  const AttributedCall& periodAgo() const;
  void append(const AttributedCall& call);

  // A ring of the latest calls.
  std::vector<AttributedCall> history_;
  uint64_t calls_ = 0;
  // When each distinct call was last seen. A call that is made once in a step gives the period.
  std::unordered_map<uint64_t, uint64_t> lastSeen_;
  size_t period_ = 0, repeatedCalls_ = 0, predictionsLeft_ = 0;
  int failures_ = 0;
};

}  // namespace hotwarp::pytorch
