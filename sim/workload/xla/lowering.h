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
};

/// The instruction's windows, one for each of `count` axes.
std::vector<Window> read_windows(const Instruction& op, size_t count);

/// The operands that a rule accepts besides plain arrays. Each kind includes those before it.
enum class Takes : uint8_t {
  Plain,
  /// Arrays that are still being filled slice by slice; see Value::stack.
  Stacks,
  /// Arrays outside `shard_map`; see Value::global.
  Globals,
};

struct Rule {
  /// An opcode, or a custom call's target.
  std::string_view name;
  Values (*lower)(Call& call);
  Takes takes = Takes::Plain;
};

std::span<const Rule> collective_rules();
std::span<const Rule> control_rules();
std::span<const Rule> contraction_rules();
std::span<const Rule> movement_rules();
std::span<const Rule> ragged_rules();
std::span<const Rule> normalization_rules();
std::span<const Rule> pallas_rules();
std::span<const Rule> reduction_rules();
std::span<const Rule> sharding_rules();
std::span<const Rule> sorting_rules();
std::span<const Rule> update_rules();

/// Returns the first operands unchanged, one for each result.
Values pass_on(Call& call);
/// Lowers a computation that the instruction calls.
Values run_inside(Call& call, const Computation& body, const Values& arguments);

/// The opcode of an instruction, or nothing if the instruction is not elementwise.
std::optional<Opcode> elementwise_opcode(std::string_view name);
/// Lowers an elementwise instruction. Operands of rank 0 are broadcast. Known integers are
/// evaluated, so that a loop's iterations can be counted.
Value lower_elementwise(Call& call, Opcode opcode);
Value elementwise(Emitter& out, Opcode opcode, const Values& operands, DataType type);
/// Evaluates an elementwise instruction on integers, if it is one that counts or indexes.
std::optional<double> fold_integers(const Instruction& op, DataType type,
                                    const std::vector<double>& x);

/// Broadcasts a value to `shape`, in which its axes become the axes `places`.
Value spread(const Value& value, const Shape& shape, const Order& places);
Value transposed(const Value& value, const Order& order);
/// Emits an operator that keeps every axis, but may change its size.
Value resized(Emitter& out, Opcode opcode, const Value& value, const ArrayType& type);
/// Emits a gather or a scatter of windows, whose result has the axes of `type` in order.
Value windows_of(Emitter& out, Opcode opcode, TensorId from, const Value& indices,
                 const ArrayType& type);
/// The first axis along which two shapes differ, or else the last axis.
int changed_axis(const Shape& before, const Shape& after);

Value reduced(Emitter& out, Opcode opcode, Value value, const Order& axes, DataType type);
/// Emits a normalization along one axis. All operands have the same shape.
Value along_axis(Emitter& out, Opcode opcode, const Values& operands, int axis, DataType type);
/// Emits a pooling. `all` has a window for each axis of the value.
Value pooled(Emitter& out, Opcode opcode, const Value& value, const std::vector<Window>& all,
             const ArrayType& type);

Values dot(Call& call);
// In a grouped matmul, each row is taken to pick its group at random.
/// Multiplies rows [r, k] by experts [e, k, n], which gives [r, n].
Value grouped_matmul(Emitter& out, const Value& rows, const Value& experts, DataType type);
/// Sums the products of rows [r, k] and rows [r, n] within each group, which gives [groups, k, n].
Value grouped_outer_product(Emitter& out, const Value& lhs, const Value& rhs, int64_t groups,
                            DataType type);
/// Widens one operand of a product, or both, if the arrays would otherwise multiply them in a
/// narrower type than the program's. The operands are `first` and the next.
void widen_factors(Call& call, size_t first);

/// Lowers a Pallas call to work of the size that its cost estimate states.
Values lower_cost_estimate(Call& call);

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
