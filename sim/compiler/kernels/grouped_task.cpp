// A grouped matmul is a plain matmul for each visit to an expert. Neighbouring visits that differ
// only by constant strides form a series, and series of one kind share their code:
//
//   repeat series
//     if kind[series] == 0
//       repeat visit visits[series]
//         ... from=in0 + start0[series] + 65536*visit ...
#include <fmt/core.h>

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <map>
#include <numeric>
#include <utility>

#include "sim/compiler/kernels/kernels.h"
#include "sim/compiler/matmul/lower_matrix.h"
#include "sim/compiler/matmul/matmul_task.h"
#include "sim/compiler/matmul/nest_search.h"
#include "sim/compiler/nests/operand_tile.h"

namespace tpusim {
namespace {

/// Neighbouring rows that go to one expert.
struct Visit {
  int64_t expert = 0;
  int64_t first_row = 0;
  int64_t rows = 0;

  bool operator==(const Visit&) const = default;
};

/// Splits a grouped matmul's rows into visits. An expert without rows has no visit, so its weights
/// are not read. With `tile_rows` above 0, all rows are cut into tiles of that size, and an expert
/// has one visit for each tile that holds some of its rows.
std::vector<Visit> plan_visits(const std::vector<int64_t>& expert_rows, int64_t tile_rows) {
  // Bounds the host's memory. If there would be more than kMostTiles tiles, each is made longer.
  constexpr int64_t kMostTiles = 4096;
  const int64_t tile =
      tile_rows * ceil_div(std::accumulate(expert_rows.begin(), expert_rows.end(), int64_t{0}),
                           std::max<int64_t>(1, tile_rows) * kMostTiles);
  std::vector<Visit> visits;
  int64_t row = 0;
  for (int64_t expert = 0; expert < std::ssize(expert_rows); ++expert) {
    for (const int64_t end = row + expert_rows[expert]; row < end; row += visits.back().rows) {
      visits.push_back(
          {expert, row, (tile > 0 ? std::min(end, round_up(row + 1, tile)) : end) - row});
    }
  }
  return visits;
}

FusedMatmul visit_matmul(const FusedMatmul& grouped, const Visit& visit) {
  const LoopNest& nest = grouped.nest;
  FusedMatmul matmul{nest, grouped.tensors};
  narrow_nest(matmul.nest, nest.expert_axis, 0, 1);
  narrow_nest(matmul.nest, nest.row_axis, 0, visit.rows);
  for (const Side side : kSides) {
    const bool by_expert =
        std::ranges::count(nest.operands[side].dims, nest.expert_axis, &Dimension::axis) > 0;
    const int64_t from = by_expert ? visit.expert : visit.first_row;
    const int64_t to = from + (by_expert ? 1 : visit.rows);
    const int64_t whole = nest.axes[by_expert ? nest.expert_axis : nest.row_axis].extent;
    matmul.tensors[side].address = grouped.tensors[side].piece(from, to, whole).address;
    matmul.stages[side] = grouped.stages[side].share(from, to, whole);
  }
  return matmul;
}

/// The longest visit, for which the tiling is chosen.
const Visit& longest_visit(const std::vector<Visit>& visits) {
  return *std::ranges::max_element(visits, {}, &Visit::rows);
}

/// The tiling of `visit`: the longest visit's tiling, cut down to this visit's size and step count.
Tiling visit_tiling(const FusedMatmul& grouped, Tiling tiling, const Visit& visit) {
  const LoopNest& nest = grouped.nest;
  int64_t& rows = tiling.tile[nest.row_axis];
  rows = std::min(rows, visit.rows);
  tiling.steps = ceil_div(visit.rows, rows);
  for (size_t axis = 0; axis < nest.axes.size(); ++axis) {
    tiling.steps *= nest.unsplit[axis] ? 1 : ceil_div(nest.axes[axis].extent, tiling.tile[axis]);
  }
  return tiling;
}

class GroupedLowering {
 public:
  GroupedLowering(const FusedMatmul& matmul, const std::vector<Visit>& visits, const Tiling& tiling,
                  const ChipConfig& chip, KernelBuilder& builder)
      : matmul_(matmul),
        longest_(longest_visit(visits)),
        tiling_(tiling),
        chip_(chip),
        builder_(builder) {
    for (const Visit& visit : visits) {
      add(visit);
    }
    close_series();
  }

