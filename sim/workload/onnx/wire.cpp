#include "sim/workload/onnx/wire.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>

#include "sim/support/checks.h"
#include "sim/workload/onnx/model.h"

namespace tpusim::onnx {
namespace {

enum class Message : uint8_t { Model, Function, Graph, Node, Attribute, Tensor, Elements };
enum class WireType : uint8_t { Varint = 0, Fixed64 = 1, Delimited = 2, Fixed32 = 5 };

struct Field {
  Message parent;
  uint64_t number;
  Message content;
};

/// The ways from a model to a tensor's elements, with the field numbers of onnx.proto.
constexpr auto kFields = std::to_array<Field>({
    {Message::Model, 7, Message::Graph},
    {Message::Model, 25, Message::Function},
    {Message::Function, 7, Message::Node},
    {Message::Graph, 1, Message::Node},
    {Message::Graph, 5, Message::Tensor},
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

constexpr uint64_t kMaxVarintBytes = 10;
constexpr uint64_t kSmallBytes = kMaxKnownElements * kMaxVarintBytes;
constexpr int kMaxDepth = 64;
/// Of all but the weights, which are skipped.
constexpr uint64_t kMaxKeptBytes = uint64_t{256} << 20;

void put_varint(std::string& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) {
    out += static_cast<char>(value | 0x80);
  }
  out += static_cast<char>(value);
}

class Filter {
 public:
  explicit Filter(const std::string& path) : file_(path, std::ios::binary) {
    require(file_.is_open(), "cannot open the file; check its permissions");
  }

  std::string message(Message kind, uint64_t end, int depth) {
    std::string out;
    while (position_ < end) {
      field(kind, end, depth, out);
    }
    check(position_ == end && depth < kMaxDepth);
    return out;
  }

 private:
  static void check(bool condition) { require(condition, "{}", kNotOnnx); }

  uint64_t varint() {
    uint64_t value = 0;
    for (uint64_t count = 0;; ++count) {
      const int byte = file_.get();
      check(byte >= 0 && count < kMaxVarintBytes);
      ++position_;
      value |= static_cast<uint64_t>(byte & 0x7f) << (7 * count);
      if (byte < 0x80) {
        return value;
      }
    }
  }

  std::string bytes(uint64_t count) {
    kept_ += count;
    require(kept_ <= kMaxKeptBytes, "without its weights, the model exceeds the limit of {} bytes",
            kMaxKeptBytes);
    std::string out(count, '\0');
    check(file_.read(out.data(), static_cast<std::streamsize>(count)).good());
    position_ += count;
    return out;
  }

  void field(Message kind, uint64_t end, int depth, std::string& out) {
    const uint64_t tag = varint();
    const auto type = static_cast<WireType>(tag & 7);
    check(tag >> 3 != 0 && depth < kMaxDepth);
    if (type != WireType::Delimited) {
      put_varint(out, tag);
      if (type == WireType::Varint) {
        put_varint(out, varint());
      } else {
        check(type == WireType::Fixed32 || type == WireType::Fixed64);
        out += bytes(type == WireType::Fixed32 ? 4 : 8);
      }
      return;
    }
    const uint64_t length = varint();
    check(position_ <= end && length <= end - position_);
    const auto* known = std::ranges::find_if(
        kFields, [&](const Field& row) { return row.parent == kind && row.number == tag >> 3; });
    const bool is_kept_whole = known == kFields.end() || length <= kSmallBytes;
    if (!is_kept_whole && known->content == Message::Elements) {
      position_ += length;
      file_.seekg(static_cast<std::streamoff>(position_));
      return;
    }
    const std::string content =
        is_kept_whole ? bytes(length) : message(known->content, position_ + length, depth + 1);
    put_varint(out, tag);
    put_varint(out, content.size());
    out += content;
  }

  std::ifstream file_;
  uint64_t position_ = 0;
  uint64_t kept_ = 0;
};

}  // namespace

std::string read_without_weights(const std::string& path) {
  std::error_code error;
  const uint64_t size = std::filesystem::file_size(path, error);
  require(!error, "cannot read the file: {}", error.message());
  return Filter(path).message(Message::Model, size, 0);
}

}  // namespace tpusim::onnx
