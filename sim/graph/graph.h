// The one graph that every reader produces and every compiler pass transforms.
#pragma once

#include <cstdint>
#include <functional>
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

/// The axis of an image's features.
inline constexpr int kFeatureAxis = 1;

enum class TensorKind : uint8_t {
  Input,      ///< Given by the host for each step
  Parameter,  ///< Learned, and counted among the model's parameters
  Constant,   ///< Stored with the model but not learned: running statistics, masks, tables
  Activation,
  Gradient,  ///< The gradient of a parameter, made by the compiler
  OptimizerState,
};

/// How tensor parallelism may divide weights.
struct Divisible {
  int axis = 0;
  /// The name of the units that a device must hold whole, such as heads, and how many the weights
  /// have.
  std::string_view units;
  int64_t count = 1;
  /// If there are more devices than units, several devices may hold copies of the same unit.
  bool may_repeat = false;
};

/// A tensor's order in memory. The two most minor dimensions are cut into tiles of `sublanes` x
/// `lanes` elements. Tiles are stored whole, so those dimensions are padded to multiples of the
/// tile's sides.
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
  /// The tensor is a result of the graph. A tensor that no operator reads is a result even if this
  /// is not set.
  bool is_output = false;
  /// If this is the new value of a tensor that is updated in place, that tensor; otherwise -1.
  TensorId replaces = -1;
  Packing packing;
  /// The tensor is part of the KV cache: keys or values that are kept for later tokens.
  bool is_cache = false;
  /// If the tensor is a constant [queries, keys] that is added to attention's scores, the mask that
  /// it holds.
  std::optional<CausalMask> mask;
  /// The tensor holds attention's scores. The compiler sets this.
  bool is_scores = false;
  /// XLA has chosen to copy the whole tensor onto the chip before the program computes.
  bool is_prefetched = false;
  /// A parameter that is not to be trained.
  bool is_frozen = false;
  /// A table whose gradient has only the rows that a step looked up, so only those are updated.
  bool has_sparse_gradient = false;
  std::optional<Divisible> divisible;
  /// The tensor's first axis indexes the experts of a mixture of experts.
  bool is_by_expert = false;
  /// If the tensor is one device's shard of a parameter: the devices over which the parameter is
  /// sharded, and the number of elements in the whole parameter.
  Mesh shards;
  int64_t whole_elements = 0;
  /// The layout that XLA has already chosen for the tensor, if any.
  std::optional<Layout> layout;

  [[nodiscard]] int64_t model_elements() const;
  /// Turns the tensor into one shard, of shape `part`, out of `devices` shards along the mesh's
  /// `axis`.
  void shard(Shape part, MeshAxis axis, int64_t devices);

  /// The tensor's size, without the padding of any layout.
  [[nodiscard]] Bytes bytes() const;
  [[nodiscard]] Bytes bytes_for(int64_t elements) const {
    return packing.bytes(elements, element_bits(type));
  }
};

/// Parses text such as "2:4". Throws InputError at `place`.
Sparsity parse_sparsity(std::string_view text, const std::string& place);
std::string format_sparsity(Sparsity sparsity);

/// One spatial axis of a convolution or pooling.
struct Window {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  /// The distance between input elements once zeros are put between them.
  int64_t input_dilation = 1;
  /// The padding is applied to the dilated input. Negative padding crops.
  int64_t pad_before = 0;
  int64_t pad_after = 0;

  bool operator==(const Window&) const = default;
};

