#include "sim/compiler/memory/memory_plan.h"

#include <algorithm>
#include <boost/container/static_vector.hpp>
#include <functional>
#include <queue>

#include "sim/compiler/forecast/forecast.h"
#include "sim/compiler/memory/live_ranges.h"

namespace tpusim {
namespace {

/// The most groups that are repeated to bring back one tensor.
constexpr size_t kLongestChain = 12;
/// An input this many times smaller than the result, such as a batch's moments, is kept in HBM and
/// not recomputed.
constexpr int64_t kSmallInput = 64;
/// Choosing tensors to drop takes a pass over the graph, so each pass drops one more tensor for
/// every kGroupsPerChoice groups.
constexpr size_t kGroupsPerChoice = 1024;

class Rematerializer {
 public:
  Rematerializer(const Graph& graph, const Placements& placements, const ChipSpec& chip,
                 const std::vector<FusedGroup>& groups)
      : graph_(graph),
        placements_(placements),
        guide_(chip, 1),
        liveness_(graph, placements, groups),
        order_(liveness_.own_order()),
        recipes_(graph.tensors.size()) {
    for (const FusedGroup& group : groups) {
      for (const TensorId id : group.writes) {
        if (graph.operators[group.ops.back()].phase == Phase::Forward &&
            !placements[id].is_result) {
          recipes_[id] = recipe(group, id);
        }
      }
    }
  }

  /// Inserts the groups that are repeated into `groups`, which must be those of the constructor.
  void run(Bytes capacity, std::vector<FusedGroup>& groups) {
    // Dropping a tensor may move the peak without lowering it, so the search continues for this
    // many rounds without a gain.
    constexpr int kPatience = 32;
    Bytes lowest = kUnlimitedBytes * 4;
    GroupOrder best;
    for (int fruitless = 0; fruitless < kPatience; ++fruitless) {
      const std::vector<LiveRange> ranges = liveness_.ranges(order_);
      const std::vector<Bytes> held = bytes_held(ranges, order_.size());
      const auto peak = std::ranges::max_element(held);
      if (*peak < lowest) {
        lowest = *peak;
        best = order_;
        fruitless = 0;
      }
      if (*peak <= capacity ||
          !relieve(ranges, static_cast<size_t>(peak - held.begin()), *peak - capacity)) {
        break;
      }
    }
    std::vector<FusedGroup> given = std::exchange(groups, {});
    groups.reserve(best.size());
    for (const size_t at : best) {
      groups.push_back(std::move(at < given.size() ? given[at] : repeats_[at - given.size()]));
    }
  }

 private:
  struct Recipe {
    FusedGroup group;
    double cost = 0;
  };

  struct Chain {
    size_t at = 0;
    /// The tensors to recompute, each after the tensors that it depends on.
    boost::container::static_vector<TensorId, kLongestChain> tensors;
    size_t started = 0;
    double cost = 0;
  };

  /// A tensor that could be dropped, and the bytes that this frees for each cycle that it costs.
  struct Drop {
    double worth = 0;
    const LiveRange* range = nullptr;

    bool operator<(const Drop& other) const {
      return std::tie(worth, other.range) < std::tie(other.worth, range);
    }
  };

  /// Drops tensors that are live during the group `peak`, and stops once they add up to `excess`
  /// bytes. Returns false if no tensor can be dropped.
  bool relieve(const std::vector<LiveRange>& ranges, size_t peak, Bytes excess) {
    find_next_uses(ranges, peak);
    std::vector<Chain> chains =
        choose(ranked_drops(ranges, peak), excess, 1 + order_.size() / kGroupsPerChoice);
    std::ranges::stable_sort(chains, std::greater(), &Chain::at);
    for (const Chain& chain : chains) {
      GroupOrder added;
      for (const TensorId id : chain.tensors) {
        // No layer is computed more than twice.
        added.push_back(liveness_.add(
            repeats_.emplace_back(std::exchange(recipes_[id], std::nullopt).value().group)));
      }
      order_.insert(order_.begin() + static_cast<std::ptrdiff_t>(chain.at), added.begin(),
                    added.end());
    }
    return !chains.empty();
  }

  /// The tensors that could be dropped across the peak, with the most worthwhile on top.
  [[nodiscard]] std::priority_queue<Drop> ranked_drops(const std::vector<LiveRange>& ranges,
                                                       size_t peak) const {
    std::vector<Drop> drops;
    for (const LiveRange& range : ranges) {
      const auto id = static_cast<size_t>(range.tensor);
      if (range.covers(peak) && range.begin < peak && next_use_[id] > peak && recipes_[id]) {
        Chain chain{.at = next_use_[id]};
        if (extend(chain, range.tensor)) {
          drops.push_back({range.bytes.real() / chain.cost, &range});
        }
      }
    }
    return std::priority_queue<Drop>({}, std::move(drops));
  }

