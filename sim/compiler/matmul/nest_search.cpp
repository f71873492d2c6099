#include "sim/compiler/matmul/nest_search.h"

#include <boost/container/flat_map.hpp>
#include <deque>
#include <numeric>
#include <optional>
#include <tuple>

#include "models/array/wave_timing.h"
#include "models/base/integer.h"
#include "models/chip/matrix_feed.h"
#include "sim/compiler/matmul/greedy_tiles.h"
#include "sim/compiler/nests/blocks.h"
#include "sim/compiler/nests/operand_tile.h"
#include "sim/compiler/nests/tile_candidates.h"

namespace tpusim {
namespace {

/// Which tilings a search considers, from the narrowest set to the widest.
enum class TilingScope : uint8_t {
  MoveOnce,    ///< Tilings that load no byte twice
  WholeFolds,  ///< Tilings whose tiles are multiples of the array
  BelowArray,
};

/// The two roles, besides the groups, that index each tensor.
constexpr PerSide<std::array<Role, 2>> kIndexedBy{
    {{{Role::M, Role::K}, {Role::N, Role::K}, {Role::M, Role::N}}}};

constexpr PerSide<TileTraffic Pipeline::*> kTraffic{
    {&Pipeline::lhs, &Pipeline::rhs, &Pipeline::out}};

/// One tensor under one choice of tile.
struct TensorTile {
  AccessPattern pattern;
  /// VMEM for one tile, and for the pieces that its stage streams with it.
  Bytes slot;
  Bytes stage_buffer;
  /// Tiles in one pass over the tensor, or 0 until the rest has been forecast.
  int64_t tiles = 0;
  TileLoad whole;
  /// The mean tile: with its halo, and with only what no earlier tile brought.
  TileLoad mean;
  TileLoad fresh;
  bool overlaps = false;
  /// The share of the tiles that move anything, if only some do.
  double bursts = 0;

  [[nodiscard]] const TileLoad& under(Hold hold) const {
    return hold == Hold::Whole ? fresh : mean;
  }
};

/// An input under one way to hold it.
struct Residency {
  Hold hold = Hold::Tile;
  Room footprint;
  /// The tiles that it loads, and their cycles. None if it cannot be held so.
  int64_t loads = 0;
  double moved = 0;
};

class Search {
 public:
  Search(const FusedMatmul& matmul, const ChipConfig& chip, const CostGuide& guide, bool swapped,
         TilingScope scope, const TilingPin& pin, Shortlist& shortlist)
      : matmul_(matmul),
        nest_(matmul.nest),
        chip_(chip),
        guide_(guide),
        swapped_(swapped),
        scope_(scope),
        pin_(pin),
        shortlist_(shortlist) {
    candidates_[Role::Group] = tile_candidates(nest_, Role::Group, {.pinned = pin.tile});
    const MxuSpec& mxu = chip.hardware.mxu;
    const LoopMapping mapping = loop_mapping(mxu.dataflow);
    FoldPlan plan = plan_folds(mxu, {.type = nest_.type});
    for (const TileCandidate& groups : candidates_[Role::Group]) {
      // Groups are taken to be packed as tightly as a tile allows.
      const double each = chip.compiler.pack_groups ? 1 : real(groups.size) * groups.fill;
      array_factors_[Role::Group].push_back(real(groups.tiles) * each * real(nest_.passes) /
                                            real(plan.arrays));
    }
    add_candidates(mapping.rows, mxu.rows, [&](int64_t size) { return ceil_div(size, mxu.rows); });
    add_candidates(mapping.cols, mxu.cols, [&](int64_t size) { return ceil_div(size, mxu.cols); });
    add_candidates(mapping.time, 1, [&](int64_t size) {
      plan.steps = ceil_div(size, plan.sharers);
      return mapping.sums_stay() ? plan.stream_cycles()
                                 : wave_timing(mxu, plan).period.count() * plan.sharers;
    });
    for (const Role role : kRoles) {
      least_factors_[role] = factors_[role] = std::ranges::min(array_factors_[role]);
    }
    if (chip.compiler.serial_steps && mxu.overlap) {
      least_drain_ = real(mxu.skew());
    }
    for (const Side side : kSides) {
      tensor_bytes_[side] = nest_.operands[side].bytes();
      buffers_[side] = chip.hardware.vmem.buffer_of(matmul.buffer(side));
    }
  }

