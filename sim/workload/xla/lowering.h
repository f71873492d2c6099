// Interprets a program on symbolic Values instead of numbers, which inlines its calls and unrolls
// its loops.
#pragma once

#include <span>

#include "sim/workload/xla/emitter.h"
#include "sim/workload/xla/work.h"

namespace tpusim::xla {

using Values = std::vector<Value>;

class Lowering;

/// One instruction, as its rule sees it.
struct Call {
  Lowering& lowering;
  Emitter& out;
  const Instruction& op;
  Values operands;

  // operand(), type() and region() throw InputError if the instruction has no such operand, result
  // or region.
  [[nodiscard]] const Value& operand(size_t index) const;
  [[nodiscard]] const ArrayType& type(size_t result = 0) const;
  [[nodiscard]] const Computation& region(size_t index) const;
  /// The attribute `key`, checked to be a list of distinct axes of `shape`.
  [[nodiscard]] Order axes(Key key, const Shape& shape) const;
  [[nodiscard]] int axis(const Shape& shape) const;
  /// The instruction's windows, one for each of `count` axes.
  [[nodiscard]] std::vector<Window> windows(size_t count) const;
};

struct Rule {
  /// An opcode, or a custom call's target.
  std::string_view name;
  Values (*lower)(Call& call);
  /// The rule accepts operands that are still being filled slice by slice; see Value::stack.
  bool takes_stacks = false;
};

std::span<const Rule> control_rules();
std::span<const Rule> contraction_rules();
std::span<const Rule> movement_rules();
std::span<const Rule> reduction_rules();

/// The opcode of an instruction, or nothing if the instruction is not elementwise.
std::optional<Opcode> elementwise_opcode(std::string_view name);
/// Lowers an elementwise instruction. Operands of rank 0 are broadcast. Known integers are
/// evaluated, so that a loop's iterations can be counted.
Value lower_elementwise(Call& call, Opcode opcode);
Value elementwise(Emitter& out, Opcode opcode, const Values& operands, DataType type);

/// Returns the window with `pad_after` set so that the output has exactly `positions` elements.
Window fitted(Window window, int64_t input, int64_t positions);

class Lowering {
 public:
  Lowering(const Module& program, Emitter& out, const Mesh& devices)
      : module(program), mesh(devices), work(program), out_(out), values_(program.types.size()) {}

  /// Lowers a computation. A reduction's body may be given whole arrays in place of its scalars.
  /// Throws TextError.
  Values run(const Computation& body, const Values& arguments);

  const Module& module;
  const Mesh mesh;
  WorkCounter work;

  /// The state that the instructions being lowered inherit from their callers.
  struct Context {
    /// `scope` is the name in the debug information. `path` also has the iteration numbers of the
    /// enclosing loops.
    std::string scope;
    std::string path;
    /// The lowest level that an operator may have, which keeps a loop's iterations in order.
    int level = 0;
    int depth = 0;
    bool is_in_loop = false;
    /// Inside a fusion, arrays are never stored, so their layouts are ignored.
    bool is_fused = false;
  } context;

  /// The context for the computations that `op` calls.
  [[nodiscard]] Context inside(const Instruction& op) const;

 private:
  void step(const Instruction& op);
  Values lower(const Instruction& op);
  [[nodiscard]] const Value& value(ArrayId id) const;
  Value laid_out(const Value& value, const ArrayType& type, TensorId first_new);

  Emitter& out_;
  std::vector<std::optional<Value>> values_;
  int64_t steps_ = 0;
};

}  // namespace tpusim::xla
