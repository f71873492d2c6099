// The one graph that every reader produces and every compiler pass transforms.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "models/base/enum_array.h"
#include "models/numerics/data_type.h"
#include "models/numerics/packing.h"
#include "sim/graph/attention.h"
#include "sim/graph/mesh.h"
#include "sim/graph/opcodes.h"

namespace tpusim {

/// The parts of a training step. Inference is all forward.
enum class Phase : uint8_t { Forward, Backward, Update, Exchange };
template <typename Value>
using PerPhase = EnumArray<Phase, Value, 4>;
inline constexpr PerPhase<std::string_view> kPhaseNames{
    {"forward", "backward", "update", "exchange"}};

using Shape = std::vector<int64_t>;
using TensorId = int;

enum class TensorKind : uint8_t {
  Input,      ///< Given by the host for each step
  Parameter,  ///< Learned, and counted among the model's parameters
  Constant,   ///< Stored with the model but not learned: running statistics, masks, tables
  Activation,
  Gradient,  ///< Of a parameter; made by the compiler
  OptimizerState,
};

/// How tensor parallelism may divide weights.
struct Divisible {
  int axis = 0;
  /// What a device must have whole ones of, and their number.
  std::string_view units;
  int64_t count = 1;
  /// With more devices than units, several may hold the same one.
  bool may_repeat = false;
};

/// The two most minor dimensions are cut into tiles of `sublanes` x `lanes` elements, each stored
/// whole, so they are padded to those multiples.
struct Layout {
  /// The tensor's dimensions, from major to minor.
  std::vector<int> order;
  int64_t sublanes = 1;
  int64_t lanes = 1;

  /// The multiple that the dimension at `position` in `order` is padded to.
  [[nodiscard]] int64_t tile_at(size_t position) const {
    const size_t from_minor = order.size() - 1 - position;
    return from_minor == 0 ? lanes : (from_minor == 1 ? sublanes : 1);
  }

  /// The dimension on the lanes; -1 for a scalar.
  [[nodiscard]] int minor() const { return order.empty() ? -1 : order.back(); }
};

/// Shapes are logical. Images are [batch, features, spatial...]; the compiler picks the order
/// in memory.
struct Tensor {
  std::string name;
  Shape shape;
  DataType type = DataType::BFloat16;
  TensorKind kind = TensorKind::Activation;
  /// A result of the graph. A tensor that no operator reads is one whether or not this is set.
  bool is_output = false;
  /// On the new value of a tensor that is updated in place.
  TensorId replaces = -1;
  Packing packing;
  /// Keys or values that are kept for later tokens.
  bool is_cache = false;
  /// On a constant [queries, keys] that is added to attention's scores: what it holds.
  std::optional<CausalMask> mask;
  /// Set by the compiler, on attention's scores.
  bool is_scores = false;
  /// A parameter that is not to be trained.
  bool is_frozen = false;
  std::optional<Divisible> divisible;
  /// Its first axis is that of a mixture's experts.
  bool is_by_expert = false;
  /// On one device's part of a parameter: the devices that have other parts, and all its elements.
  Mesh shards;
  int64_t whole_elements = 0;
  /// The one that XLA has already chosen for it.
  std::optional<Layout> layout;

  [[nodiscard]] int64_t model_elements() const;
  /// Becomes one of the parts that so many devices along `axis` hold.
  void shard(Shape part, MeshAxis axis, int64_t devices);

  /// Without the padding of any layout.
  [[nodiscard]] Bytes bytes() const;
  [[nodiscard]] Bytes bytes_for(int64_t elements) const {
    return packing.bytes(elements, element_bits(type));
  }
};

/// "2:4". Throws InputError at `place`.
Sparsity parse_sparsity(std::string_view text, const std::string& place);
std::string format_sparsity(Sparsity sparsity);

/// One spatial axis of a convolution or pooling.
struct Window {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  /// The distance between input elements once zeros are put between them.
  int64_t input_dilation = 1;
  /// Of the dilated input. Negative padding crops.
  int64_t pad_before = 0;
  int64_t pad_after = 0;

