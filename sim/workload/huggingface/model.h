// A transformer as a Hugging Face config.json describes it, whatever its family calls things.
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
  AfterSum,     ///< norm(x + f(x)), and one after the embeddings
  Before,       ///< x + f(norm(x)), and one after the last layer
  Around,       ///< x + norm(f(norm(x))), and one after the last layer
  AfterBranch,  ///< x + norm(f(x)), and one after the last layer
  Parallel,     ///< As Before, but attention and the MLP both read the layer's input
};

enum class ModelHead : uint8_t {
  None,
  Pooler,
  NextToken,
  MaskedToken,
  Pretraining,  ///< MaskedToken, and two classes from the pooler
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

/// What differs from one layer to another.
struct ModelLayer {
  /// Of its attention, or 0.
  int64_t window = 0;
  bool has_experts = false;
  /// Its queries and keys are neither rotated nor normalized.
  bool has_no_positions = false;
};

/// Of the matrices in the layers.
struct Quantization {
  DataType type = DataType::Int8;
  /// The weights that share a scale; 0 for those of one output.
  int64_t scale_block = 0;
  bool experts_only = false;
};

struct TransformerModel {
  std::string name;
  DataType type = DataType::BFloat16;
  int64_t width = 0;

  /// A vision model has these instead of a vocabulary.
  std::optional<ImagePatches> patches;
  int64_t vocabulary = 0;
  int64_t segments = 0;
  bool scales_embeddings = false;
  /// The longest sequence. Without rotary embeddings, a table has a row for each position.
  int64_t positions = 0;
  /// Further rows of that table, which no token uses.
  int64_t reserved_positions = 0;

  Opcode norm = Opcode::LayerNorm;
  NormPlacement placement = NormPlacement::Before;
  Attention attention;
  FeedForward feed_forward;
  std::vector<ModelLayer> layers;
  Experts experts;
  /// Of an encoder whose results every one of `layers` attends to.
  size_t encoder_layers = 0;
  /// Above 0, positions are a learned term of the scores, for so many distances.
  int64_t position_buckets = 0;
  std::optional<Quantization> quantization;

  ModelHead head = ModelHead::None;
  bool ties_head = true;
  bool caps_logits = false;
  int64_t labels = 2;
  /// 0 for `width`.
  int64_t pooler_width = 0;

  std::vector<std::string> warnings;
};

/// Throws InputError without the file's name.
Graph build_transformer(const TransformerModel& model, const WorkloadOptions& options);

}  // namespace tpusim::huggingface
