// An ONNX file as plain structs, without its weights.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sim/graph/graph.h"
#include "sim/workload/common/declarations.h"

namespace tpusim::onnx {

/// A tensor's elements, of any type, in row-major order. Sizes and indices are far below 2^53, so
/// doubles hold them exactly.
using Values = std::vector<double>;

/// The importer keeps the values of tensors with up to this many elements, which is ample for
/// arithmetic on shapes.
inline constexpr int64_t kMaxKnownElements = 1024;

/// Where the raw bytes of a tensor lie. `length` is 0 if that is not known.
struct DataPlace {
  std::string file;
  int64_t offset = 0;
  int64_t length = 0;
};

struct StoredTensor {
  std::string name;
  Shape shape;
  int64_t type = 0;
  std::optional<Values> values;
  DataPlace data;
};

struct Body;

/// A node's attribute. A single number is stored as a list of one.
struct Attribute {
  Values numbers;
  std::vector<std::string> texts;
  std::optional<StoredTensor> tensor;
  std::shared_ptr<const Body> body;
  /// Inside a function, the name of the call's attribute whose value this attribute takes.
  std::string reference;
};

using NamedAttributes = std::map<std::string, Attribute, std::less<>>;

struct Node {
  std::string name;
  /// The operator's type, preceded by its domain unless that is ONNX's own, and followed by any
  /// ":OVERLOAD".
  std::string type;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  NamedAttributes attributes;
};

/// A dimension is symbolic if it has a name.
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
  /// A function's default values for the attributes that a call leaves out.
  NamedAttributes defaults;
};

struct Model {
  int64_t opset = 0;
  Body main;
  std::map<std::string, Body> functions;
  std::vector<std::string> warnings;
  Declarations declared;
};

/// Reads an ONNX file. Throws an InputError that does not name the file; the caller adds the name.
Model read_model(const std::string& path);

/// Replaces each initializer that is a transposed copy of an embedding table by a Transpose node.
void merge_tied_weights(Model& model);

/// The chip's nearest type to a TensorProto.DataType.
DataType data_type(int64_t onnx_type);

inline constexpr std::string_view kNotOnnx =
    "this is not an ONNX model, or it is cut short; export it again, or fetch the whole file";

/// How deeply messages may nest inside the model's message. A branch or loop takes three levels: a
/// node, an attribute and a graph. The limit allows 32 nested branches or loops, with the types of
/// their outputs.
inline constexpr int kMaxMessageDepth = 128;

/// The file's protobuf message without the elements of its large tensors, which are skipped rather
/// than read. The place of a tensor's raw bytes is given as `external_data` without a location.
std::string read_without_weights(const std::string& path);

/// Every value of the length-delimited field `number` in a serialized message. The compiled schema
/// need not have that field.
std::vector<std::string> raw_field(const std::string& message, int number);

}  // namespace tpusim::onnx
