// Builds a graph an operator at a time, inferring and checking shapes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <utility>
#include "sim/graph/graph.h"

namespace tpusim {

/// Each operator's method returns the result tensor, which has the operator's name and the type of
/// its first floating-point input. Negative axes count from the end. Shapes that do not fit, sizes
/// below 1 and overflow throw an InputError that names the layer; a reader adds the file's name
/// (see `located`).
class GraphBuilder {
 public:
  using Axes = std::vector<int64_t>;
  using Inputs = std::vector<TensorId>;

  explicit GraphBuilder(std::string name = {}, int64_t batch = 1);

  TensorId add_tensor(Tensor tensor);
  /// Like add_tensor(), but a dimension may have size 0. No other method allows that.
  TensorId add_maybe_empty(Tensor tensor);
  TensorId input(const std::string& name, Shape shape, DataType type = DataType::BFloat16);
  TensorId parameter(const std::string& name, Shape shape, DataType type = DataType::BFloat16);
  TensorId constant(const std::string& name, Shape shape, DataType type = DataType::BFloat16);

  /// As in NumPy: leading dimensions are batches and broadcast, and either side may be a vector.
  TensorId matmul(const std::string& name, TensorId lhs, TensorId rhs);
  TensorId einsum(const std::string& name, TensorId lhs, TensorId rhs, MatmulLabels labels);
  /// The windows take their sizes from the filter. shapes.h has helpers for padded and transposed
  /// windows.
  TensorId convolution(const std::string& name, TensorId image, TensorId filter,
                       std::vector<Window> windows, int64_t groups = 1,
                       ConvolutionForm form = ConvolutionForm::Forward);

  /// If `axis` is given, inputs of rank 1 are broadcast along that axis of the other inputs.
  TensorId elementwise(const std::string& name, Opcode opcode, Inputs inputs,
                       std::optional<int64_t> axis = {});
  /// Adds a new parameter along `axis`, as the operator `LAYER/bias`.
  TensorId bias(const std::string& layer, TensorId x, int64_t axis);
  TensorId reduce(const std::string& name, Opcode opcode, TensorId x, const Axes& axes,
                  bool keep_axes = false);
  TensorId pool(const std::string& name, Opcode opcode, TensorId image,
                std::vector<Window> windows);
  /// Normalizes `inputs[0]` with its statistics over `axes`. The other inputs are the scales and
  /// shifts.
  TensorId normalize(const std::string& name, Opcode opcode, Inputs inputs, const Axes& axes);
  /// Also creates the scale, shift, mean and variance, each with one element for each feature (axis
  /// 1).
  TensorId batch_norm(const std::string& name, TensorId x);

  /// One size may be -1, and is then inferred.
  TensorId reshape(const std::string& name, TensorId x, const Shape& shape);
  TensorId transpose(const std::string& name, TensorId x, const Axes& permutation);
  TensorId concat(const std::string& name, Inputs inputs, int64_t axis);
  /// Takes a part of `x` that has the given shape. The operator's `axes` are the axes that shrink.
  TensorId slice(const std::string& name, TensorId x, const Shape& shape);
  /// The indices' shape replaces the table's `axis`.
  TensorId gather(const std::string& name, TensorId table, TensorId indices, int64_t axis = 0);
  /// The reverse of `gather`: adds the updates into a table of this shape.
  TensorId scatter(const std::string& name, TensorId updates, TensorId indices, const Shape& table,
                   int64_t axis = 0);

  /// Adds any operator, and creates its result. `stated` gives the result's shape where the inputs
  /// do not determine it. If an input has no elements there is nothing to compute, and the result
  /// is a constant.
  TensorId add(Operator op, const Shape& stated = {});

  /// The references that shape() and tensor() return are valid until the next tensor is added.
  [[nodiscard]] const Shape& shape(TensorId id) const { return graph_.tensor(id).shape; }
  Tensor& tensor(TensorId id) { return graph_.tensor(id); }

  /// Marks the operators that `write` adds as one repeat of a block, such as one transformer layer.
  /// A nested call stays in the outer repeat.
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
  /// Returns the finished graph, which must have at least one operator.
  Graph finish();

 private:
  [[nodiscard]] DataType result_type(const Inputs& inputs) const;
  TensorId push_tensor(Tensor tensor);

  Graph graph_;
  int block_ = -1;
  int blocks_ = 0;
  /// Running totals, kept only to detect a graph whose MACs or bytes would overflow.
  int64_t macs_ = 0;
  int64_t bytes_ = 0;
};

}  // namespace tpusim
