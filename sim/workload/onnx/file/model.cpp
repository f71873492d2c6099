#include "sim/workload/onnx/file/model.h"

#include <google/protobuf/io/coded_stream.h>
#include <onnx.pb.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <filesystem>
#include <set>

#include "models/numerics/rounding.h"
#include "sim/support/error.h"

namespace tpusim::onnx {
namespace {

using Proto = ::onnx::TensorProto;

// Fields of onnx.proto that are missing from the oldest schema against which this file must build.
constexpr int kNodeOverload = 8;
constexpr int kFunctionDefaults = 11;
constexpr int kFunctionOverload = 13;

constexpr uint64_t kMaxFileBytes = uint64_t{1} << 56;

template <typename Element>
Values decode(const std::string& bytes) {
  std::vector<Element> elements(bytes.size() / sizeof(Element));
  std::copy_n(bytes.data(), elements.size() * sizeof(Element),
              reinterpret_cast<char*>(elements.data()));
  return {elements.begin(), elements.end()};
}

template <typename List>
Values numbers(const List& list) {
  return {list.begin(), list.end()};
}

Values from_halves(Values values, float (*from_bits)(uint16_t)) {
  std::ranges::transform(values, values.begin(), [&](double bits) {
    return from_bits(static_cast<uint16_t>(static_cast<int32_t>(bits)));
  });
  return values;
}

Values typed_values(const Proto& tensor) {
  const std::string& raw = tensor.raw_data();
  const auto either = [&](auto decoder, const auto& list) {
    return raw.empty() ? numbers(list) : decoder(raw);
  };
  switch (tensor.data_type()) {
    case Proto::FLOAT:
      return either(decode<float>, tensor.float_data());
    case Proto::DOUBLE:
      return either(decode<double>, tensor.double_data());
    case Proto::INT64:
      return either(decode<int64_t>, tensor.int64_data());
    case Proto::INT32:
      return either(decode<int32_t>, tensor.int32_data());
    case Proto::UINT64:
      return either(decode<uint64_t>, tensor.uint64_data());
    case Proto::UINT32:
      return either(decode<uint32_t>, tensor.uint64_data());
    case Proto::INT16:
      return either(decode<int16_t>, tensor.int32_data());
    case Proto::UINT16:
      return either(decode<uint16_t>, tensor.int32_data());
    case Proto::INT8:
      return either(decode<int8_t>, tensor.int32_data());
    case Proto::UINT8:
    case Proto::BOOL:
      return either(decode<uint8_t>, tensor.int32_data());
    case Proto::FLOAT16:
      return from_halves(either(decode<uint16_t>, tensor.int32_data()), float16_from_bits);
    case Proto::BFLOAT16:
      return from_halves(either(decode<uint16_t>, tensor.int32_data()), bfloat16_from_bits);
    default:
      return {};
  }
}

/// The place's file is as the model names it, and is empty for the model's own file.
DataPlace data_place(const Proto& proto) {
  DataPlace place;
  for (const auto& entry : proto.external_data()) {
    const std::string& value = entry.value();
    if (entry.key() == "location") {
      place.file = value;
    } else if (uint64_t number = 0;
               (entry.key() == "offset" || entry.key() == "length") &&
               std::from_chars(value.data(), value.data() + value.size(), number).ec ==
                   std::errc() &&
               number < kMaxFileBytes) {
      (entry.key() == "offset" ? place.offset : place.length) = static_cast<int64_t>(number);
    }
  }
  return place;
}

/// The path of the file that holds a tensor. ONNX allows only files within the model's folder.
std::string data_path(const std::string& model, const std::filesystem::path& location) {
  if (location.empty()) {
    return model;
  }
  const bool escapes = location.is_absolute() || *location.lexically_normal().begin() == "..";
  return escapes ? "" : (std::filesystem::path(model).parent_path() / location).string();
}

StoredTensor convert(const Proto& proto) {
  StoredTensor tensor{proto.name(), {proto.dims().begin(), proto.dims().end()}, proto.data_type()};
  tensor.data = data_place(proto);
  const int64_t count = element_count(tensor.shape);
  if (count <= kMaxKnownElements) {
    if (Values values = typed_values(proto); std::ssize(values) == count) {
      tensor.values = std::move(values);
    }
  }
  return tensor;
}

Body convert(const ::onnx::GraphProto& proto);

Attribute convert(const ::onnx::AttributeProto& proto) {
  Attribute attribute{
      .numbers = proto.ints().empty() ? numbers(proto.floats()) : numbers(proto.ints()),
      .texts = {proto.strings().begin(), proto.strings().end()},
      .reference = proto.ref_attr_name()};
  // Writers that follow proto3 omit a field whose value is zero.
  if (proto.has_i() || proto.type() == ::onnx::AttributeProto::INT) {
    attribute.numbers = {static_cast<double>(proto.i())};
  } else if (proto.has_f() || proto.type() == ::onnx::AttributeProto::FLOAT) {
    attribute.numbers = {proto.f()};
  } else if (proto.has_s()) {
    attribute.texts = {proto.s()};
  } else if (proto.has_t()) {
    attribute.tensor = convert(proto.t());
  } else if (proto.has_g()) {
    attribute.body = std::make_shared<Body>(convert(proto.g()));
  }
  return attribute;
}

std::string qualified(const std::string& domain, const std::string& name) {
  return domain.empty() || domain == "ai.onnx" ? name : domain + "." + name;
}

std::string overload(const google::protobuf::MessageLite& message, int number) {
  const std::vector<std::string> names = raw_field(message.SerializeAsString(), number);
  return names.empty() || names.back().empty() ? "" : ":" + names.back();
}

template <typename List>
std::vector<Node> convert_nodes(const List& list) {
  std::vector<Node> nodes;
  for (const ::onnx::NodeProto& proto : list) {
    nodes.push_back({proto.name(),
                     qualified(proto.domain(), proto.op_type()) +
                         (proto.domain().empty() ? "" : overload(proto, kNodeOverload)),
                     {proto.input().begin(), proto.input().end()},
                     {proto.output().begin(), proto.output().end()}});
    for (const auto& attribute : proto.attribute()) {
      nodes.back().attributes[attribute.name()] = convert(attribute);
    }
  }
  return nodes;
}

Input convert(const ::onnx::ValueInfoProto& proto) {
  const auto& type = proto.type().tensor_type();
  Input input{proto.name(), type.elem_type()};
  if (type.has_shape()) {
    std::vector<Dimension> shape;
    for (const auto& dim : type.shape().dim()) {
      const bool is_unnamed =
          dim.dim_param().empty() && (!dim.has_dim_value() || dim.dim_value() < 0);
      shape.push_back({dim.dim_value(), is_unnamed ? fmt::format("{}.{}", input.name, shape.size())
                                                   : dim.dim_param()});
    }
    input.shape = std::move(shape);
  }
  return input;
}

Body convert(const ::onnx::GraphProto& proto) {
  Body body{.nodes = convert_nodes(proto.node())};
  for (const Proto& tensor : proto.initializer()) {
    body.initializers.push_back(convert(tensor));
  }
  for (const auto& sparse : proto.sparse_initializer()) {
    body.initializers.push_back({sparse.values().name(),
                                 {sparse.dims().begin(), sparse.dims().end()},
                                 sparse.values().data_type()});
  }
  std::set<std::string_view> stored;
  for (const StoredTensor& tensor : body.initializers) {
    stored.insert(tensor.name);
  }
  for (const auto& input : proto.input()) {
    // Older files list their weights among the inputs too.
    if (!stored.contains(input.name())) {
      body.inputs.push_back(convert(input));
    }
  }
  for (const auto& output : proto.output()) {
    body.outputs.push_back(output.name());
  }
  return body;
}

}  // namespace

Model read_model(const std::string& path) {
  ::onnx::ModelProto proto;
  const std::string message = read_without_weights(path);
  google::protobuf::io::CodedInputStream in(reinterpret_cast<const uint8_t*>(message.data()),
                                            static_cast<int>(message.size()));
  in.SetRecursionLimit(kMaxMessageDepth);
  require(proto.ParseFromCodedStream(&in) && proto.has_graph(), "{}", kNotOnnx);
  Model model{.main = convert(proto.graph())};
  for (StoredTensor& tensor : model.main.initializers) {
    tensor.data.file = data_path(path, tensor.data.file);
  }
  for (const auto& entry : proto.metadata_props()) {
    model.declared.add(entry.key(), entry.value());
  }
  merge_tied_weights(model);
  for (const auto& opset : proto.opset_import()) {
    if (qualified(opset.domain(), "").empty()) {
      model.opset = opset.version();
    }
  }
  for (const auto& function : proto.functions()) {
    Body body{.nodes = convert_nodes(function.node()),
              .outputs = {function.output().begin(), function.output().end()}};
    for (const std::string& name : function.input()) {
      body.inputs.push_back({name});
    }
    for (const std::string& bytes : raw_field(function.SerializeAsString(), kFunctionDefaults)) {
      ::onnx::AttributeProto attribute;
      require(attribute.ParseFromString(bytes), "{}", kNotOnnx);
      body.defaults[attribute.name()] = convert(attribute);
    }
    model.functions[qualified(function.domain(), function.name()) +
                    overload(function, kFunctionOverload)] = std::move(body);
  }
  return model;
}

DataType data_type(int64_t onnx_type) {
  using enum DataType;
  // In the order of TensorProto.DataType. Every type of 4 bits or fewer is costed as int4.
  // clang-format off
  constexpr auto kTypes = std::to_array<std::optional<DataType>>({
      {}, Float32, Int8, Int8, Int32, Int32, Int32, Int32,  // UNDEFINED to INT64
      {}, Bool, Float16, Float32, Int32, Int32, {}, {},     // STRING to COMPLEX128
      BFloat16, Float8, Float8, Float8E5M2, Float8E5M2,     // BFLOAT16 to FLOAT8E5M2FNUZ
      Int4, Int4, Int4, Int8, Int4, Int4});                 // UINT4 to INT2
  // clang-format on
  if (onnx_type >= 0 && onnx_type < std::ssize(kTypes)) {
    if (const auto type = kTypes[static_cast<size_t>(onnx_type)]) {
      return *type;
    }
  }
  refuse("element type {} is not modelled; use tensors of real numbers, integers or booleans",
         onnx_type);
}

}  // namespace tpusim::onnx
