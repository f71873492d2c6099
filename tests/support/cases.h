// Workloads and chips for the tests of whole runs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sim/driver/simulate.h"
#include "tests/support/random.h"

namespace tpusim {

/// `--set` arguments, or other words of a command line.
using Keys = std::vector<std::string>;

inline Keys with(Keys keys, const std::string& key) {
  keys.push_back(key);
  return keys;
}

Graph matmul_graph(int64_t m, int64_t n, int64_t k);

/// `window` serves both axes.
Graph conv_graph(const Shape& image, int64_t filters, Window window, int64_t groups = 1);

/// One matmul, batched matmul or convolution, with sizes up to about `scale`.
Graph random_layer(Random& random, int64_t scale);

/// A small convolutional network with branches, and a head of assorted operators.
Graph random_network(Random& random, std::optional<int64_t> batch = {});

/// `--set` arguments that turn tpu-v3 into a chip with arrays up to `side` a side.
std::vector<std::string> random_chip(Random& random, int64_t side);

/// tpu-v3 with these keys, and with tensors stored without padding.
ChipConfig unpadded_v3(std::vector<std::string> keys = {});

/// For a failure's message.
std::string describe_case(const Result& result, const std::vector<std::string>& keys);

}  // namespace tpusim