  bool operator==(const Window&) const = default;
};

/// With B examples, C input features, O output features and G groups:
enum class ConvolutionForm : uint8_t {
  /// [B, C, in...] * [O, C/G, window...] -> [B, O, out...]
  Forward,
  /// [B, C, in...] * [C, O/G, window...] -> [B, O, out...]. The gradient of a forward convolution's
  /// input. The windows describe the equivalent sliding window, so its stride is `input_dilation`.
  Transposed,
  /// [B, C, in...] * [B, O, out...] -> [O, C/G, window...], with the forward convolution's windows.
  /// The sum runs over the examples, so the groups are batch groups.
  FilterGradient,
};

/// A letter for each dimension of a matmul's tensors, as in einsum: "bmk", "kn", "bmn". A letter
/// has one size wherever it stands, at most once in a tensor, and in at least two tensors unless
/// its size is 1.
struct MatmulLabels {
  std::string lhs;
  std::string rhs;
  std::string out;
  /// In a grouped matmul, how many of the rows go to each expert in turn. The rows' letter is then
  /// kRowsLetter, and the experts' is kExpertLetter, which only one tensor has.
  std::vector<int64_t> expert_rows;

  static constexpr char kRowsLetter = 'r';
  static constexpr char kExpertLetter = 'e';
  [[nodiscard]] bool is_experts(char letter) const {
    return letter == kExpertLetter && !expert_rows.empty();
  }

  bool operator==(const MatmulLabels&) const = default;
};

struct ConvolutionAttrs {
  ConvolutionForm form = ConvolutionForm::Forward;
  std::vector<Window> windows;
  int64_t groups = 1;
  bool operator==(const ConvolutionAttrs&) const = default;
};

/// Inputs broadcast as in NumPy, but with an `axis`, those of rank 1 lie along it.
struct ElementwiseAttrs {
  std::optional<int> axis;
  bool operator==(const ElementwiseAttrs&) const = default;
};

/// The result keeps the axes with size 1, or drops them.
struct ReductionAttrs {
  std::vector<int> axes;
  /// On a reduction that the compiler split off a normalization: which of its statistics this is.
  std::optional<size_t> statistic;
  bool operator==(const ReductionAttrs&) const = default;
};

struct PoolingAttrs {
  std::vector<Window> windows;
  bool operator==(const PoolingAttrs&) const = default;
};

/// The statistics are over the axes. Inputs after the first are scales, shifts and the like.
struct NormalizationAttrs {
  std::vector<int> axes;
  bool operator==(const NormalizationAttrs&) const = default;
};

/// Rearranges without arithmetic. The axes are a transpose's permutation, or those that change.
struct MovementAttrs {
  std::vector<int> axes;
  bool operator==(const MovementAttrs&) const = default;
};

/// The inputs are a table and indices into its `axis`.
struct GatherAttrs {
  int axis = 0;
  bool operator==(const GatherAttrs&) const = default;
};

/// The inputs are updates and indices. The result is the table that they are added to.
struct ScatterAttrs {
  int axis = 0;
  bool operator==(const ScatterAttrs&) const = default;
};

struct CollectiveAttrs {
  /// The devices that take part.
  Mesh among;
  /// It sums all its inputs in place, once a step, and only the update waits for it.
  bool of_gradients = false;
  /// If not 0, it is awaited before so many more with its opcode and a limit have started.
  int64_t most_in_flight = 0;
  bool operator==(const CollectiveAttrs&) const = default;
};

/// In the order of OpKind.
using Attributes = std::variant<MatmulLabels, ConvolutionAttrs, ElementwiseAttrs, ReductionAttrs,
                                PoolingAttrs, NormalizationAttrs, MovementAttrs, GatherAttrs,
                                ScatterAttrs, CollectiveAttrs, AttentionAttrs>;

/// For an opcode whose attributes are axes alone. Throws InputError if it takes another number.
Attributes axis_attributes(Opcode opcode, std::vector<int> axes);

struct Operator {
  /// For people. No pass reads it.
  std::string name;
  Opcode opcode = Opcode::Copy;
  /// Those of the opcode's kind, except that the compiler splits a normalization into reductions
  /// and elementwise work, and that a reduction's gradient is elementwise.
  Attributes attributes;
  std::vector<TensorId> inputs;
  /// The operator's loop runs over the first.
  std::vector<TensorId> results;
  Phase phase = Phase::Forward;
  /// Computes the gradient of the opcode. The first input is the gradient of its result.
  bool is_gradient = false;
  /// The number of the repeat of a block that it belongs to, such as a transformer's layer; or -1.
  int block = -1;
  /// It does again, for the backward pass, what the forward pass did.
  bool is_recomputed = false;
  /// The devices that do the very same work, and so share the credit for it.
  int64_t copies = 1;
  /// The bf16 passes that a product asks for, if its operands are fp32.
  int64_t passes = 1;