  void run() {
    for_each_candidate(Role::Group, [&] {
      for (const Side side : kSides) {
        const auto [first, second] = kIndexedBy[side];
        measured_at_[side].assign(candidates_[first].size() * candidates_[second].size(), nullptr);
      }
      measured_.clear();
      for_each_candidate(Role::K, [&] {
        for_each_candidate(Role::N, [&] { for_each_candidate(Role::M, [&] { try_tile(); }); });
      });
    });
  }

 private:
  /// `cost` is the loop's factor in a block's cycles on one array.
  template <typename Cost>
  void add_candidates(Loop loop, int64_t array_side, Cost cost) {
    const Role role =
        loop == Loop::K ? Role::K : ((loop == Loop::M) != swapped_ ? Role::M : Role::N);
    // A GPU's arrays are so small that tiles are multiples of a vector register instead.
    if (chip_.hardware.lockstep && loop != loop_mapping(chip_.hardware.mxu.dataflow).time) {
      array_side = std::lcm(array_side, chip_.hardware.vector.lanes);
    }
    // A tile of k has whole groups, whose kept weights fill whole folds.
    const Sparsity skipped = role == Role::K ? nest_.skipped : Sparsity();
    candidates_[role] =
        tile_candidates(nest_, role,
                        {array_side / std::gcd(array_side, skipped.kept) * skipped.group,
                         scope_ == TilingScope::BelowArray ? skipped.group : 0, pin_.tile});
    for (const TileCandidate& candidate : candidates_[role]) {
      const int64_t taps = nest_.taps_share_fold ? 1 : block_size(nest_, candidate.tile).taps;
      const auto tile_cost = [&](int64_t size) {
        return real(taps * cost(skipped.kept_of(ceil_div(size, taps))));
      };
      array_factors_[role].push_back(real(candidate.whole_tiles) * tile_cost(candidate.size) +
                                     real(candidate.tiles - candidate.whole_tiles) *
                                         tile_cost(candidate.edge_size));
    }
  }

  /// Skips the candidates with which the arrays alone would be too slow, whatever the inner roles
  /// choose.
  template <typename Body>
  void for_each_candidate(Role role, Body body) {
    for (at_[role] = candidates_[role].size(); at_[role]-- > 0;) {
      factors_[role] = array_factors_[role][at_[role]];
      if (least_array_cycles() <= shortlist_.bar() &&
          (!candidate(role).cuts_group || candidate(Role::Group).size == 1)) {
        body();
      }
    }
    factors_[role] = least_factors_[role];
  }

  [[nodiscard]] const TileCandidate& candidate(Role role) const {
    return candidates_[role][at_[role]];
  }

  [[nodiscard]] AxisValues tile() const {
    AxisValues tile{};
    for (size_t i = 0; i < nest_.axes.size(); ++i) {
      tile[i] = candidate(nest_.axes[i].role).tile[i];
    }
    return tile;
  }

  /// A tensor's tile, of which only the pattern and the slot are sure to be known. Most tiles are
  /// ruled out by their size, before their transfers are forecast.
  TensorTile& sized_tile(Side side) {
    const auto [first, second] = kIndexedBy[side];
    TensorTile*& cached = measured_at_[side][at_[first] * candidates_[second].size() + at_[second]];
    if (cached == nullptr) {
      const AccessPattern pattern = largest_tile_pattern(nest_, side, tile());
      Bytes slot = pattern.bytes();
      if (side == Side::Out) {
        slot = Bytes(elements_in(slot, nest_.operands[side].element_bits) * nest_.sum_bytes);
      } else if (matmul_.reads_in_place(side)) {
        slot = {};
      }
      cached = &measured_.emplace_back(TensorTile{pattern, slot});
    }
    return *cached;
  }

  const TensorTile& tensor_tile(Side side) {
    TensorTile& tensor = sized_tile(side);
    if (tensor.tiles == 0) {
      forecast_tile(side, tensor);
    }
    return tensor;
  }

