// Writes small ONNX files byte by byte, with the field numbers of onnx.proto.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "sim/support/text.h"
#include "sim/workload/onnx/reader.h"
#include "tests/support/temp_dir.h"

namespace tpusim {

inline std::string varint(uint64_t value) {
  return value < 0x80 ? std::string(1, static_cast<char>(value))
                      : static_cast<char>(value | 0x80) + varint(value >> 7);
}
inline std::string field(uint64_t number, int64_t value) {
  return varint(number << 3) + varint(value);
}
inline std::string field(uint64_t number, std::string_view bytes) {
  return varint(number << 3 | 2) + varint(bytes.size()) + std::string(bytes);
}
inline std::string fields(uint64_t number, const Shape& values) {
  std::string out;
  for (const int64_t value : values) {
    out += field(number, value);
  }
  return out;
}

inline std::string ints(const std::string& name, const Shape& values) {
  return field(5, field(1, name) + fields(8, values));
}
inline std::string number(const std::string& name, int64_t value) {
  return field(5, field(1, name) + field(3, value));
}
inline std::string text(const std::string& name, const std::string& value) {
  return field(5, field(1, name) + field(4, value));
}

/// Lists of names are separated by commas. The model's output is "y".
struct ModelWriter {
  static constexpr int64_t kFloat = 1;
  static constexpr int64_t kInt8 = 3;
  static constexpr int64_t kInt64 = 7;

  int64_t opset = 20;
  std::string graph = field(12, field(1, "y"));
  std::string functions;

  /// Sizes are like "batch,3,8,8".
  ModelWriter& input(const std::string& name, std::string_view sizes, int64_t type = kFloat) {
    std::string shape;
    for (const std::string_view size : split(sizes, ',')) {
      shape += field(1, size.find_first_not_of("0123456789") == std::string_view::npos
                            ? field(1, parse_integer(size, name))
                            : field(2, size));
    }
    graph += field(11, field(1, name) + field(2, field(1, field(1, type) + field(2, shape))));
    return *this;
  }
  ModelWriter& weight(const std::string& name, const Shape& shape, const std::string& bytes = "") {
    graph += field(5, fields(1, shape) + field(2, kFloat) + field(9, bytes) + field(8, name));
    return *this;
  }
  ModelWriter& integers(const std::string& name, const Shape& shape) {
    graph += field(5, fields(1, shape) + field(2, kInt8) + field(8, name));
    return *this;
  }
  ModelWriter& list(const std::string& name, const Shape& values) {
    graph += field(
        5, field(1, std::ssize(values)) + field(2, kInt64) + fields(7, values) + field(8, name));
    return *this;
  }
  static std::string encode(const std::string& type, std::string_view inputs,
                            std::string_view outputs) {
    std::string node = field(4, type);
    for (const std::string_view name : split(inputs, ',')) {
      node += field(1, name);
    }
    for (const std::string_view name : split(outputs, ',')) {
      node += field(2, name);
    }
    return node;
  }
  ModelWriter& node(const std::string& type, std::string_view inputs,
                    std::string_view outputs = "y", const std::string& attributes = "") {
    graph += field(1, encode(type, inputs, outputs) + attributes);
    return *this;
  }

  [[nodiscard]] std::string bytes() const {
    return field(8, field(2, opset)) + field(7, graph) + functions;
  }
  [[nodiscard]] Graph read(const WorkloadOptions& options = {}) const {
    return onnx::read(TempDir().write("model.onnx", bytes()), options);
  }
};

/// The attribute of a Loop whose body takes i, go and h, and gives y, its condition, and then
/// `outputs`.
inline std::string loop_body(ModelWriter body, std::string_view outputs) {
  for (const char* name : {"i", "go", "h"}) {
    body.graph += field(11, field(1, name));
  }
  for (const std::string_view name : split(outputs, ',')) {
    body.graph += field(12, field(1, name));
  }
  return field(5, field(1, "body") + field(6, body.graph));
}

inline ModelWriter with_input(std::string_view sizes, int64_t type = ModelWriter::kFloat) {
  return ModelWriter().input("x", sizes, type);
}

}  // namespace tpusim
