#include "sim/workload/xla/work.h"

#include <algorithm>
#include <array>

#include "models/base/integer.h"
#include "sim/support/text.h"
#include "sim/workload/xla/text/scanner.h"

namespace tpusim::xla {
namespace {

/// A TPU does a few hundred MACs in the time that an element takes to come from HBM.
constexpr double kMacsPerElement = 256;

/// These instructions only change how an array is read.
constexpr auto kRelabellings = std::to_array<std::string_view>(
    {"broadcast", "reshape", "bitcast", "constant", "tuple", "get_tuple_element", "opt_barrier"});
constexpr auto kCalls = std::to_array<std::string_view>(
    {"call", "fusion", "async", "manual_computation", "conditional"});

double elements_of(const Module& module, ArrayId id) {
  return real(element_count(module.types[id].shape));
}

/// A slice or a gather reads only the elements that it returns, and an update writes only its new
/// part.
double elements_moved(const Module& module, const Instruction& op) {
  if (op.opcode == "slice" || op.opcode == "dynamic_slice" || op.opcode == "gather") {
    return elements_of(module, op.results[0]);
  }
  const bool is_update = op.opcode == "dynamic_update_slice" || op.opcode == "scatter";
  double most = is_update ? 0 : elements_of(module, op.results[0]);
  for (size_t index = is_update ? 1 : 0; index < op.operands.size(); ++index) {
    most = std::max(most, elements_of(module, op.operands[index]));
  }
  return most;
}

/// Each element of a product's result takes one MAC for each step along the summed axes.
double product_macs(const Module& module, const Instruction& op) {
  const bool is_convolution = op.opcode == "convolution";
  if (op.operands.size() < 2 || (!is_convolution && !op.opcode.ends_with("dot"))) {
    return 0;
  }
  const Shape& rhs = module.types[op.operands[1]].shape;
  // A convolution's labels are like "b01f_01io->b01f".
  const std::string labels = op.word.substr(op.word.find('_') + 1);
  const Shape contracting = op.list(Key::RhsContracting);
  double count = elements_of(module, op.results[0]);
  for (size_t axis = 0; axis < rhs.size(); ++axis) {
    const bool is_summed = is_convolution
                               ? axis != labels.find('o')
                               : std::ranges::count(contracting, static_cast<int64_t>(axis)) > 0;
    count *= is_summed ? real(rhs[axis]) : 1;
  }
  // The zeros between the elements of a dilated input are not multiplied.
  for (const int64_t dilation : op.list(Key::LhsDilation)) {
    count /= real(std::max<int64_t>(dilation, 1));
  }
  return count;
}

}  // namespace

WorkCounter::WorkCounter(const Module& module) : module_(module) {
  for (const Computation& body : module.computations) {
    for (const Instruction& op : body.instructions) {
      if (op.literal && !op.results.empty() && !is_floating(module.types[op.results[0]].element)) {
        literals_[op.results[0]] = *op.literal;
      }
    }
  }
}

double WorkCounter::of_computation(size_t index, int depth) {
  if (depth > kMaxNesting) {
    return 0;
  }
  // The entry is made before the count, so that a function that calls itself finds it and the
  // recursion ends.
  const auto [entry, is_new] = counted_.try_emplace(index, 0);
  if (is_new) {
    for (const Instruction& op : module_.computations[index].instructions) {
      entry->second += of_instruction(op, depth);
    }
  }
  return entry->second;
}

double WorkCounter::of_instruction(const Instruction& op, int depth) {
  if (op.opcode == "while" && op.regions.size() == 2) {
    return iterations(op) * of_computation(op.regions[1], depth + 1);
  }
  double work = 0;
  if (find_name(op.opcode, kCalls)) {
    for (const size_t region : op.regions) {
      work = std::max(work, of_computation(region, depth + 1));
    }
  } else if (!find_name(op.opcode, kRelabellings) && !op.results.empty()) {
    work = product_macs(module_, op) + kMacsPerElement * elements_moved(module_, op);
  }
  return work;
}

/// Estimates a loop's iterations. The condition of a loop such as lax.scan compares its counter
/// with a constant, which is the count.
double WorkCounter::iterations(const Instruction& loop) const {
  double count = 1;
  for (const Instruction& op : module_.computations[loop.regions[0]].instructions) {
    for (const ArrayId id : op.operands) {
      count = std::max(count, literals_.contains(id) ? literals_.at(id) : 1);
    }
  }
  return count;
}

}  // namespace tpusim::xla