  /// The forecast and the VMEM of a side's stage, for one of `tiles` equal parts.
  const std::pair<TileLoad, Bytes>& stage_part(Side side, int64_t tiles) {
    const auto [known, is_new] = stage_parts_[side].try_emplace(tiles);
    if (const Stage& stage = matmul_.stages[side]; is_new) {
      known->second = {stage.load(guide_, tiles), stage.buffer_bytes(1, tiles)};
    }
    return known->second;
  }

  void forecast_tile(Side side, TensorTile& result) {
    const Operand& operand = nest_.operands[side];
    const AxisValues size = tile();
    const AccessPattern& pattern = result.pattern;
    result.tiles = 1;
    double fill = 1;
    for (const Role role : {Role::Group, kIndexedBy[side][0], kIndexedBy[side][1]}) {
      result.tiles *= candidate(role).tiles;
      fill *= candidate(role).fill;
    }
    const double fresh = tensor_bytes_[side].real() / real(result.tiles) / pattern.bytes().real();
    result.overlaps = tiles_overlap(nest_, side, size);
    result.bursts = splits_layout_tiles(nest_, side, size) ? fresh : 0;
    const auto [staged, stage_buffer] = stage_part(side, result.tiles);
    const Copy copy = matmul_.tensors[side].copy(
        operand.in_tile_order ? AccessPattern{.run = pattern.bytes()} : pattern);
    const TileLoad moved =
        matmul_.copies(side) ? guide_.transfer(copy, matmul_.is_shared[side]) : TileLoad{};
    result.stage_buffer = stage_buffer;
    result.whole = staged + moved;
    result.fresh = staged + moved * fresh;
    result.mean = result.overlaps ? staged + moved * std::max(fill, fresh) : result.fresh;
  }

  /// A lower bound on the array cycles, for work that is shared perfectly among the arrays.
  [[nodiscard]] double least_array_cycles() const {
    return factors_[Role::Group] * factors_[Role::M] * factors_[Role::N] * factors_[Role::K];
  }

  void try_tile() {
    const double least = least_array_cycles();
    steps_ = 1;
    for (const Role role : kRoles) {
      steps_ *= candidate(role).tiles;
    }
    const double in_arrays = least + real(steps_) * least_drain_;
    if ((shortlist_.any_fits() && (!shortlist_.could_take(in_arrays, 0, steps_) ||
                                   is_below_window() || !could_win(in_arrays))) ||
        !sums_can_wait()) {
      return;
    }
    blocks_.reset();
    const TensorTile& out = tensor_tile(Side::Out);
    Pipeline pipeline{
        .steps = real(steps_), .latency = guide_.latency(), .serial = chip_.compiler.serial_steps};
    pipeline.out = {out.whole, out.fresh, real(out.tiles)};
    // With one tile along m or n, the two orders are the same loop.
    const bool order_matters = candidate(Role::M).tiles > 1 && candidate(Role::N).tiles > 1;
    const Side only = candidate(Role::M).tiles > 1 ? Side::Lhs : Side::Rhs;
    for (const Side outer : kInputSides) {
      if (outer == pin_.outer.value_or(order_matters ? outer : only)) {
        pipeline.block = least / pipeline.steps;
        try_order(outer, pipeline);
      }
    }
  }

  /// Work is not cut further once each tensor's tile fits in the window, so the largest tile fills
  /// at least half of it. A small VMEM has a window that leaves room for the other tiles.
  bool is_below_window() {
    const Bytes window =
        std::min(chip_.compiler.matmul_window, Bytes(shortlist_.capacity().total().count() / 4));
    return steps_ > 1 && std::ranges::all_of(
                             kSides, [&](Side side) { return sized_tile(side).slot * 2 < window; });
  }

