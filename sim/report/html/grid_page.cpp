#include "sim/report/html/grid_page.h"

#include <fmt/format.h>

#include <cmath>

#include "models/array/fold_plan.h"
#include "sim/report/html/page.h"
#include "sim/report/pe_signals.h"
#include "sim/support/error.h"

namespace tpusim {
namespace {

constexpr EnumArray<Dataflow, std::string_view, 3> kWhatStays{{"weight", "output", "input"}};

/// The shortest text that gives the same float back. JSON has no infinity or NaN, so they are text.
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

}  // namespace

GridPage::GridPage(const MxuSpec& mxu, DataType type)
    : mxu_(mxu), type_(type), arrays_(plan_folds(mxu, {.type = type}).arrays) {
  if (const int64_t pes = arrays_ * mxu.rows * mxu.cols; pes > kMaxPagePes) {
    throw InputError("--page",
                     fmt::format("the arrays have {} PEs ({} of {}x{}), and a page takes at most "
                                 "{}; shrink them, as in --set mxu.rows=4 --set mxu.cols=4 --set "
                                 "mxu.count=1, or use --vcd with ranges",
                                 pes, arrays_, mxu.rows, mxu.cols, kMaxPagePes));
  }
}

void GridPage::on_cycle(const GridSnapshot& snapshot) {
  if (std::ssize(frames_) == kMaxPageCycles) {
    throw InputError("--page",
                     fmt::format("the arrays work for more than {} cycles, the most that a page "
                                 "takes; multiply smaller matrices, as in --random 8x8x8, or use "
                                 "--vcd",
                                 kMaxPageCycles));
  }
  frames_.push_back(fmt::format(R"({{"cycle":{},{}}})", snapshot.cycle.count(),
                                format_list("arrays", arrays_, [&](int64_t array) {
                                  return format_array(snapshot, array);
                                })));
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

std::string GridPage::format(std::string_view workload, std::string_view chip) const {
  std::vector<std::string> bits;
  bits.reserve(kPeControlBits.size());
  for (const auto& [name, bit] : kPeControlBits) {
    bits.push_back(fmt::format(R"("{}":{})", name, bit));
  }
  return format_page(
      fmt::format("{} on {}, cycle by cycle", workload, chip),
      fmt::format(R"({{"rows":{},"cols":{},"dataflow":"{}","control_bits":{{{}}},"frames":[{}]}})",
                  mxu_.rows, mxu_.cols, kWhatStays[mxu_.dataflow], fmt::join(bits, ","),
                  fmt::join(frames_, ",\n")),
      {"grid.css", "grid.js"});
}

}  // namespace tpusim
