// A grouped matmul is a plain matmul for each visit to an expert. Neighbouring visits that differ
// only by constant strides form a series, and series of one kind share their code:
//
//   repeat series
//     if kind[series] == 0
//       repeat visit visits[series]
//         ... from=in0 + start0[series] + 65536*visit ...
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "sim/compiler/kernels/grouped.h"
#include "sim/compiler/lowering/lower_matrix.h"

namespace tpusim {
namespace {

class GroupedLowering {
 public:
  GroupedLowering(const MatrixTask& task, const Tiling& tiling, const ChipConfig& chip,
                  KernelBuilder& builder)
      : task_(task), tiling_(tiling), chip_(chip), builder_(builder) {
    for (const Visit& visit : task.visits) {
      add(visit);
    }
    close_series();
  }

  void lower() {
    const Visit& longest = longest_visit(task_);
    const MatrixRings rings(visit_task(task_, longest), visit_tiling(task_, tiling_, longest),
                            builder_, largest_pieces());
    builder_.repeat("series", 0, std::ssize(series_), [&](const Affine& series) {
      const auto column = [&](const std::string& name, auto value_of) {
        std::vector<int64_t> values(series_.size());
        std::ranges::transform(series_, values.begin(), value_of);
        return builder_.look_up(name, std::move(values), series);
      };
      const Affine kind = column("kind", &Series::kind);
      const Affine visits = column("visits", &Series::visits);
      VisitsBefore before{column("steps_before", &Series::steps_before)};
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
  /// Addresses by the number of their stream, from the start of the first visit that has it.
  using Starts = std::vector<int64_t>;

  struct Kind {
    int64_t rows = 0;
    MatrixTask task;
    Tiling tiling;
    Starts starts;
    /// From one visit of a series to the next.
    Starts strides;
    bool is_single = true;
  };
  struct Series {
    int64_t kind = 0;
    int64_t visits = 0;
    Starts starts;
    int64_t steps_before = 0;
    PerSide<int64_t> fills_before;
  };

  /// Calls `visit` with each stream of one visit's task, and the stream's number. A short visit
  /// lacks the streams that have no piece for it.
  template <typename Visitor>
  void for_each_numbered(const MatrixTask& task, Visitor visit) {
    for (const Side side : kSides) {
      const auto number = [&](const Stream& stream, int list) {
        const auto& known =
            stream_numbers_
                .try_emplace({side, list, stream.tensor}, stream_numbers_.size(), stream.address)
                .first->second;
        visit(stream, known.first, static_cast<int64_t>(stream.address - known.second));
      };
      number(task.tensors[side], 0);
      for (const Stream& stream : task.stages[side].reads) {
        number(stream, 1);
      }
      for (const Stream& stream : task.stages[side].writes) {
        number(stream, 2);
      }
    }
  }

  [[nodiscard]] PerSide<PieceBytes> largest_pieces() const {
    PerSide<PieceBytes> largest;
    for (const Kind& kind : kinds_) {
      const TileCounts counts(kind.task, kind.tiling);
      for (const Side side : kSides) {
        const PieceBytes own(kind.task.stages[side], counts.of_tensor[side]);
        largest[side].read = std::max(largest[side].read, own.read);
        largest[side].written = std::max(largest[side].written, own.written);
      }
    }
    return largest;
  }

  static bool is_alike(const Kind& a, const Kind& b) {
    return a.rows == b.rows && a.starts.size() == b.starts.size() && same_work(a.task, b.task);
  }

  void add(const Visit& visit) {
    Kind next{visit.rows, visit_task(task_, visit), visit_tiling(task_, tiling_, visit)};
    for_each_numbered(next.task, [&](const Stream& stream, size_t number, int64_t start) {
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
    series_.push_back({0, 1, next.starts, steps_, fills_});
    open_ = std::move(next);
  }

  void close_series() {
    if (series_.empty()) {
      return;
    }
    Series& series = series_.back();
    const TileCounts counts(open_.task, open_.tiling);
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

  void lower_visit(const Kind& kind, const MatrixRings& rings, VisitsBefore before,
                   const std::vector<Affine>& starts, const Affine& visit) {
    const TileCounts counts(kind.task, kind.tiling);
    before.steps = before.steps + visit * counts.steps;
    for (const Side side : kSides) {
      before.fills[side] = before.fills[side] + visit * counts.fills[side];
    }
    for_each_numbered(kind.task, [&](const Stream& stream, size_t number, int64_t start) {
      builder_.shift(stream, starts[number] - start + visit * kind.strides[number]);
    });
    lower_tiles(kind.task, kind.tiling, chip_, rings, std::move(before), builder_);
  }

  const MatrixTask& task_;
  const Tiling& tiling_;
  const ChipConfig& chip_;
  KernelBuilder& builder_;
  /// By side, list and tensor: a stream's number, and its address in the first visit that has it.
  std::map<std::tuple<Side, int, TensorId>, std::pair<size_t, uint64_t>> stream_numbers_;
  std::vector<Kind> kinds_;
  std::vector<Series> series_;
  /// The first visit of the last series.
  Kind open_;
  /// Of the series that are closed.
  int64_t steps_ = 0;
  PerSide<int64_t> fills_;
};

}  // namespace

void lower_grouped(const MatrixTask& task, const Tiling& tiling, const ChipConfig& chip,
                   KernelBuilder& builder) {
  GroupedLowering(task, tiling, chip, builder).lower();
}

}  // namespace tpusim