  /// A quick bound: one buffer of each tile must fit, and an input that cannot be held whole is
  /// loaded at every step, unless its loop is the outer one and its panel fits.
  bool could_win(double in_arrays) {
    const Bytes room = shortlist_.capacity().total() - sized_tile(Side::Out).slot;
    if (room < Bytes(0) || sized_tile(Side::Lhs).slot + sized_tile(Side::Rhs).slot > room) {
      return false;
    }
    const auto memory = [&](Side side, bool is_outer) {
      const TensorTile& input = tensor_tile(side);
      const int64_t tiles =
          candidate(Role::K).tiles * (is_outer ? 1 : candidate(own_role(side)).tiles);
      const bool is_held = std::min(input.slot * tiles, tensor_bytes_[side]) <= room;
      return is_held ? input.fresh.memory * real(input.tiles) : input.mean.memory * real(steps_);
    };
    const TensorTile& out = tensor_tile(Side::Out);
    const double in_hbm = out.fresh.memory * real(out.tiles) +
                          std::min(memory(Side::Lhs, true) + memory(Side::Rhs, false),
                                   memory(Side::Lhs, false) + memory(Side::Rhs, true));
    const double exposed = tensor_tile(Side::Lhs).whole.serial() +
                           tensor_tile(Side::Rhs).whole.serial() + out.fresh.serial();
    return shortlist_.could_take(std::max({in_arrays, in_hbm, least_array_cycles() + exposed}),
                                 in_hbm, steps_);
  }

  /// Sums that stay in the PEs can wait there for the next tile of k only if they are one wave.
  [[nodiscard]] bool sums_can_wait() const {
    const MxuSpec& mxu = chip_.hardware.mxu;
    if (!loop_mapping(mxu.dataflow).sums_stay() || candidate(Role::K).tiles == 1) {
      return true;
    }
    return plan_folds(mxu, make_block(chip_, nest_, block_size(nest_, tile()), swapped_)).waves ==
           1;
  }

  void try_order(Side outer, Pipeline& pipeline) {
    Tiling tiling{.outer = outer,
                  .swapped = swapped_,
                  .buffers = pin_.buffers.value_or(2),
                  .steps = steps_,
                  .is_below_array = scope_ == TilingScope::BelowArray};
    if (!choose_holds(tiling, pipeline)) {
      tiling.buffers = 1;
      if (pin_.buffers || !choose_holds(tiling, pipeline)) {
        return;
      }
    }
    if (!shortlist_.could_take(least_cycles(pipeline), demand_of(pipeline).memory, steps_)) {
      return;
    }
    tiling.tile = tile();
    if (!blocks_) {
      blocks_ = time_blocks(tiling.tile);
    }
    std::tie(pipeline.block, pipeline.fill) = *blocks_;
    if (pipeline.serial) {
      // A step that prepares no operand still sets up the loop around its block.
      const auto prepared = [&](Side side) {
        return matmul_.stages[side].work.empty()
                   ? 0
                   : (pipeline.*kTraffic[side]).count / pipeline.steps;
      };
      pipeline.fill += guide_.loop_cycles() * (1 - prepared(Side::Lhs)) * (1 - prepared(Side::Rhs));
    }
    pipeline.buffers = real(tiling.buffers);
    tiling.estimated_cycles = forecast_cycles(pipeline);
    tiling.estimated_cycles += burst_stalls(pipeline, tiling.estimated_cycles / pipeline.steps);
    tiling.demand = demand_of(pipeline);
    shortlist_.offer(tiling);
  }

  /// Traffic that falls on one tile in several hides behind that tile's steps alone.
  double burst_stalls(const Pipeline& pipeline, double step) {
    double stalls = 0;
    for (const Side side : kSides) {
      const TensorTile& tensor = tensor_tile(side);
      const double hidden = step * (side == Side::Out ? real(candidate(Role::K).tiles) : 1);
      stalls += tensor.bursts * (pipeline.*kTraffic[side]).count *
                std::max(0.0, tensor.whole.transfers() - hidden);
    }
    return stalls;
  }