/// The forms of a convolution. The shapes below have B examples, C input features, O output
/// features and G groups.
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
/// has the same size wherever it appears. It appears at most once in a tensor, and in at least two
/// tensors unless its size is 1.
struct MatmulLabels {
  std::string lhs;
  std::string rhs;
  std::string out;
  /// In a grouped matmul, the number of rows that go to each expert. The rows are then labelled
  /// kRowsLetter, and the experts kExpertLetter, which appears in only one tensor.
  std::vector<int64_t> expert_rows;
  /// How many rows of all experts hold no token, and only fill an expert to its capacity.
  int64_t padding_rows = 0;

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

/// Inputs broadcast as in NumPy, except that if `axis` is set, inputs of rank 1 run along that
/// axis.
struct ElementwiseAttrs {
  std::optional<int> axis;
  bool operator==(const ElementwiseAttrs&) const = default;
};

/// The result either keeps the reduced axes with size 1, or drops them.
struct ReductionAttrs {
  std::vector<int> axes;
  /// If the compiler split this reduction off a normalization, the index of the statistic that it
  /// computes.
  std::optional<size_t> statistic;
  bool operator==(const ReductionAttrs&) const = default;
};

struct PoolingAttrs {
  std::vector<Window> windows;
  bool operator==(const PoolingAttrs&) const = default;
};

/// The statistics are taken over `axes`. Inputs after the first are scales, shifts and the like.
struct NormalizationAttrs {
  std::vector<int> axes;
  bool operator==(const NormalizationAttrs&) const = default;
};

/// Rearranges data without arithmetic. `axes` is a transpose's permutation, or otherwise the axes
/// whose sizes change.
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
  /// The collective is an all-reduce of gradients: it sums all its inputs in place, once a step,
  /// and only the weight update waits for it.
  bool of_gradients = false;
  /// If not 0, the collective must finish before this many later collectives that also set a limit
  /// have started.
  int64_t most_in_flight = 0;
  bool operator==(const CollectiveAttrs&) const = default;
};

/// The alternatives are in the order of OpKind.
using Attributes = std::variant<MatmulLabels, ConvolutionAttrs, ElementwiseAttrs, ReductionAttrs,
                                PoolingAttrs, NormalizationAttrs, MovementAttrs, GatherAttrs,
                                ScatterAttrs, CollectiveAttrs, AttentionAttrs>;

/// The attributes of an opcode that has no attributes but axes. Throws InputError if the opcode
/// takes a different number of axes.
Attributes axis_attributes(Opcode opcode, std::vector<int> axes);

struct Operator {
  /// The name is used in reports and messages.
  std::string name;
  Opcode opcode = Opcode::Copy;
  /// The attributes of the opcode's OpKind, with two exceptions: the compiler splits a
  /// normalization into reductions and elementwise work, and a reduction's gradient is elementwise.
  Attributes attributes;
  std::vector<TensorId> inputs;
  /// The operator's loop runs over the elements of the first result.
  std::vector<TensorId> results;
  Phase phase = Phase::Forward;
  /// The operator computes the gradient of its opcode. Its first input is the gradient of the
  /// forward result.
  bool is_gradient = false;
  /// The repeat of a block, such as a transformer layer, to which the operator belongs; or -1.
  int block = -1;
  /// The operator repeats forward work for the backward pass.
  bool is_recomputed = false;
  /// The number of devices that do exactly this work. Its useful MACs are divided among them.
  int64_t copies = 1;
  /// The number of bf16 passes that a matmul or convolution asks for, if its operands are fp32.
  int64_t passes = 1;

  [[nodiscard]] OpKind kind() const { return static_cast<OpKind>(attributes.index()); }
  [[nodiscard]] TensorId result() const { return results.front(); }
  [[nodiscard]] bool runs_on_arrays() const {
    return kind() == OpKind::Matmul || kind() == OpKind::Convolution;
  }
  /// Whether the operator is a matmul whose rows are grouped by expert.
  [[nodiscard]] bool is_grouped() const {
    const auto* labels = std::get_if<MatmulLabels>(&attributes);
    return labels != nullptr && !labels->expert_rows.empty();
  }
  /// Whether the operator moves a tensor to or from the host's RAM. In the graph, a scalar stands
  /// for the host's copy.
  [[nodiscard]] bool uses_host() const {
    return opcode == Opcode::Offload || opcode == Opcode::Reload;
  }
  template <typename Attrs>
  [[nodiscard]] const Attrs& as() const {
    return std::get<Attrs>(attributes);
  }
  // axes() and windows() return an empty span for a kind of operator that has none.
  [[nodiscard]] std::span<const int> axes() const;
  [[nodiscard]] std::span<const Window> windows() const;

