#include "sim/workload/xla/cpu_rewrites.h"

#include <fmt/core.h>

#include <set>

namespace tpusim::xla {
namespace {

/// The gradient of a depthwise filter becomes a dense convolution, whose diagonal is then picked
/// with an identity matrix.
bool has_identity_mask(const Module& module) {
  std::set<ArrayId> iotas;
  return module.find([&](const Instruction& op) {
    if (op.opcode == "iota") {
      iotas.insert(op.results.begin(), op.results.end());
    }
    return op.word == "EQ" && op.operands.size() == 2 && iotas.contains(op.operands[0]) &&
           iotas.contains(op.operands[1]);
  }) != nullptr;
}

/// The groups of any other filter's gradient become a spatial axis, whose stride is one less than
/// its dilation.
bool has_axis_of_groups(const Instruction& op) {
  const Shape sizes = op.list(Key::WindowSize);
  const Shape strides = op.list(Key::Stride);
  const Shape dilations = op.list(Key::LhsDilation);
  return sizes.size() > 1 && !dilations.empty() && sizes.back() > 1 &&
         dilations.back() == sizes.back() &&
         (strides.empty() ? 1 : strides.back()) == sizes.back() - 1;
}

}  // namespace

void check_cpu_rewrites(const Module& module) {
  // Only a TPU's compiler gives arrays tiles.
  if (!module.is_compiled || std::ranges::any_of(module.types, [](const ArrayType& type) {
        return type.layout.has_value();
      })) {
    return;
  }
  const auto check = [&](std::string_view original, const auto& is_rewritten) {
    if (const Instruction* op = module.find(is_rewritten)) {
      throw TextError{
          op->offset,
          fmt::format(
              "the program was optimized for a CPU, whose compiler has replaced {} with work "
              "that a TPU does not do; save lowered.as_text() without .compile(), or compile it on "
              "a TPU",
              original)};
    }
  };
  const bool is_masked = has_identity_mask(module);
  check("a grouped convolution", [&](const Instruction& op) {
    return op.opcode == "convolution" && (is_masked || has_axis_of_groups(op));
  });
  check("a ragged dot", [](const Instruction& op) {
    return op.opcode == "dot" && op.name.find("ragged_dot") != std::string::npos;
  });
  check("a scatter", [](const Instruction& op) {
    return op.opcode == "while" && op.name.find("/scatter") != std::string::npos;
  });
}

}  // namespace tpusim::xla
