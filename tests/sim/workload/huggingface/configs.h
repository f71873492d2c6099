#pragma once

#include <algorithm>
#include <stdexcept>
#include <string>
#include <string_view>

#include "sim/graph/graph.h"
#include "sim/workload/common/options.h"
#include "sim/workload/workload.h"
#include "tests/support/temp_dir.h"

namespace tpusim {

/// The keys of a small decoder. Each of its two layers has four 256 x 256 matrices in its
/// attention, and three 256 x 512 matrices in its MLP.
inline constexpr std::string_view kSmallDecoder =
    R"("hidden_size": 256, "intermediate_size": 512, "num_hidden_layers": 2, "head_dim": 64,
       "num_attention_heads": 4, "num_key_value_heads": 4, "vocab_size": 1000)";

inline std::string small_config(const std::string& type, const std::string& keys = "") {
  return R"({"model_type": ")" + type + "\", " + std::string(kSmallDecoder) +
         (keys.empty() ? "" : ", ") + keys + "}";
}

inline Graph load_config(const std::string& text, const WorkloadOptions& options = {.seq = 16}) {
  return load_workload(TempDir().write("config.json", text), options);
}

inline Tensor tensor_named(const Graph& graph, const std::string& name) {
  const auto found = std::ranges::find(graph.tensors, name, &Tensor::name);
  if (found == graph.tensors.end()) {
    throw std::out_of_range("no tensor " + name);
  }
  return *found;
}

}  // namespace tpusim
