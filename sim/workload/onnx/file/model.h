// An ONNX file as plain structs, without its weights.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sim/graph/graph.h"

namespace tpusim::onnx {

/// Elements of any type, in row-major order. Sizes and indices are far below 2^53, so are exact.
using Values = std::vector<double>;

/// Tensors up to this size are known by value, which is ample for arithmetic on shapes.
inline constexpr int64_t kMaxKnownElements = 1024;

struct StoredTensor {
  std::string name;
  Shape shape;
  int64_t type = 0;
  std::optional<Values> values;
};

struct Body;

/// A single number is a list of one.
struct Attribute {
  Values numbers;
  std::vector<std::string> texts;
  std::optional<StoredTensor> tensor;
  std::shared_ptr<const Body> body;
  /// Within a function, the attribute of the call that this one stands for.
  std::string reference;
};

using NamedAttributes = std::map<std::string, Attribute, std::less<>>;

struct Node {
  std::string name;
  /// Preceded by its domain, unless that is ONNX's own, and followed by any ":OVERLOAD".
  std::string type;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  NamedAttributes attributes;
};

/// Symbolic if it has a name.
struct Dimension {
  int64_t size = 0;
  std::string name;
};

struct Input {
  std::string name;
  int64_t type = 0;
  std::optional<std::vector<Dimension>> shape;
};

/// The main graph, a branch or a function.
struct Body {
  std::vector<Input> inputs;
  std::vector<StoredTensor> initializers;
  std::vector<Node> nodes;
  std::vector<std::string> outputs;
  /// Of a function, for the attributes that a call leaves out.
  NamedAttributes defaults;
};

struct Model {
  int64_t opset = 0;
  Body main;
  std::map<std::string, Body> functions;
};

/// Throws InputError without the file's name, which the caller adds.
Model read_model(const std::string& path);

/// The nearest type that the chip has to one of TensorProto's.
DataType data_type(int64_t onnx_type);

inline constexpr std::string_view kNotOnnx =
    "this is not an ONNX model, or it is cut short; export it again, or fetch the whole file";

/// Messages inside the model's own. A branch or loop takes three levels: a node, an attribute and a
/// graph. This leaves room for 32 of them, with the types of their outputs.
inline constexpr int kMaxMessageDepth = 128;

/// The file's message, less the elements of its large tensors, which are never read.
std::string read_without_weights(const std::string& path);

/// The contents of a field of a serialized message, which the schema need not know.
std::vector<std::string> later_field(const std::string& message, int number);

}  // namespace tpusim::onnx
