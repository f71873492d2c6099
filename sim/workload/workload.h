// From what the user names to a graph.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "sim/workload/graph.h"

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
};

/// Reads a bundled name, `matmul:MxNxK`, a YAML trace or a SCALE-Sim CSV. Tensors have the file's
/// types, else bfloat16. Throws InputError.
Graph load_workload(const std::string& workload, const WorkloadOptions& options = {});

}  // namespace tpusim