  [[nodiscard]] OpKind kind() const { return static_cast<OpKind>(attributes.index()); }
  [[nodiscard]] TensorId result() const { return results.front(); }
  [[nodiscard]] bool runs_on_arrays() const {
    return kind() == OpKind::Matmul || kind() == OpKind::Convolution;
  }
  template <typename Attrs>
  [[nodiscard]] const Attrs& as() const {
    return std::get<Attrs>(attributes);
  }
  // Empty for a kind that has none.
  [[nodiscard]] std::span<const int> axes() const;
  [[nodiscard]] std::span<const Window> windows() const;

  bool operator==(const Operator&) const = default;
};

/// The reductions that a normalization, or its gradient, begins with.
std::span<const Statistic> statistics_of(const Operator& op);

/// Operators stand in an order in which they can run.
struct Graph {
  std::string name;
  /// Examples in one run of the graph.
  int64_t batch = 1;
  /// Tokens that one run takes in or generates, over all examples; 0 unless it is a language model.
  int64_t tokens = 0;
  /// The parameters of the experts that a token does not use.
  int64_t idle_parameters = 0;
  std::vector<Tensor> tensors;
  std::vector<Operator> operators;
  /// What the reader wants the user to know.
  std::vector<std::string> warnings;
  /// The model had batch norm, which its exporter folded away or wrote out with fixed statistics.
  bool hides_batch_norm = false;
  /// The types are only the reader's defaults, or those in which a checkpoint is stored, so a
  /// training step chooses its own.
  bool has_open_types = false;
  /// Set if this is already one device's share of a program, with its collectives.
  std::optional<Mesh> mesh;

  /// Whether it has a backward pass.
  [[nodiscard]] bool is_training_step() const;

  [[nodiscard]] const Tensor& tensor(TensorId id) const { return tensors[static_cast<size_t>(id)]; }
  Tensor& tensor(TensorId id) { return tensors[static_cast<size_t>(id)]; }
};

/// The operators that write and read each tensor, by their places in the graph as it is now.
class Users {
 public:
  explicit Users(const Graph& graph);

  /// In order, and once for each input that is the tensor.
  [[nodiscard]] std::span<const size_t> of(TensorId id) const { return readers_[id]; }
  [[nodiscard]] std::optional<size_t> producer(TensorId id) const { return producers_[id]; }

 private:
  std::vector<std::vector<size_t>> readers_;
  std::vector<std::optional<size_t>> producers_;
};

/// Throws std::overflow_error rather than wrap, as do the counts below.
int64_t element_count(const Shape& shape);

/// Useful multiply-accumulates; zero except for matmuls and convolutions. As in PyTorch's count,
/// a tap on padding is useful and a tap between the elements of a dilated input is not.
int64_t useful_macs(const Graph& graph, const Operator& op);

int64_t parameter_count(const Graph& graph);

/// Removes tensors that no operator names any more, and renumbers the others.
void erase_tensors(Graph& graph, const std::vector<TensorId>& unused);

/// "8x3x224x224", or "scalar".
std::string format_shape(const Shape& shape);

/// Checks what every pass relies on and must preserve. Throws std::logic_error, which names the
/// operator, since only a fault of the simulator's own can break it.
void verify(const Graph& graph);

}  // namespace tpusim
