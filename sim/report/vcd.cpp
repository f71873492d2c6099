#include "sim/report/vcd.h"

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <functional>
#include <iterator>
#include <limits>
#include <utility>
#include <vector>

#include "models/array/fold_plan.h"
#include "sim/report/pe_signals.h"
#include "sim/support/error.h"
#include "sim/support/output_file.h"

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

enum class Kind : uint8_t { Bit, Integer, Real, Count };

constexpr EnumArray<Kind, std::string_view, 4> kDeclarations{
    {"wire 1", "integer 32", "real 64", "reg 64"}};

/// VCD names a signal by a code of printable characters. The clock has the first one, and the other
/// signals are numbered from there in base 94.
constexpr char kClockCode = '!';

std::string code_of(size_t number) {
  constexpr size_t kBase = '~' - kClockCode + 1;
  std::string code;
  for (; number > 0; number /= kBase) {
    code += static_cast<char>(kClockCode + number % kBase);
  }
  return code;
}

struct Signal {
  using Read = std::function<uint64_t(const GridSnapshot&)>;

  Kind kind;
  std::string code;
  Read read;
  std::optional<uint64_t> shown;
};

}  // namespace

class VcdWriter::Dump {
 public:
  Dump(const std::string& path, const MxuSpec& mxu, Clock clock, const VcdOptions& options)
      : path_(path),
        selection_(select(path, mxu, options)),
        clock_(clock),
        dataflow_(mxu.dataflow),
        value_kind_(is_floating(options.type) ? Kind::Real : Kind::Integer),
        max_bytes_(options.max_bytes),
        file_(path) {
    print("$version tpusim $end\n$timescale 1ps $end\n$scope module mxu $end\n");
    print("$var wire 1 {} clock $end\n", kClockCode);
    declare("cycle", Kind::Count, [](const GridSnapshot& now) { return now.cycle.count(); });
    for (int64_t array = selection_.arrays.first; array <= selection_.arrays.last; ++array) {
      declare_array(array);
    }
    print("$upscope $end\n$enddefinitions $end\n");
  }

  /// The registers' values at the end of a cycle are shown from the clock edge that begins that
  /// cycle.
  void record(const GridSnapshot& now) {
    const int64_t cycle = now.cycle.count();
    worked_ = Span{worked_ ? worked_->first : cycle, cycle};
    if (cycle < selection_.cycles.first || cycle > selection_.cycles.last) {
      return;
    }
    const int64_t begin = clock_.edge(now.cycle).count();
    end_ = clock_.edge(now.cycle + Cycles(1)).count();
    print("#{}\n1{}\n", begin, kClockCode);
    for (Signal& signal : signals_) {
      if (const uint64_t value = signal.read(now); signal.shown != value) {
        signal.shown = value;
        print_value(signal, value);
      }
    }
    print("#{}\n0{}\n", (begin + end_) / 2, kClockCode);
    flush();
    if (bytes_ > max_bytes_) {
      throw InputError(path_,
                       fmt::format("the waveform exceeds {} bytes in cycle {}; narrow it with "
                                   "--vcd-cycles, --vcd-rows or --vcd-cols FIRST:LAST",
                                   max_bytes_, cycle));
    }
  }

  void finish() {
    if (!worked_) {
      throw InputError(path_, "no PE grid ran; set mxu.model to clocked or wired");
    }
    if (end_ == 0) {
      throw InputError("--vcd-cycles",
                       fmt::format("the arrays are idle throughout this window; their first "
                                   "cycle of work is {} and their last is {}",
                                   worked_->first, worked_->last));
    }
    print("#{}\n", end_);
    flush();
    file_.commit();
  }

 private:
  template <typename... Args>
  void print(fmt::format_string<Args...> format, Args&&... args) {
    fmt::format_to(std::back_inserter(text_), format, std::forward<Args>(args)...);
  }

  [[nodiscard]] uint32_t bits_of(float value, bool is_sum = false) const {
    return value_kind_ == Kind::Real ? std::bit_cast<uint32_t>(value)
                                     : static_cast<uint32_t>(integer_value(value, is_sum));
  }

  void flush() {
    file_.write({text_.data(), text_.size()});
    bytes_ += std::ssize(text_);
    text_.clear();
  }

  void print_value(const Signal& signal, uint64_t value) {
    if (signal.kind == Kind::Bit) {
      print("{}{}\n", value, signal.code);
    } else if (signal.kind == Kind::Real) {
      // The sign of a computed NaN depends on the host.
      const double real = std::bit_cast<float>(static_cast<uint32_t>(value));
      print("r{} {}\n", std::isnan(real) ? std::fabs(real) : real, signal.code);
    } else {
      print("b{:b} {}\n", value, signal.code);
    }
  }

  void declare(std::string_view name, Kind kind, Signal::Read read) {
    signals_.push_back({kind, code_of(signals_.size() + 1), std::move(read), {}});
    print("$var {} {} {} $end\n", kDeclarations[kind], signals_.back().code, name);
  }

  void declare_array(int64_t array) {
    print("$scope module array_{} $end\n", array);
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
    print("$upscope $end\n");
  }

  void declare_pe(int64_t array, int64_t row, int64_t col) {
    print("$scope module pe_{}_{} $end\n", row, col);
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
    print("$upscope $end\n");
  }

  std::string path_;
  Selection selection_;
  Clock clock_;
  Dataflow dataflow_;
  Kind value_kind_;
  int64_t max_bytes_;
  OutputFile file_;
  std::vector<Signal> signals_;
  fmt::memory_buffer text_;
  int64_t bytes_ = 0;
  std::optional<Span> worked_;
  int64_t end_ = 0;  ///< When the last recorded cycle ends, in picoseconds
};

VcdWriter::VcdWriter(const std::string& path, const MxuSpec& mxu, Clock clock,
                     const VcdOptions& options)
    : dump_(std::make_unique<Dump>(path, mxu, clock, options)) {}

VcdWriter::~VcdWriter() = default;

void VcdWriter::on_cycle(const GridSnapshot& snapshot) { dump_->record(snapshot); }

void VcdWriter::finish() { dump_->finish(); }

}  // namespace tpusim