  bool operator==(const Operator&) const = default;
};

/// The reductions with which a normalization, or its gradient, begins.
std::span<const Statistic> statistics_of(const Operator& op);

/// The operators are in an order in which they can run.
struct Graph {
  std::string name;
  /// Examples in one run of the graph.
  int64_t batch = 1;
  /// Tokens that one run takes in or generates, over all examples; 0 unless the graph is a language
  /// model.
  int64_t tokens = 0;
  /// The parameters of the experts that a token does not use.
  int64_t idle_parameters = 0;
  std::vector<Tensor> tensors;
  std::vector<Operator> operators;
  /// The names of the arguments that the reader took for the examples. Empty if the format itself
  /// says which tensors are inputs.
  std::vector<std::string> example_inputs;
  /// The reader's warnings for the user.
  std::vector<std::string> warnings;
  /// The file lists operators, and does not say which layers they make up.
  bool is_exported = false;
  /// The model had batch norm, which its exporter folded away or wrote out with fixed statistics.
  bool hides_batch_norm = false;
  /// The tensors' types are only the reader's defaults, or the types in which a checkpoint is
  /// stored, so a training step may choose its own.
  bool has_open_types = false;
  /// Set if the graph is already one device's share of a partitioned program, with its collectives.
  std::optional<Mesh> mesh;

  /// Whether the graph has a backward pass.
  [[nodiscard]] bool is_training_step() const;

  [[nodiscard]] const Tensor& tensor(TensorId id) const { return tensors[static_cast<size_t>(id)]; }
  Tensor& tensor(TensorId id) { return tensors[static_cast<size_t>(id)]; }
  /// Invalidates references to the other tensors.
  TensorId add_tensor(Tensor added) {
    tensors.push_back(std::move(added));
    return static_cast<TensorId>(tensors.size()) - 1;
  }
};

/// The operators that write and read each tensor, as indices into the graph's operators at the time
/// of construction.
class Users {
 public:
  explicit Users(const Graph& graph);

  /// The operators that read the tensor, in order. An operator appears once for each of its inputs
  /// that is the tensor.
  [[nodiscard]] std::span<const size_t> of(TensorId id) const {
    return std::span(readers_).subspan(first_readers_[id],
                                       first_readers_[id + 1] - first_readers_[id]);
  }
  [[nodiscard]] std::optional<size_t> producer(TensorId id) const { return producers_[id]; }

 private:
  /// The readers of all tensors, end to end, and where those of each tensor begin.
  std::vector<size_t> readers_;
  std::vector<size_t> first_readers_;
  std::vector<std::optional<size_t>> producers_;
};

/// For each tensor, whether it reaches an operator that `is_target`, directly or through operators
/// for which `passes` holds, which by default are all.
std::vector<bool> leads_to(const Graph& graph,
                           const std::function<bool(const Operator&)>& is_target,
                           const std::function<bool(const Operator&)>& passes = {});

/// The number of elements in a shape. Like the counts below, it throws std::overflow_error rather
/// than wrap.
int64_t element_count(const Shape& shape);

/// Useful multiply-accumulates; zero except for matmuls and convolutions. As in PyTorch's count,
/// a tap on padding is useful and a tap between the elements of a dilated input is not.
int64_t useful_macs(const Graph& graph, const Operator& op);

/// Whether the operator is a convolution, or its gradient, with a group for each input feature.
bool is_depthwise(const Graph& graph, const Operator& op);

int64_t parameter_count(const Graph& graph);

/// Removes tensors that no operator refers to any more, and renumbers the others.
void erase_tensors(Graph& graph, const std::vector<TensorId>& unused);

/// Formats a shape as "8x3x224x224", or as "scalar".
std::string format_shape(const Shape& shape);

/// Checks the invariants that every pass relies on and must preserve. Only a fault in the simulator
/// can break them, so it throws std::logic_error, which names the operator.
void verify(const Graph& graph);

}  // namespace tpusim