  /// Picks the best-ranked chains that share no tensor, so that no pick changes the benefit of
  /// another.
  [[nodiscard]] std::vector<Chain> choose(std::priority_queue<Drop> ranked, Bytes excess,
                                          size_t most) const {
    std::vector<Chain> chosen;
    std::vector<bool> touched(graph_.tensors.size());
    for (; !ranked.empty(); ranked.pop()) {
      Chain chain{.at = next_use_[ranked.top().range->tensor]};
      extend(chain, ranked.top().range->tensor);
      std::vector<TensorId> tensors(chain.tensors.begin(), chain.tensors.end());
      for (const TensorId id : chain.tensors) {
        for (const TensorRead& read : recipes_[id]->group.reads) {
          if (!placements_[read.tensor].is_given) {
            tensors.push_back(read.tensor);
          }
        }
      }
      if (std::ranges::any_of(tensors, [&](TensorId id) { return touched[id]; })) {
        continue;
      }
      for (const TensorId id : tensors) {
        touched[id] = true;
      }
      excess -= placements_[chain.tensors.back()].bytes;
      chosen.push_back(std::move(chain));
      if (chosen.size() == most || excess <= Bytes(0)) {
        break;
      }
    }
    return chosen;
  }

  /// The operators of `group` that produce the tensor `id`, and the cost of running them again.
  [[nodiscard]] Recipe recipe(const FusedGroup& group, TensorId id) const {
    FusedGroup part{
        .ops = ancestors(graph_, placements_, group.ops, {id}), .writes = {id}, .repeated = true};
    part.reads = outside_reads(graph_, placements_, part.ops);
    Bytes traffic = placements_[id].bytes;
    for (const TensorRead& read : part.reads) {
      traffic += read.bytes;
    }
    if (group.matrix && std::ranges::count(part.ops, *group.matrix) > 0) {
      part.matrix = group.matrix;
    }
    int64_t macs = 0;
    for (const size_t index : part.ops) {
      macs += useful_macs(graph_, graph_.operators[index]);
    }
    return {std::move(part), std::max(1.0, guide_.untiled(macs, traffic))};
  }

  void find_next_uses(const std::vector<LiveRange>& ranges, size_t peak) {
    held_.assign(graph_.tensors.size(), false);
    made_again_.assign(graph_.tensors.size(), order_.size());
    for (const LiveRange& range : ranges) {
      const auto id = static_cast<size_t>(range.tensor);
      if (range.covers(peak)) {
        held_[id] = true;
      } else if (range.begin > peak) {
        made_again_[id] = std::min(made_again_[id], range.begin);
      }
    }
    next_use_.assign(graph_.tensors.size(), 0);
    for (size_t at = order_.size(); at-- > peak;) {
      for (const Liveness::Read& read : liveness_.reads(order_[at])) {
        next_use_[read.tensor] = at;
      }
    }
  }

  /// Adds the tensor to the chain, after any of its inputs that must also be recomputed because
  /// they would otherwise have to be held across the peak. Returns false if the chain cannot be
  /// built.
  bool extend(Chain& chain, TensorId id) const {
    const std::optional<Recipe>& how = recipes_[id];
    if (!how || ++chain.started > kLongestChain) {
      return false;
    }
    for (const TensorRead& read : how->group.reads) {
      const auto input = static_cast<size_t>(read.tensor);
      const bool at_hand = held_[input] || made_again_[input] < chain.at ||
                           std::ranges::count(chain.tensors, read.tensor) > 0;
      if (!at_hand && placements_[read.tensor].bytes * kSmallInput > placements_[id].bytes &&
          !extend(chain, read.tensor)) {
        return false;
      }
    }
    chain.tensors.push_back(id);
    chain.cost += how->cost;
    return true;
  }

  const Graph& graph_;
  const Placements& placements_;
  CostGuide guide_;
  Liveness liveness_;
  GroupOrder order_;
  std::vector<std::optional<Recipe>> recipes_;
  /// The groups that have been added to `liveness_`.
  std::vector<FusedGroup> repeats_;
  // These vectors are indexed by tensor, and describe the peak that is being lowered.
  std::vector<bool> held_;
  std::vector<size_t> next_use_;
  std::vector<size_t> made_again_;
};

}  // namespace

void rematerialize(const Graph& graph, const Placements& placements, const ChipSpec& chip,
                   std::vector<FusedGroup>& groups) {
  Rematerializer(graph, placements, chip, groups).run(chip.hbm.usable(), groups);
}

}  // namespace tpusim
