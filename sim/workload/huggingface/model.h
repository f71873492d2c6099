// A transformer as a Hugging Face config.json describes it, independent of each family's names for
// the keys.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sim/workload/common/attention.h"
#include "sim/workload/common/experts.h"
#include "sim/workload/common/options.h"
#include "sim/workload/common/transformer.h"

namespace tpusim::huggingface {

enum class NormPlacement : uint8_t {
  AfterSum,     ///< norm(x + f(x)), plus a norm after the embeddings
  Before,       ///< x + f(norm(x)), plus a norm after the last layer
  Around,       ///< x + norm(f(norm(x))), plus a norm after the last layer
  AfterBranch,  ///< x + norm(f(x)), plus a norm after the last layer
  Parallel,     ///< As Before, but attention and the MLP both read the layer's input
};

enum class ModelHead : uint8_t {
  None,
  Pooler,
  NextToken,
  MaskedToken,
  Pretraining,  ///< MaskedToken, plus a two-class head on the pooler
  SequenceClass,
  TokenClass,
  AnswerSpan,
  ImageClass,
};

struct ImagePatches {
  int64_t channels = 0;
  /// Height and width.
  Shape image;
  Shape patch;
};

/// The settings that can differ from one layer to another.
struct ModelLayer {
  /// The window of the layer's attention, or 0 for none.
  int64_t window = 0;
  bool has_experts = false;
  /// The layer's queries and keys get neither rotary embeddings nor a norm.
  bool has_no_positions = false;
};

struct TransformerModel {
  std::string name;
  DataType type = DataType::BFloat16;
  int64_t width = 0;

  /// A vision model has patches instead of a vocabulary.
  std::optional<ImagePatches> patches;
  int64_t vocabulary = 0;
  int64_t segments = 0;
  bool scales_embeddings = false;
  /// The longest sequence. Without rotary embeddings, a table has a row for each position.
  int64_t positions = 0;
  /// Extra rows of the position table, which no token uses.
  int64_t reserved_positions = 0;

  Opcode norm = Opcode::LayerNorm;
  NormPlacement placement = NormPlacement::Before;
  Attention attention;
  FeedForward feed_forward;
  std::vector<ModelLayer> layers;
  Experts experts;
  /// The number of encoder layers in an encoder-decoder model, and otherwise 0. Each of `layers`
  /// attends to the encoder's output.
  size_t encoder_layers = 0;
  /// If above 0, the scores get a learned relative position bias, with this many buckets of
  /// distance.
  int64_t position_buckets = 0;
  /// A decoder's layers, in which each token attends to later tokens too. A layer's window is then
  /// the number of tokens on each side.
  bool is_bidirectional = false;

  ModelHead head = ModelHead::None;
  bool ties_head = true;
  bool caps_logits = false;
  int64_t labels = 2;
  /// The pooler's output features, or 0 to use `width`.
  int64_t pooler_width = 0;

  std::vector<std::string> warnings;
};

/// Builds the model's graph. Throws an InputError that does not name the file; the caller adds the
/// name.
Graph build_transformer(const TransformerModel& model, const WorkloadOptions& options);

}  // namespace tpusim::huggingface
