// Builds a graph an operator at a time, inferring and checking shapes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <utility>
#include "sim/graph/graph.h"

namespace tpusim {

/// An operator's method returns its result, which has the operator's name and the type of its first
/// floating-point input. Negative axes count from the end. Shapes that do not fit, sizes below 1
/// and overflow throw an InputError that names the layer; a reader adds the file (see `located`).
class GraphBuilder {
 public:
  using Axes = std::vector<int64_t>;
  using Inputs = std::vector<TensorId>;

  explicit GraphBuilder(std::string name = {}, int64_t batch = 1);

  TensorId add_tensor(Tensor tensor);
  /// Only in this way may a size be 0.
  TensorId add_maybe_empty(Tensor tensor);
  TensorId input(const std::string& name, Shape shape, DataType type = DataType::BFloat16);
  TensorId parameter(const std::string& name, Shape shape, DataType type = DataType::BFloat16);
  TensorId constant(const std::string& name, Shape shape, DataType type = DataType::BFloat16);

  /// As in NumPy: leading dimensions are batches and broadcast, and either side may be a vector.
  TensorId matmul(const std::string& name, TensorId lhs, TensorId rhs);
  TensorId einsum(const std::string& name, TensorId lhs, TensorId rhs, MatmulLabels labels);
  /// The windows' sizes are the filter's. shapes.h makes padded and transposed windows.
  TensorId convolution(const std::string& name, TensorId image, TensorId filter,
                       std::vector<Window> windows, int64_t groups = 1,
                       ConvolutionForm form = ConvolutionForm::Forward);

  /// With `axis`, inputs of rank 1 lie along that axis of the others.
  TensorId elementwise(const std::string& name, Opcode opcode, Inputs inputs,
                       std::optional<int64_t> axis = {});
  /// Adds a new parameter along `axis`, as the operator `LAYER/bias`.
  TensorId bias(const std::string& layer, TensorId x, int64_t axis);
  TensorId reduce(const std::string& name, Opcode opcode, TensorId x, const Axes& axes,
                  bool keep_axes = false);
  TensorId pool(const std::string& name, Opcode opcode, TensorId image,
                std::vector<Window> windows);
  /// Statistics of `inputs[0]` over `axes`; the other inputs are its scales and shifts.
  TensorId normalize(const std::string& name, Opcode opcode, Inputs inputs, const Axes& axes);
  /// Creates the scale, shift, mean and variance, one of each for a feature (axis 1).
  TensorId batch_norm(const std::string& name, TensorId x);

  /// One size may be -1, and is then inferred.
  TensorId reshape(const std::string& name, TensorId x, const Shape& shape);
  TensorId transpose(const std::string& name, TensorId x, const Axes& permutation);
  TensorId concat(const std::string& name, Inputs inputs, int64_t axis);
  /// A part of `x` with this shape. The operator's `axes` are those that shrink.
  TensorId slice(const std::string& name, TensorId x, const Shape& shape);
  /// The indices' shape replaces the table's `axis`.
  TensorId gather(const std::string& name, TensorId table, TensorId indices, int64_t axis = 0);
  /// The reverse of `gather`: adds the updates into a table of this shape.
  TensorId scatter(const std::string& name, TensorId updates, TensorId indices, const Shape& table,
                   int64_t axis = 0);

  /// Any operator, without its result. Where the inputs leave its shape open, `stated` gives it.
  /// If an input has no elements there is nothing to compute, and the result is a constant.
  TensorId add(Operator op, const Shape& stated = {});

  /// References last until the next tensor is added.
  [[nodiscard]] const Shape& shape(TensorId id) const { return graph_.tensor(id).shape; }
  Tensor& tensor(TensorId id) { return graph_.tensor(id); }

  /// The operators that `write` adds are one repeat of a block, unless they are inside another.
  template <typename Write>
  auto repeat(const Write& write) {
    const int outer = std::exchange(block_, block_ < 0 ? blocks_++ : block_);
    auto result = write();
    block_ = outer;
    return result;
  }
  void count_idle(int64_t parameters) { graph_.idle_parameters += parameters; }
  [[nodiscard]] TensorId tensor_count() const {
    return static_cast<TensorId>(graph_.tensors.size());
  }
  void warn(std::string warning) { graph_.warnings.push_back(std::move(warning)); }

  [[nodiscard]] bool has_operators() const { return !graph_.operators.empty(); }
  /// Hands over the graph, which must have an operator.
  Graph finish();

 private:
  [[nodiscard]] DataType result_type(const Inputs& inputs) const;
  TensorId push_tensor(Tensor tensor);

  Graph graph_;
  int block_ = -1;
  int blocks_ = 0;
  /// Kept so that the graph's totals are known not to overflow.
  int64_t macs_ = 0;
  int64_t bytes_ = 0;
};

}  // namespace tpusim
