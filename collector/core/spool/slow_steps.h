// Notices a step that takes much longer than usual, without knowing what a step is.
//
// Whatever makes a step slow, the kernels that come in every step come late. So for each name it learns the longest gap
// between two starts that is usual: it takes the longest in each block of a few launches, and the median of the last
// blocks. A gap is a slow step if all of these hold:
//   - It is several times the name's usual gap, and far outside the spread of its blocks. The second rule spares a
//     server whose requests come at random.
//   - It is several times the usual gap of the rarer names too. Theirs is about a step, so a hiccup within a long step
//     does not count.
//   - Far fewer kernels ran in it than while the name came steadily before it. Otherwise the name belongs to one phase
//     of the program, and that phase has merely come round again.
#pragma once

#include <array>
#include <optional>
#include <unordered_map>

#include "core/spool/records.generated.h"

namespace hotwarp {

struct SlowStep {
  record::TextId name;
  // The kernel started at `startNs`, and next `gapNs` later.
  uint64_t startNs, gapNs, usualNs;
};

class SlowSteps {
 public:
  // Kernels may come somewhat out of order. A time of 0 is unknown.
  void see(record::TextId name, uint64_t startNs);

  // Several names tell of one slow step, and later records may take it back, so it is best left here for a while.
  const std::optional<SlowStep>& found() const { return found_; }
  // Forgets it, with any gap that has begun by now.
  void dismiss();

 private:
  struct Rhythm {
    uint64_t lastNs = 0, lastLaunch = 0, steadySinceLaunch = 0;
    uint64_t blockStartNs = 0, blockGaps = 0, blockLongestNs = 0;
    std::array<uint64_t, 32> longestNs{};
    size_t blocks = 0;
    // 0 until there are enough blocks.
    uint64_t usualNs = 0, limitNs = 0;

    void learn(uint64_t gapNs, uint64_t timeNs);
  };

  void judge(const SlowStep& gap, const Rhythm& rhythm);
  uint64_t usualOfRarerNamesNs() const;

  std::unordered_map<record::TextId, Rhythm> byName_;
  uint64_t launches_ = 0, latestNs_ = 0, dismissedNs_ = 0;
  std::optional<SlowStep> found_;
};

}  // namespace hotwarp
