// Runs a program on Values in place of numbers, which writes out its calls and its loops.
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

  // These throw InputError if there is no such thing.
  [[nodiscard]] const Value& operand(size_t index) const;
  [[nodiscard]] const ArrayType& type(size_t result = 0) const;
  [[nodiscard]] const Computation& region(size_t index) const;
  /// A list of distinct axes of `shape`.
  [[nodiscard]] Order axes(Key key, const Shape& shape) const;
  [[nodiscard]] int axis(const Shape& shape) const;
  /// One for each of so many axes.
  [[nodiscard]] std::vector<Window> windows(size_t count) const;
};

struct Rule {
  /// An opcode, or a custom call's target.
  std::string_view name;
  Values (*lower)(Call& call);
  /// Its operands may still be stacks.
  bool takes_stacks = false;
};

std::span<const Rule> control_rules();
std::span<const Rule> contraction_rules();
std::span<const Rule> movement_rules();
std::span<const Rule> reduction_rules();

/// Not set if the instruction is not elementwise.
std::optional<Opcode> elementwise_opcode(std::string_view name);
/// Operands of rank 0 are broadcast. Integers that are known are worked out, so that loops can be
/// counted.
Value lower_elementwise(Call& call, Opcode opcode);
Value elementwise(Emitter& out, Opcode opcode, const Values& operands, DataType type);

/// The window with the padding after the input that gives exactly so many positions.
Window fitted(Window window, int64_t input, int64_t positions);

class Lowering {
 public:
  Lowering(const Module& program, Emitter& out, const Mesh& devices)
      : module(program), mesh(devices), work(program), out_(out), values_(program.types.size()) {}

  /// A reduction's body may be given whole arrays for its scalars. Throws TextError.
  Values run(const Computation& body, const Values& arguments);

  const Module& module;
  const Mesh mesh;
  WorkCounter work;

  /// What the instructions that are being run inherit from their callers.
  struct Context {
    /// As the debug information has it, and with the numbers of the loops' iterations.
    std::string scope;
    std::string path;
    /// No operator's level is lower, so that iterations stay in order.
    int level = 0;
    int depth = 0;
    bool is_in_loop = false;
    /// Its arrays are never stored, so their layouts mean nothing.
    bool is_fused = false;
  } context;

  /// The context inside the instruction.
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
