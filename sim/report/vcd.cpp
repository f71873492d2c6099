#include "sim/report/vcd.h"

#include <fmt/format.h>

#include <bit>
#include <functional>
#include <limits>
#include <map>
#include <utility>
#include <vector>

#include "models/array/fold_plan.h"
#include "sim/report/pe_signals.h"
#include "sim/report/vcd_file.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

/// A range of indices, including both ends.
struct Span {
  int64_t first;
  int64_t last;

  [[nodiscard]] int64_t size() const { return last - first + 1; }
};

struct Selection {
  Span cycles;
  Span arrays;
  Span rows;
  Span cols;
};

constexpr int64_t kEndless = std::numeric_limits<int64_t>::max();

Span resolve(const std::string& option, const IndexRange& range, int64_t count) {
  const Span span{range.first, range.last.value_or(count - 1)};
  if (span.first < 0 || span.first > span.last || span.last >= count) {
    throw InputError(option,
                     fmt::format("{}:{} is out of range; give FIRST:LAST with 0 <= FIRST <= LAST{}",
                                 range.first, range.last ? std::to_string(span.last) : "",
                                 count == kEndless ? "" : fmt::format(" <= {}", count - 1)));
  }
  return span;
}

Selection select(const std::string& path, const MxuSpec& mxu, const VcdOptions& options) {
  const Selection chosen{
      resolve("--vcd-cycles", options.cycles, kEndless),
      resolve("--vcd-arrays", options.arrays, plan_folds(mxu, {.type = options.type}).arrays),
      resolve("--vcd-rows", options.rows, mxu.rows), resolve("--vcd-cols", options.cols, mxu.cols)};
  const int64_t pes = chosen.arrays.size() * chosen.rows.size() * chosen.cols.size();
  if (pes > kMaxVcdPes) {
    throw InputError(path,
                     fmt::format("{} PEs are selected, and a waveform takes at most {}; narrow "
                                 "it, as in --vcd-arrays 0:0 --vcd-rows 0:7 --vcd-cols 0:7",
                                 pes, kMaxVcdPes));
  }
  return chosen;
}

using Kind = VcdFile::Kind;

}  // namespace

class VcdWriter::Dump {
 public:
  Dump(const std::string& path, const MxuSpec& mxu, Clock clock, const VcdOptions& options)
      : path_(path),
        selection_(select(path, mxu, options)),
        dataflow_(mxu.dataflow),
        value_kind_(is_floating(options.type) ? Kind::Real : Kind::Integer),
        max_bytes_(options.max_bytes),
        file_(path, clock) {
    file_.enter("mxu");
    file_.declare_clock();
    cycle_signal_ = file_.declare("cycle", Kind::Count);
    for (int64_t array = selection_.arrays.first; array <= selection_.arrays.last; ++array) {
      declare_array(array);
    }
    file_.leave();
  }

  void add_unit_signal(std::string_view scope, const std::string& name, Read read) {
    undeclared_[std::string(scope)].emplace_back(name, std::move(read));
  }

  void record_units(Cycles cycle) {
    if (begin(cycle)) {
      for (const auto& [signal, read] : of_units_) {
        file_.set(signal, static_cast<uint64_t>(read()));
      }
    }
  }

  /// The registers' values at the end of a cycle are shown from the clock edge that begins that
  /// cycle. `snapshot` is null if the arrays stall.
  void record_arrays(Cycles cycle, const GridSnapshot* snapshot) {
    const bool is_shown = begin(cycle);
    for (const auto& [working, stall] : of_arrays_) {
      file_.set(snapshot != nullptr ? working : stall, 1);
    }
    // Registers keep their values through a stall, and the window may begin with one.
    const bool may_be_held =
        !is_shown && cycle.count() < selection_.cycles.first && !of_units_.empty();
    if (snapshot != nullptr && (is_shown || may_be_held)) {
      for (const auto& [signal, read] : of_grids_) {
        file_.set(signal, read(*snapshot));
      }
    }
  }

  void finish() {
    if (!seen_) {
      throw InputError(path_, "no PE grid ran; set mxu.model to clocked or wired");
    }
    write(seen_->last);
    if (!file_.has_cycles()) {
      throw InputError(
          "--vcd-cycles",
          of_units_.empty()
              ? fmt::format("the MXUs are idle throughout this window; their first "
                            "cycle of work is {} and their last is {}",
                            seen_->first, seen_->last)
              : fmt::format("the run ends before this window; its last cycle is {}", seen_->last));
    }
    file_.commit();
  }

 private:
  using ReadGrid = std::function<uint64_t(const GridSnapshot&)>;

  [[nodiscard]] bool is_in_window(int64_t cycle) const {
    return cycle >= selection_.cycles.first && cycle <= selection_.cycles.last;
  }

  /// Writes the cycle before, if `cycle` is new. Returns whether `cycle` is in the window.
  bool begin(Cycles cycle) {
    if (!seen_) {
      declare_units();
    } else if (seen_->last != cycle.count()) {
      write(seen_->last);
    }
    seen_ = Span{seen_ ? seen_->first : cycle.count(), cycle.count()};
    return is_in_window(cycle.count());
  }