  void lower() {
    const MatrixRings rings(visit_matmul(matmul_, longest_),
                            visit_tiling(matmul_, tiling_, longest_), builder_, largest_pieces());
    builder_.repeat("series", 0, std::ssize(series_), [&](const Affine& series) {
      const auto column = [&](const std::string& name, auto value_of) {
        std::vector<int64_t> values(series_.size());
        std::ranges::transform(series_, values.begin(), value_of);
        return builder_.look_up(name, std::move(values), series);
      };
      const Affine kind = column("kind", &Series::kind);
      const Affine visits = column("visits", &Series::visits);
      EarlierWork before{.steps = column("steps_before", &Series::steps_before)};
      if (rings.slots_of_visit != PerSide<int64_t>{}) {
        before.visits = column("visits_before", &Series::visits_before);
      }
      for (const Side side : kSides) {
        before.fills[side] = column(fmt::format("{}_before", kRingNames[side]),
                                    [&](const Series& own) { return own.fills_before[side]; });
      }
      std::vector<Affine> starts;
      for (size_t at = 0; at < stream_numbers_.size(); ++at) {
        starts.push_back(column(fmt::format("start{}", at), [&](const Series& own) {
          return at < own.starts.size() ? own.starts[at] : 0;
        }));
      }
      for (size_t at = 0; at < kinds_.size(); ++at) {
        builder_.when({ir::equal(kind, static_cast<int64_t>(at))}, [&] {
          builder_.repeat("visit", 0, kinds_[at].is_single ? 1 : visits, [&](const Affine& visit) {
            lower_visit(kinds_[at], rings, before, starts, visit);
          });
        });
      }
    });
  }

 private:
  /// For each numbered stream, its address relative to its address in the first visit that has it.
  using Starts = std::vector<int64_t>;

  struct Kind {
    int64_t rows = 0;
    FusedMatmul matmul;
    Tiling tiling;
    Starts starts;
    /// How far each stream advances from one visit of a series to the next.
    Starts strides;
    bool is_single = true;
  };
  struct Series {
    int64_t kind = 0;
    int64_t visits = 0;
    Starts starts;
    int64_t visits_before = 0;
    int64_t steps_before = 0;
    PerSide<int64_t> fills_before;
  };

  /// Calls `visit` with each stream of one visit's matmul, and the stream's number. A short visit
  /// lacks the streams that have no piece for it.
  template <typename Visitor>
  void for_each_numbered(const FusedMatmul& matmul, Visitor visit) {
    for (const Side side : kSides) {
      const auto number = [&](const Stream& stream, int list) {
        const auto& known =
            stream_numbers_
                .try_emplace({side, list, stream.tensor}, stream_numbers_.size(), stream.address)
                .first->second;
        visit(stream, known.first, static_cast<int64_t>(stream.address - known.second));
      };
      number(matmul.tensors[side], 0);
      for (const Stream& stream : matmul.stages[side].reads) {
        number(stream, 1);
      }
      for (const Stream& stream : matmul.stages[side].writes) {
        number(stream, 2);
      }
    }
  }

  [[nodiscard]] PerSide<PieceBytes> largest_pieces() const {
    PerSide<PieceBytes> largest;
    for (const Kind& kind : kinds_) {
      const TileCounts counts(kind.matmul, kind.tiling);
      for (const Side side : kSides) {
        const PieceBytes own(kind.matmul.stages[side], counts.of_tensor[side]);
        largest[side].read = std::max(largest[side].read, own.read);
        largest[side].written = std::max(largest[side].written, own.written);
      }
    }
    return largest;
  }

  static bool is_alike(const Kind& a, const Kind& b) {
    return a.rows == b.rows && a.starts.size() == b.starts.size() && a.matmul.same_work(b.matmul);
  }

  void add(const Visit& visit) {
    Kind next{visit.rows, visit_matmul(matmul_, visit), visit_tiling(matmul_, tiling_, visit)};
    for_each_numbered(next.matmul, [&](const Stream& stream, size_t number, int64_t start) {
      next.starts.resize(std::max(next.starts.size(), number + 1));
      next.starts[number] = stream.is_copied() ? start : 0;
    });
    next.strides.resize(next.starts.size());
    if (!series_.empty() && is_alike(open_, next)) {
      const int64_t visits = series_.back().visits;
      bool continues = true;
      for (size_t at = 0; at < next.starts.size(); ++at) {
        const int64_t distance = next.starts[at] - open_.starts[at];
        open_.strides[at] = visits == 1 ? distance : open_.strides[at];
        continues &= distance == open_.strides[at] * visits;
      }
      if (continues) {
        ++series_.back().visits;
        return;
      }
    }
    close_series();
    series_.push_back({0, 1, next.starts, visits_, steps_, fills_});
    open_ = std::move(next);
  }

  void close_series() {
    if (series_.empty()) {
      return;
    }
    Series& series = series_.back();
    const TileCounts counts(open_.matmul, open_.tiling);
    visits_ += series.visits;
    steps_ += counts.steps * series.visits;
    for (const Side side : kSides) {
      fills_[side] += counts.fills[side] * series.visits;
    }
    open_.is_single = series.visits == 1;
    const auto kind = std::ranges::find_if(kinds_, [&](const Kind& other) {
      return is_alike(other, open_) && (open_.is_single || other.strides == open_.strides) &&
             (open_.is_single || !other.is_single);
    });
    series.kind = kind - kinds_.begin();
    if (kind == kinds_.end()) {
      kinds_.push_back(std::move(open_));
    }
  }