  /// Of the ways to hold the inputs that fit, takes the one that moves least.
  bool choose_holds(Tiling& tiling, Pipeline& pipeline) {
    const TensorTile& out = tensor_tile(Side::Out);
    const Room sums =
        room(Side::Out, out.slot, out.stage_buffer) * std::min(tiling.buffers, out.tiles);
    const Side inner = tiling.inner();
    const std::array inner_ways{residency(inner, Hold::Whole, tiling.buffers),
                                residency(inner, Hold::Tile, tiling.buffers)};
    std::optional<double> least_moved;
    for (const Hold outer_hold : {Hold::Panel, Hold::Whole, Hold::Tile}) {
      const Residency a = residency(tiling.outer, outer_hold, tiling.buffers);
      for (const Residency& b : inner_ways) {
        if (a.loads > 0 && b.loads > 0 &&
            (!least_moved || a.moved + b.moved < *least_moved * (1 - 1e-9)) &&
            shortlist_.fits(sums + a.footprint + b.footprint)) {
          least_moved = a.moved + b.moved;
          tiling.scratch = sums + a.footprint + b.footprint;
          for (const auto& [side, way] : {std::pair(tiling.outer, &a), {inner, &b}}) {
            const TensorTile& input = tensor_tile(side);
            tiling.hold[side] = way->hold;
            pipeline.*kTraffic[side] = {input.whole, input.under(way->hold), real(way->loads)};
          }
        }
      }
    }
    return least_moved.has_value();
  }

  [[nodiscard]] Room room(Side side, Bytes tiles, Bytes staged) const {
    Room room;
    room.of[buffers_[side]] = tiles;
    room.of[stage_buffer_] += staged;
    return room;
  }

  Residency residency(Side side, Hold hold, int64_t buffers) {
    if (pin_.hold[side].value_or(hold) != hold) {
      return {};
    }
    const TensorTile& input = tensor_tile(side);
    const int64_t loads = hold == Hold::Tile ? steps_ : input.tiles;
    if (scope_ == TilingScope::MoveOnce && matmul_.copies(side) &&
        (loads > input.tiles || (input.overlaps && hold != Hold::Whole))) {
      return {};
    }
    const int64_t k_tiles = candidate(Role::K).tiles;
    const int64_t held =
        hold == Hold::Tile ? 1
                           : k_tiles * (hold == Hold::Panel ? 1 : candidate(own_role(side)).tiles);
    // One more slot takes the first tile of the next set while the last of this one is in use.
    Bytes footprint = input.slot * std::min(held + buffers - 1, loads);
    // Compressed tiles are each rounded up to whole bytes.
    if (hold == Hold::Whole && !nest_.operands[side].is_packed()) {
      footprint = std::min(footprint, tensor_bytes_[side]);
    }
    return Residency{hold, room(side, footprint, input.stage_buffer * std::min(buffers, loads)),
                     loads, input.under(hold).serial() * real(loads)};
  }

  /// The mean time for which a block holds the arrays, and what one takes beyond that when alone.
  [[nodiscard]] std::pair<double, double> time_blocks(const AxisValues& tile) const {
    const ChipSpec& chip = chip_.hardware;
    BlockSize size = block_size(nest_, tile);
    double total = 0;
    double fill = 0;
    // Each bit of `edges` picks a role's whole tiles or its cut ones.
    for (unsigned edges = 0; edges < 1U << kRoles.size(); ++edges) {
      int64_t count = 1;
      for (const Role role : kRoles) {
        const TileCandidate& along = candidate(role);
        const bool edge = ((edges >> static_cast<unsigned>(role)) & 1U) != 0;
        count *= edge ? along.tiles - along.whole_tiles : along.whole_tiles;
        size.of[role] = edge ? along.edge_size : along.size;
      }
      if (count > 0) {
        const MatrixBlock block = make_block(chip_, nest_, size, swapped_);
        const FoldPlan plan = plan_folds(chip.mxu, block);
        const WaveTiming timing = fed_wave_timing(chip, block, plan);
        total += real(count) * real(plan.waves) * timing.period.real();
        fill = (timing.alone(1) - timing.period).real();
      }
    }
    return {total / real(steps_), fill};
  }