  void write(int64_t cycle) {
    if (is_in_window(cycle)) {
      file_.set(cycle_signal_, static_cast<uint64_t>(cycle));
      file_.write_cycle(Cycles(cycle));
    }
    for (const auto& [working, stall] : of_arrays_) {
      file_.set(working, 0);
      file_.set(stall, 0);
    }
    if (file_.bytes() > max_bytes_) {
      throw InputError(path_,
                       fmt::format("the waveform exceeds {} bytes in cycle {}; narrow it with "
                                   "--vcd-cycles, --vcd-rows or --vcd-cols FIRST:LAST",
                                   max_bytes_, cycle));
    }
  }

  [[nodiscard]] uint32_t bits_of(float value, bool is_sum = false) const {
    return value_kind_ == Kind::Real ? std::bit_cast<uint32_t>(value)
                                     : static_cast<uint32_t>(integer_value(value, is_sum));
  }

  void declare_units() {
    for (auto& [scope, signals] : undeclared_) {
      file_.enter(scope);
      for (auto& [name, read] : signals) {
        of_units_.emplace_back(file_.declare(name, Kind::Count), std::move(read));
      }
      file_.leave();
    }
  }

  void declare(std::string_view name, Kind kind, ReadGrid read) {
    of_grids_.emplace_back(file_.declare(name, kind), std::move(read));
  }

  void declare_array(int64_t array) {
    file_.enter(fmt::format("array_{}", array));
    const size_t working = file_.declare("working", Kind::Bit);
    of_arrays_.emplace_back(working, file_.declare("stall", Kind::Bit));
    const auto [cycles, arrays, rows, cols] = selection_;
    for (int64_t row = rows.first; row <= rows.last; ++row) {
      declare(fmt::format("west_{}", row), value_kind_,
              [=, this](const GridSnapshot& now) { return bits_of(now.inputs[array].west[row]); });
    }
    for (int64_t col = cols.first; col <= cols.last; ++col) {
      declare(fmt::format("north_{}", col), value_kind_,
              [=, this](const GridSnapshot& now) { return bits_of(now.inputs[array].north[col]); });
      declare(fmt::format("south_{}", col), value_kind_, [=, this](const GridSnapshot& now) {
        return bits_of(now.outputs[array].south[col], true);
      });
      declare(fmt::format("south_valid_{}", col), Kind::Bit,
              [=](const GridSnapshot& now) { return now.outputs[array].valid[col] != 0; });
    }
    for (int64_t row = rows.first; row <= rows.last; ++row) {
      for (int64_t col = cols.first; col <= cols.last; ++col) {
        declare_pe(array, row, col);
      }
    }
    file_.leave();
  }

  void declare_pe(int64_t array, int64_t row, int64_t col) {
    file_.enter(fmt::format("pe_{}_{}", row, col));
    for (const auto& [name, member] : kPeRegisters) {
      declare(name, value_kind_, [=, this, field = member](const GridSnapshot& now) {
        return bits_of(now.pe(array, row, col).*field, holds_sum(field, dataflow_));
      });
    }
    for (const auto& [name, bit] : kPeControlBits) {
      declare(name, Kind::Bit, [=, mask = bit](const GridSnapshot& now) {
        return (now.pe(array, row, col).control & mask) != 0;
      });
    }
    file_.leave();
  }

  std::string path_;
  Selection selection_;
  Dataflow dataflow_;
  Kind value_kind_;
  int64_t max_bytes_;
  VcdFile file_;
  size_t cycle_signal_ = 0;
  /// The units' signals by scope, until the first cycle.
  std::map<std::string, std::vector<std::pair<std::string, Read>>> undeclared_;
  std::vector<std::pair<size_t, Read>> of_units_;
  std::vector<std::pair<size_t, ReadGrid>> of_grids_;
  /// The signals `working` and `stall` of each array.
  std::vector<std::pair<size_t, size_t>> of_arrays_;
  /// The first and the latest cycle that the run has reported.
  std::optional<Span> seen_;
};

VcdWriter::VcdWriter(const std::string& path, const MxuSpec& mxu, Clock clock,
                     const VcdOptions& options)
    : dump_(std::make_unique<Dump>(path, mxu, clock, options)) {}

VcdWriter::~VcdWriter() = default;

void VcdWriter::on_cycle(const GridSnapshot& snapshot) {
  dump_->record_arrays(snapshot.cycle, &snapshot);
}

void VcdWriter::on_stall(Cycles cycle) { dump_->record_arrays(cycle, nullptr); }

void VcdWriter::declare(std::string_view scope, const std::string& name, Read read) {
  dump_->add_unit_signal(scope, name, std::move(read));
}

void VcdWriter::sample(Cycles cycle) { dump_->record_units(cycle); }

void VcdWriter::finish() { dump_->finish(); }

}  // namespace tpusim