  void lower_visit(const Kind& kind, const MatrixRings& rings, EarlierWork before,
                   const std::vector<Affine>& starts, const Affine& visit) {
    const TileCounts counts(kind.matmul, kind.tiling);
    before.visits = before.visits + visit;
    before.steps = before.steps + visit * counts.steps;
    for (const Side side : kSides) {
      before.fills[side] = before.fills[side] + visit * counts.fills[side];
    }
    builder_.forget_shifts();
    for_each_numbered(kind.matmul, [&](const Stream& stream, size_t number, int64_t start) {
      builder_.shift(stream, starts[number] - start + visit * kind.strides[number]);
    });
    lower_tiles(kind.matmul, kind.tiling, chip_, rings, std::move(before), builder_);
  }

  const FusedMatmul& matmul_;
  Visit longest_;
  const Tiling& tiling_;
  const ChipConfig& chip_;
  KernelBuilder& builder_;
  /// By side, list and tensor: a stream's number, and its address in the first visit that has it.
  std::map<std::tuple<Side, int, TensorId>, std::pair<size_t, uint64_t>> stream_numbers_;
  std::vector<Kind> kinds_;
  std::vector<Series> series_;
  /// The first visit of the last series.
  Kind open_;
  /// The visits made, the steps run and the slots filled by the series that are closed.
  int64_t visits_ = 0;
  int64_t steps_ = 0;
  PerSide<int64_t> fills_;
};

class GroupedTask final : public MatmulTask {
 public:
  GroupedTask(FusedMatmul matmul, std::vector<Visit> visits)
      : MatmulTask(std::move(matmul)), visits_(std::move(visits)) {}

  [[nodiscard]] std::shared_ptr<Task> clone() const override {
    return std::make_shared<GroupedTask>(*this);
  }
  [[nodiscard]] bool same_work(const Task& task) const override {
    const auto* other = dynamic_cast<const GroupedTask*>(&task);
    return other != nullptr && matmul().same_work(other->matmul()) && visits_ == other->visits_;
  }

  [[nodiscard]] size_t hash_routing() const override {
    size_t hash = 0;
    for (const Visit& visit : visits_) {
      boost::hash_combine(hash, std::pair(visit.expert, visit.rows));
    }
    return hash;
  }

  void search_tilings(const TilingSearch& search) const override {
    Shortlist& shortlist = search.shortlist;
    MatmulSearches own;
    const Shortlist& longest = (search.earlier != nullptr ? *search.earlier : own)
                                   .best(visit_matmul(matmul(), longest_visit(visits_)),
                                         shortlist.capacity().each([](Bytes bytes) {
                                           return Bytes(bytes.count() / kVisitsAtOnce);
                                         }),
                                         search);
    if (const std::optional<Room>& need = longest.nearest(); need && !longest.any_fits()) {
      shortlist.fits(*need * kVisitsAtOnce);
    }
    for (Tiling tiling : longest.tilings()) {
      const int64_t own_steps = std::exchange(tiling.steps, 0);
      for (const Visit& visit : visits_) {
        tiling.steps += visit_tiling(matmul(), tiling, visit).steps;
      }
      const double scale = real(tiling.steps) / real(own_steps);
      tiling.estimated_cycles *= scale;
      tiling.demand = {tiling.demand.memory * scale, tiling.demand.core * scale};
      tiling.scratch = tiling.scratch * kVisitsAtOnce;
      shortlist.fits(tiling.scratch);
      shortlist.offer(tiling);
    }
  }

  /// Nothing is prefetched, since the experts are not known until the router has run.
  void lower(const Tiling& tiling, const PerSide<Bytes>& /*prefetched*/, const ChipConfig& chip,
             KernelBuilder& builder) const override {
    GroupedLowering(matmul(), visits_, tiling, chip, builder).lower();
  }

 private:
  std::vector<Visit> visits_;
};

}  // namespace

TaskPtr make_grouped_task(const TaskSource& source) {
  const auto* labels = std::get_if<MatmulLabels>(&source.main().attributes);
  if (labels == nullptr || !source.group().matrix ||
      std::ranges::none_of(labels->expert_rows, [](int64_t rows) { return rows > 0; })) {
    return nullptr;
  }
  FusedMatmul matmul = fuse_matmul(source);
  // Where the rows are summed over, an expert's sums wait in VMEM from one tile to the next.
  const bool is_summed = matmul.nest.axes[matmul.nest.row_axis].role == Role::K;
  return std::make_shared<GroupedTask>(
      std::move(matmul),
      plan_visits(labels->expert_rows, is_summed ? 0 : source.chip.compiler.expert_tile_rows));
}

}  // namespace tpusim