  const FusedMatmul& matmul_;
  const LoopNest& nest_;
  const ChipConfig& chip_;
  const CostGuide& guide_;
  bool swapped_;
  TilingScope scope_;
  const TilingPin& pin_;
  Shortlist& shortlist_;
  PerRole<std::vector<TileCandidate>> candidates_;
  /// Each candidate's factor in least_array_cycles(), and the least factor of each role.
  PerRole<std::vector<double>> array_factors_;
  PerRole<double> least_factors_;
  /// The cycles for which each step waits for the arrays to drain, at the least.
  double least_drain_ = 0;
  PerSide<Bytes> tensor_bytes_;
  PerSide<Payload> buffers_;
  Payload stage_buffer_ = chip_.hardware.vmem.buffer_of(Payload::Activations);
  /// The tiles measured for the current candidate of the groups, indexed by the candidates of the
  /// tensor's other two roles.
  PerSide<std::vector<TensorTile*>> measured_at_;
  std::deque<TensorTile> measured_;
  PerSide<boost::container::flat_map<int64_t, std::pair<TileLoad, Bytes>>> stage_parts_;

  // The tile under trial.
  PerRole<size_t> at_;
  /// The least factor stands in for a role whose candidate has not been chosen yet.
  PerRole<double> factors_;
  int64_t steps_ = 1;
  std::optional<std::pair<double, double>> blocks_;
};

void search_nest(const FusedMatmul& matmul, const ChipConfig& chip, const CostGuide& guide,
                 TilingScope scope, const TilingPin& pin, Shortlist& shortlist) {
  for (const bool swapped : {false, true}) {
    if (swapped == pin.swapped.value_or(swapped && chip.compiler.swap_operands)) {
      Search(matmul, chip, guide, swapped, scope, pin, shortlist).run();
    }
  }
}

}  // namespace

void search_matmul(const FusedMatmul& matmul, const TilingSearch& search) {
  const auto& [chip, guide, pin, shortlist, earlier] = search;
  const VmemSpec& vmem = chip.hardware.vmem;
  if (chip.compiler.greedy_tiles && pin == TilingPin()) {
    const TilingPin greedy{.tile = greedy_tiles(matmul, chip.hardware, shortlist.capacity()),
                           .outer = Side::Lhs,
                           .hold = {{Hold::Tile, Hold::Tile}}};
    search_nest(matmul, chip, guide, TilingScope::WholeFolds, greedy, shortlist);
    if (shortlist.any_fits()) {
      return;
    }
  }
  Room copied;
  TileLoad least;
  for (const Side side : kSides) {
    if (matmul.copies(side)) {
      const Bytes bytes = matmul.nest.operands[side].bytes();
      copied += vmem.room_for(matmul.buffer(side), bytes);
      least =
          least + guide.transfer(matmul.tensors[side].copy({.run = bytes}), matmul.is_shared[side]);
    }
  }
  if (least.transfers() > shortlist.bar()) {
    return;
  }
  if (copied.fits_in(shortlist.capacity())) {
    search_nest(matmul, chip, guide, TilingScope::MoveOnce, pin, shortlist);
  }
  if (!shortlist.any_fits()) {
    search_nest(matmul, chip, guide, TilingScope::WholeFolds, pin, shortlist);
  }
  // One VMEM that cannot feed its arrays is a mistake, but a small buffer may be a design.
  if (!shortlist.any_fits() && vmem.has_buffers() && !pin.whole_folds) {
    search_nest(matmul, chip, guide, TilingScope::BelowArray, pin, shortlist);
  }
}

const Shortlist& MatmulSearches::best(const FusedMatmul& matmul, const Room& capacity,
                                      const TilingSearch& search) {
  std::deque<Outcome>& outcomes = outcomes_[matmul.nest.extents()];
  const auto known = std::ranges::find_if(outcomes, [&](const Outcome& outcome) {
    return outcome.shortlist.capacity() == capacity && outcome.cores == search.guide.cores() &&
           outcome.pin == search.pin && outcome.matmul.is_shared == matmul.is_shared &&
           outcome.matmul.same_work(matmul);
  });
  if (known != outcomes.end()) {
    return known->shortlist;
  }
  Shortlist shortlist(capacity, 1);
  search_matmul(matmul, {search.chip, search.guide, search.pin, shortlist});
  outcomes.push_back({matmul, search.guide.cores(), search.pin, std::move(shortlist)});
  return outcomes.back().shortlist;
}

}  // namespace tpusim
