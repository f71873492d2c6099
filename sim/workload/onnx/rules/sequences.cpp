// ONNX sequences are lists of tensors. They exist only at import, so their lengths and the
// positions in them must be computable from shapes and constants.
#include "models/base/integer.h"
#include "sim/workload/onnx/rules/rules.h"

namespace tpusim::onnx {
namespace {

/// The limit on the members of all sequences together, since each insertion makes a new sequence.
constexpr int64_t kMaxListed = 1 << 24;
constexpr int64_t kMaxPieces = 16'384;

Ids make(NodeContext& context, Ids tensors) {
  context.draft.listed += std::ssize(tensors);
  require(context.draft.listed <= kMaxListed, "the sequences hold more than {} tensors in all",
          kMaxListed);
  const TensorId handle = context.constant({0}, DataType::Int32);
  context.draft.sequences[handle] = std::move(tensors);
  return {handle};
}

const Ids& members(const NodeContext& context) {
  const auto found = context.draft.sequences.find(context.in(0));
  if (found == context.draft.sequences.end()) {
    refuse("input 1 must be a sequence");
  }
  return found->second;
}

/// The position in the node's sequence that input number `input` gives. The position must be from 0
/// to `last`, and defaults to `last`.
int64_t position(const NodeContext& context, size_t input, int64_t last) {
  const int64_t length = std::ssize(members(context));
  const int64_t given = context.has(input) ? to_integer(context.scalar(input)) : last;
  const int64_t at = given < 0 ? given + length : given;
  require(at >= 0 && at <= last, "position {} is outside a sequence of {}", given, length);
  return at;
}

Ids empty(NodeContext& context) { return make(context, {}); }
Ids construct(NodeContext& context) { return make(context, context.given()); }

Ids insert(NodeContext& context) {
  Ids tensors = members(context);
  tensors.insert(tensors.begin() + position(context, 2, std::ssize(tensors)), context.in(1));
  return make(context, std::move(tensors));
}

Ids erase(NodeContext& context) {
  Ids tensors = members(context);
  tensors.erase(tensors.begin() + position(context, 1, std::ssize(tensors) - 1));
  return make(context, std::move(tensors));
}

Ids at(NodeContext& context) {
  return {members(context)[position(context, 1, std::ssize(members(context)) - 1)]};
}

Ids length(NodeContext& context) {
  return {
      context.constant({}, DataType::Int32, Values{static_cast<double>(members(context).size())})};
}

Ids split_to_sequence(NodeContext& context) {
  const int axis = context.axis(0);
  const int64_t whole = context.in_shape(0)[axis];
  Integers sizes = context.list("split", 1);
  if (!context.has(1) || context.in_shape(1).empty()) {
    const int64_t size = context.has(1) ? to_integer(context.scalar(1)) : 1;
    require(size > 0 && whole > 0 && ceil_div(whole, size) <= kMaxPieces,
            "cannot split {} into pieces of {}; there must be 1 to {}", whole, size, kMaxPieces);
    sizes.assign(ceil_div(whole, size), size);
    sizes.back() = whole - size * (std::ssize(sizes) - 1);
  }
  Ids pieces = context.split(context.in(0), axis, sizes);
  if (!context.has(1) && context.integer("keepdims", 1) == 0) {
    for (TensorId& piece : pieces) {
      piece =
          context.reshape(piece, reduction_shape(context.shape(piece), std::vector{axis}, false));
    }
  }
  return make(context, std::move(pieces));
}

Ids concat_from_sequence(NodeContext& context) {
  require(!members(context).empty(), "the sequence is empty");
  const int64_t axis = context.integer("axis");
  return {context.integer("new_axis", 0) != 0 ? context.stack(members(context), axis)
                                              : context.concat(members(context), axis)};
}

}  // namespace

Rules sequence_rules() {
  return {{"SequenceEmpty", empty},
          {"SequenceConstruct", construct},
          {"SequenceInsert", insert},
          {"SequenceErase", erase},
          {"SequenceAt", at},
          {"SequenceLength", length},
          {"SplitToSequence", split_to_sequence},
          {"ConcatFromSequence", concat_from_sequence}};
}

}  // namespace tpusim::onnx
