// A Pallas kernel's cost estimate, as operators that run one after another:
//
//   sums that read the operands --> exponentials --> a matmul --> the results are written
//         bytes_accessed           transcendentals     flops
//
// Each step passes one number to the next, so that they stay in order.
#include <algorithm>
#include <cmath>

#include "sim/support/error.h"
#include "sim/workload/xla/lowering.h"

namespace tpusim::xla {
namespace {

double estimated(const Call& call, std::string_view key) {
  constexpr double kMost = 1e18;
  const double value = call.op.setting(key).value_or(0);
  require(value >= 0 && value <= kMost, "the cost estimate has {} {}; it must be from 0 to {}",
          value, key, kMost);
  return value;
}

/// A shape without padding that holds at least this many elements.
Shape rows_of(double elements) {
  constexpr int64_t kLanes = 128;
  return {std::max<int64_t>(1, std::llround(std::ceil(elements / kLanes))), kLanes};
}

class EstimatedWork {
 public:
  EstimatedWork(Emitter& out, DataType type)
      : out_(out), type_(type), last_(out.uniform({{}, type})) {}

  /// Reads an array `passes` times, which need not be a whole number.
  void read(const Value& array, double passes) {
    const Value part =
        windows_of(out_, Opcode::GatherWindows, out_.as_stored(array), out_.uniform({}),
                   {rows_of(real(element_count(array.shape)) * passes), array.type});
    last_ = elementwise(out_, Opcode::Add, {last_, sum(part)}, type_);
  }

  void exponentiate(double count) {
    last_ = sum(elementwise(out_, Opcode::Exp, {filled({rows_of(count), type_})}, type_));
  }

  /// The matmul is as near to a cube as it can be, so that its own traffic is least.
  void multiply(double macs) {
    const auto side = static_cast<int64_t>(std::exp2(std::floor(std::log2(macs) / 3)));
    const Shape shape{std::llround(macs / real(side * side)), side};
    const TensorId product = out_.emit(
        Opcode::Matmul, MatmulLabels{"mk", "kn", "mn"},
        {filled({shape, type_}).tensor, filled({{side, side}, type_}).tensor}, shape, type_);
    last_ = sum(out_.wrap(product, {shape, type_}, {0, 1}));
  }

  Value filled(const ArrayType& type) {
    const TensorId id =
        out_.emit_new({"", Opcode::Broadcast, MovementAttrs{}, {out_.compact(last_, {})}},
                      type.shape, type.element);
    return out_.wrap(id, type, identity_order(type.shape.size()));
  }

 private:
  Value sum(const Value& array) {
    return reduced(out_, Opcode::ReduceSum, array, identity_order(array.shape.size()), type_);
  }

  Emitter& out_;
  DataType type_;
  Value last_;
};

}  // namespace

Values lower_cost_estimate(Call& call) {
  const auto bytes = [](const Shape& shape, DataType type) {
    return bytes_of(type, element_count(shape)).real();
  };
  Values arrays = call.operands;
  std::erase_if(arrays, [](const Value& v) { return element_count(v.shape) <= 1; });
  double operand_bytes = 0;
  for (const Value& array : arrays) {
    operand_bytes += bytes(array.shape, array.type);
  }
  double read_bytes = estimated(call, "bytes_accessed");
  for (size_t i = 0; i < call.op.results.size(); ++i) {
    read_bytes -= bytes(call.type(i).shape, call.type(i).element);
  }
  // Even an estimate of no bytes reads a little of each operand, whose work must come first.
  const double passes = std::max(read_bytes, 1.0) / std::max(operand_bytes, 1.0);
  require(estimated(call, "remote_bytes_transferred") == 0,
          "its cost estimate sends bytes to other devices, but does not say to which; lower the "
          "model with collectives in its place");

  const auto largest =
      std::ranges::max_element(arrays, {}, [](const Value& v) { return element_count(v.shape); });
  EstimatedWork work(call.out, largest == arrays.end() ? call.type().element : largest->type);
  for (const Value& array : arrays) {
    work.read(array, passes);
  }
  if (const double count = estimated(call, "transcendentals"); count >= 1) {
    work.exponentiate(count);
  }
  if (const double macs = estimated(call, "flops") / 2; macs >= 1) {
    work.multiply(macs);
  }
  Values results;
  for (size_t i = 0; i < call.op.results.size(); ++i) {
    results.push_back(work.filled(call.type(i)));
  }
  return results;
}

}  // namespace tpusim::xla
