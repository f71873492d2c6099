// A transformer as a Hugging Face config.json describes it, whatever its family calls things.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sim/workload/common/options.h"
#include "sim/workload/common/transformer.h"

namespace tpusim::huggingface {

enum class NormPlacement : uint8_t {
  AfterSum,  ///< norm(x + f(x)), and one after the embeddings
  Before,    ///< x + f(norm(x)), and one after the last layer
  Around,    ///< x + norm(f(norm(x))), and one after the last layer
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
  /// One for each layer: its attention's window, or 0.
  std::vector<int64_t> windows;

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
