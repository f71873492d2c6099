#include "sim/report/html/grid_page.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "models/array/fold_plan.h"
#include "sim/report/html/page.h"
#include "sim/report/pe_signals.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

/// The page shows at most this many rows and columns of each matrix.
constexpr int64_t kShownSide = 32;
/// A NaN that the arrays never produce. It marks a sum that has not been written yet.
constexpr uint32_t kUntouched = 0x7fc5a5a5;

constexpr EnumArray<Dataflow, std::string_view, 3> kStationaryOperands{
    {"weight", "output", "input"}};

/// The shortest text that parses back to the same float. Infinity and NaN become strings, since
/// JSON has no such numbers.
std::string format_value(float value, DataType type, bool is_sum = false) {
  if (!is_floating(type)) {
    return std::to_string(integer_value(value, is_sum));
  }
  if (std::isnan(value)) {
    return R"("NaN")";
  }
  return std::isinf(value) ? fmt::format(R"("{}")", value) : fmt::format("{}", value);
}

template <typename Element>
std::string format_list(std::string_view name, int64_t size, Element element) {
  std::vector<std::string> elements;
  elements.reserve(size);
  for (int64_t i = 0; i < size; ++i) {
    elements.push_back(element(i));
  }
  return fmt::format(R"("{}":[{}])", name, fmt::join(elements, ","));
}

/// A matrix as JSON: its sizes, and the elements of its top left corner.
template <typename Element>
std::string format_matrix(int64_t rows, int64_t cols, Element element) {
  const int64_t width = std::min(cols, kShownSide);
  return fmt::format(R"({{"rows":{},"cols":{},"width":{},{}}})", rows, cols, width,
                     format_list("values", std::min(rows, kShownSide) * width,
                                 [&](int64_t i) { return element(i / width, i % width); }));
}

}  // namespace

GridPage::GridPage(const MxuSpec& mxu, DataType type)
    : mxu_(mxu), type_(type), arrays_(plan_folds(mxu, {.type = type}).arrays) {
  if (const int64_t pes = arrays_ * mxu.rows * mxu.cols; pes > kMaxPagePes) {
    throw InputError("--page",
                     fmt::format("the MXUs have {} PEs ({} of {}x{}), and a page takes at most "
                                 "{}; shrink them, as in --set mxu.rows=4 --set mxu.cols=4 --set "
                                 "mxu.count=1, or use --vcd with ranges",
                                 pes, arrays_, mxu.rows, mxu.cols, kMaxPagePes));
  }
}

void GridPage::watch(const MatrixBlock& product) {
  product_ = product;
  const auto operand = [](MatrixView<const float> values, int64_t rows, int64_t cols) {
    return format_matrix(rows, cols, [&](int64_t row, int64_t col) {
      return format_value(values.at(row, col), DataType::Float32);
    });
  };
  operands_ = fmt::format(R"("A":{},"B":{})", operand(product.values.lhs, product.m, product.k),
                          operand(product.values.rhs, product.k, product.n));
  // Marking the sums is safe, since the first fold of each sum overwrites the mark.
  const int64_t width = std::min(product.n, kShownSide);
  seen_.assign(std::min(product.m, kShownSide) * width, kUntouched);
  for (int64_t i = 0; i < std::ssize(seen_); ++i) {
    product.values.sums.at(i / width, i % width) = std::bit_cast<float>(kUntouched);
  }
}

std::string GridPage::format_arrivals() {
  const int64_t width = std::min(product_.n, kShownSide);
  std::vector<std::string> arrivals;
  for (int64_t i = 0; i < std::ssize(seen_); ++i) {
    const float sum = product_.values.sums.at(i / width, i % width);
    if (std::exchange(seen_[i], std::bit_cast<uint32_t>(sum)) != std::bit_cast<uint32_t>(sum)) {
      arrivals.push_back(fmt::format("[{},{}]", i, format_value(sum, type_, true)));
    }
  }
  return fmt::format("[{}]", fmt::join(arrivals, ","));
}

void GridPage::on_cycle(const GridSnapshot& snapshot) {
  if (std::ssize(frames_) == kMaxPageCycles) {
    throw InputError("--page",
                     fmt::format("the MXUs work for more than {} cycles, the most that a page "
                                 "takes; multiply smaller matrices, as in --random 8x8x8, or use "
                                 "--vcd",
                                 kMaxPageCycles));
  }
  frames_.push_back(fmt::format(
      R"({{"cycle":{},"arrived_before":{},{}}})", snapshot.cycle.count(), format_arrivals(),
      format_list("arrays", arrays_,
                  [&](int64_t array) { return format_array(snapshot, array); })));
}

std::string GridPage::format_array(const GridSnapshot& snapshot, int64_t array) const {
  const GridInputs& in = snapshot.inputs[array];
  const GridOutputs& out = snapshot.outputs[array];
  const int64_t pes = mxu_.rows * mxu_.cols;
  const auto pe = [&](int64_t i) { return snapshot.pe(array, i / mxu_.cols, i % mxu_.cols); };
  std::vector<std::string> lists{
      format_list("west", mxu_.rows, [&](int64_t i) { return format_value(in.west[i], type_); }),
      format_list("north", mxu_.cols, [&](int64_t i) { return format_value(in.north[i], type_); }),
      format_list("south", mxu_.cols,
                  [&](int64_t i) {
                    return out.valid[i] != 0 ? format_value(out.south[i], type_, true) : "null";
                  }),
      format_list("control", pes, [&](int64_t i) { return std::to_string(pe(i).control); })};
  for (const auto& [name, member] : kPeRegisters) {
    lists.push_back(format_list(name, pes, [&, field = member](int64_t i) {
      return format_value(pe(i).*field, type_, holds_sum(field, mxu_.dataflow));
    }));
  }
  return fmt::format("{{{}}}", fmt::join(lists, ","));
}

std::string GridPage::format(std::string_view workload, std::string_view chip,
                             std::span<const double> sums) const {
  const std::string product = format_matrix(product_.m, product_.n, [&](int64_t row, int64_t col) {
    const double sum = sums[row * product_.n + col];
    return is_floating(type_) ? format_value(static_cast<float>(sum), type_) : fmt::to_string(sum);
  });
  std::vector<std::string> bits;
  bits.reserve(kPeControlBits.size());
  for (const auto& [name, bit] : kPeControlBits) {
    bits.push_back(fmt::format(R"("{}":{})", name, bit));
  }
  return format_page(
      fmt::format("{} on {}, cycle by cycle", workload, chip),
      fmt::format(
          R"({{"rows":{},"cols":{},"dataflow":"{}","control_bits":{{{}}},{},"C":{},"frames":[{}]}})",
          mxu_.rows, mxu_.cols, kStationaryOperands[mxu_.dataflow], fmt::join(bits, ","), operands_,
          product, fmt::join(frames_, ",\n")),
      {"grid.css", "grid.js"});
}

}  // namespace tpusim
