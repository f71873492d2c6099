// The options that every reader is given besides its file.
#pragma once

#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sim/graph/graph.h"

namespace tpusim {

enum class DecoderPhase : uint8_t { Prefill, Decode };

/// The options that decide a graph's shapes. An option that is not set leaves the workload's own
/// value in place.
struct WorkloadOptions {
  std::optional<int64_t> batch;
  /// The tokens in each example. While decoding, the tokens in the KV cache, including the new one.
  std::optional<int64_t> seq;
  std::optional<int64_t> image_size;
  std::optional<DecoderPhase> phase;
  /// The symbolic dimensions of an ONNX file, or the variables of a trace, by name.
  std::map<std::string, int64_t> dims;
  /// When serving, the number of `seq`'s tokens that are the prompt. If the model has an encoder,
  /// the encoder reads the prompt.
  std::optional<int64_t> prompt;
  /// The names of the arguments that hold an XLA program's examples. If empty, the reader infers
  /// them.
  std::vector<std::string> inputs;
};

/// A shape option other than --batch that the user gave, with the trace variable that it sets.
struct ShapeOption {
  /// The option's flag, such as "--seq".
  std::string_view flag;
  std::string variable;
  int64_t value;
};

std::vector<ShapeOption> given_shape_options(const WorkloadOptions& options);

/// Throws InputError, without a location, if the user gave a shape option whose flag is not in
/// `usable`. `workload` describes the workload in the message, such as "a matmul".
void check_shape_options(const WorkloadOptions& options, std::string_view workload,
                         std::initializer_list<std::string_view> usable = {});

}  // namespace tpusim
