// Finds recomputation by value numbering. A product is recomputed if a forward product of the same
// size has read the same values, and a barrier or a loop has put the second product later.
//
// Only sources and products get numbers. Any other tensor takes the highest number among its
// inputs, because the two copies of the work between products may differ: a softmax is one operator
// in the forward pass, and several where the backward pass reads its parts.
#include <algorithm>
#include <map>
#include <tuple>

#include "sim/support/text.h"
#include "sim/workload/xla/roles.h"

namespace tpusim::xla {
namespace {

class RecomputationFinder {
 public:
  RecomputationFinder(Emitted& program, const Usage& usage, int gradient_level)
      : graph_(program.graph),
        levels_(program.levels),
        usage_(usage),
        gradient_level_(gradient_level),
        numbers_(graph_.tensors.size()) {
    for (const auto& [id, use] : usage.sources()) {
      if (element_count(graph_.tensor(id).shape) > 1) {
        numbers_[id] = ++last_number_;
      }
    }
  }

  int run() {
    int first_level = gradient_level_;
    for (Operator& op : graph_.operators) {
      if (op.runs_on_arrays()) {
        number_product(op);
        first_level = op.is_recomputed ? std::min(first_level, levels_[op.result()]) : first_level;
      } else if (slices_data_in_loop(op)) {
        numbers_[op.result()] = ++last_number_;
      } else {
        numbers_[op.result()] =
            numbers_[std::ranges::max(op.inputs, {}, [&](TensorId id) { return numbers_[id]; })];
      }
    }
    return first_level;
  }

 private:
  struct Original {
    int64_t number;
    int level;
  };

  /// Whether the operator takes one iteration's part of an array other than weights. The graph does
  /// not keep a slice's offset, so the parts of all iterations look alike.
  [[nodiscard]] bool slices_data_in_loop(const Operator& op) const {
    const TensorId origin = usage_.origin(op.result());
    return op.opcode == Opcode::Slice && levels_[op.result()] > levels_[op.inputs[0]] &&
           is_in_later_iteration(op) &&
           (origin < 0 || graph_.tensor(origin).kind == TensorKind::Input);
  }

  /// Whether the operator is in any iteration of a loop but the first. Its name has `loop.N/` for
  /// each loop around it.
  static bool is_in_later_iteration(const Operator& op) {
    return std::ranges::any_of(split(op.name, '/'), [](std::string_view part) {
      return part.starts_with("loop.") && part != "loop.0";
    });
  }

  void number_product(Operator& op) {
    const int level = levels_[op.result()];
    const auto [entry, is_new] =
        originals_.try_emplace({numbers_[op.inputs[0]], numbers_[op.inputs[1]],
                                useful_macs(graph_, op), graph_.tensor(op.result()).shape},
                               Original{last_number_ + 1, level});
    const Original& original = entry->second;
    // A loop in the forward pass may multiply one array by each slice of stacked weights, and the
    // backward pass does the same with a gradient. JAX's debug information removes that doubt.
    const bool repeats_forward_work = op.name.find("rematted_computation") != std::string::npos ||
                                      (original.level < gradient_level_ &&
                                       (level >= gradient_level_ || !is_in_later_iteration(op)));
    op.is_recomputed = !is_new && level > original.level && repeats_forward_work;
    last_number_ += is_new ? 1 : 0;
    numbers_[op.result()] = original.number;
  }

  Graph& graph_;
  const std::vector<int>& levels_;
  const Usage& usage_;
  int gradient_level_;
  /// Each tensor's number, or 0 if it depends on no source.
  std::vector<int64_t> numbers_;
  int64_t last_number_ = 0;
  /// The first product with each pair of operands, count of MACs and shape.
  std::map<std::tuple<int64_t, int64_t, int64_t, Shape>, Original> originals_;
};

}  // namespace

int mark_recomputation(Emitted& program, const Usage& usage, int gradient_level) {
  return RecomputationFinder(program, usage, gradient_level).run();
}

}  // namespace tpusim::xla
