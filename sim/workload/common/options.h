// What every reader is given besides its file.
#pragma once

#include <initializer_list>
#include <map>
#include <optional>
#include <string>

#include "sim/graph/graph.h"

namespace tpusim {

enum class DecoderPhase : uint8_t { Prefill, Decode };

/// The options that decide a graph's shapes. One that is not set keeps the workload's own value.
struct WorkloadOptions {
  std::optional<int64_t> batch;
  /// Tokens in each example; while decoding, those in the KV cache, the new one included.
  std::optional<int64_t> seq;
  std::optional<int64_t> image_size;
  std::optional<DecoderPhase> phase;
  /// The symbolic dimensions of an ONNX file, or the variables of a trace, by name.
  std::map<std::string, int64_t> dims;
  /// When serving: how many of `seq` are the prompt, which an encoder reads if the model has one.
  std::optional<int64_t> prompt;
};

/// An option other than --batch that the user gave, as the variable of a trace that it sets.
struct ShapeOption {
  /// "--seq"
  std::string_view flag;
  std::string variable;
  int64_t value;
};

std::vector<ShapeOption> given_shape_options(const WorkloadOptions& options);

/// Throws InputError, without a place, if one is given whose flag is not among `usable`. `workload`
/// is what the message calls it: "a matmul".
void check_shape_options(const WorkloadOptions& options, std::string_view workload,
                         std::initializer_list<std::string_view> usable = {});

}  // namespace tpusim
