
#include <fcntl.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/wire_format_lite.h>
#include <onnx.pb.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "sim/support/error.h"
#include "sim/support/file_guard.h"
#include "sim/workload/onnx/file/model.h"

namespace tpusim::onnx {
namespace {

namespace io = google::protobuf::io;
using Wire = google::protobuf::internal::WireFormatLite;

/// The kinds of protobuf message. The kinds listed before `Sparse` may contain a graph.
enum class Message : uint8_t { Model, Function, Graph, Node, Attribute, Sparse, Tensor, Elements };

struct Field {
  Message parent;
  int number;
  Message content;
};

/// The fields that lead from a model to a tensor's elements, with their numbers in onnx.proto.
constexpr auto kFields = std::to_array<Field>({
    {Message::Model, 7, Message::Graph},
    {Message::Model, 25, Message::Function},
    {Message::Function, 7, Message::Node},
    {Message::Graph, 1, Message::Node},
    {Message::Graph, 5, Message::Tensor},
    {Message::Graph, 15, Message::Sparse},
    {Message::Sparse, 1, Message::Tensor},
    {Message::Sparse, 2, Message::Tensor},
    {Message::Node, 5, Message::Attribute},
    {Message::Attribute, 5, Message::Tensor},
    {Message::Attribute, 6, Message::Graph},
    {Message::Tensor, 4, Message::Elements},
    {Message::Tensor, 5, Message::Elements},
    {Message::Tensor, 7, Message::Elements},
    {Message::Tensor, 9, Message::Elements},
    {Message::Tensor, 10, Message::Elements},
    {Message::Tensor, 11, Message::Elements},
});

constexpr int64_t kMaxVarintBytes = 10;
constexpr int64_t kSmallBytes = kMaxKnownElements * kMaxVarintBytes;
/// The limit on the size of the model without its weights, which are skipped.
constexpr int64_t kMaxKeptBytes = int64_t{256} << 20;

void check(bool condition) { require(condition, "{}", kNotOnnx); }

void check_kept(int64_t bytes) {
  require(bytes <= kMaxKeptBytes, "without its weights, the model exceeds the limit of {} bytes",
          kMaxKeptBytes);
}

/// Adds an entry to a tensor's `external_data`.
void write_place(const std::string& key, int value, io::CodedOutputStream& out) {
  constexpr int kExternalData = 13;
  ::onnx::StringStringEntryProto entry;
  entry.set_key(key);
  entry.set_value(std::to_string(value));
  Wire::WriteBytes(kExternalData, entry.SerializeAsString(), &out);
}

/// Copies the next `length` bytes, which hold one message, leaving out the elements of large
/// tensors.
std::string filtered(io::CodedInputStream& in, int length, Message kind, int depth,
                     int64_t& skipped) {
  require(depth <= kMaxMessageDepth,
          "the model's messages nest more than {} deep; export it with fewer branches and loops "
          "inside one another",
          kMaxMessageDepth);
  const auto outer = in.PushLimit(length);
  std::string message;
  io::StringOutputStream sink(&message);
  for (io::CodedOutputStream out(&sink); in.BytesUntilLimit() > 0;) {
    check_kept(in.CurrentPosition() - skipped);
    const uint32_t tag = in.ReadTag();
    if (Wire::GetTagWireType(tag) != Wire::WIRETYPE_LENGTH_DELIMITED) {
      check(Wire::SkipField(&in, tag, &out));
      continue;
    }
    int size = 0;
    check(in.ReadVarintSizeAsInt(&size) && size <= in.BytesUntilLimit());
    const auto* known = std::ranges::find_if(kFields, [&](const Field& row) {
      return row.parent == kind && row.number == Wire::GetTagFieldNumber(tag);
    });
    const bool may_nest = known != kFields.end() && known->content < Message::Sparse;
    if (kind == Message::Tensor &&
        Wire::GetTagFieldNumber(tag) == ::onnx::TensorProto::kRawDataFieldNumber) {
      write_place("offset", in.CurrentPosition(), out);
      write_place("length", size, out);
    }
    std::string content;
    if (known == kFields.end() || (size <= kSmallBytes && !may_nest)) {
      check_kept(in.CurrentPosition() - skipped + size);
      check(in.ReadString(&content, size));
    } else if (known->content == Message::Elements) {
      check(in.Skip(size));
      skipped += size;
      continue;
    } else {
      content = filtered(in, size, known->content, depth + 1, skipped);
    }
    Wire::WriteBytes(Wire::GetTagFieldNumber(tag), content, &out);
  }
  in.PopLimit(outer);
  return message;
}

}  // namespace

std::string read_without_weights(const std::string& path) {
  std::error_code error;
  const uint64_t size = std::filesystem::file_size(path, error);
  require(!error, "cannot read the file: {}", error.message());
  note_input(path);
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  require(descriptor >= 0, "cannot open the file; check its permissions");
  io::FileInputStream file(descriptor);
  file.SetCloseOnDelete(true);
  io::CodedInputStream in(&file);
  int64_t skipped = 0;
  // A protobuf message is never longer than INT_MAX bytes.
  return filtered(in, static_cast<int>(std::min<uint64_t>(size, INT_MAX - 1)), Message::Model, 0,
                  skipped);
}

std::vector<std::string> raw_field(const std::string& message, int number) {
  io::ArrayInputStream bytes(message.data(), static_cast<int>(message.size()));
  io::CodedInputStream in(&bytes);
  std::vector<std::string> contents;
  while (const uint32_t tag = in.ReadTag()) {
    check(tag == Wire::MakeTag(number, Wire::WIRETYPE_LENGTH_DELIMITED)
              ? Wire::ReadBytes(&in, &contents.emplace_back())
              : Wire::SkipField(&in, tag));
  }
  return contents;
}

}  // namespace tpusim::onnx
