// Sequences are lists of tensors that exist only at import, so their lengths and the positions in
// them must follow from shapes and constants.
#include "models/numerics/integer.h"
#include "sim/workload/onnx/rules.h"

namespace tpusim::onnx {
namespace {

/// Summed over all sequences, since each insertion makes a new one.
constexpr int64_t kMaxListed = 1 << 24;
constexpr int64_t kMaxPieces = 16'384;

Ids make(Site& site, Ids tensors) {
  site.draft.listed += std::ssize(tensors);
  require(site.draft.listed <= kMaxListed, "the sequences hold more than {} tensors in all",
          kMaxListed);
  const TensorId handle = site.constant({0}, DataType::Int32);
  site.draft.sequences[handle] = std::move(tensors);
  return {handle};
}

const Ids& members(const Site& site) {
  const auto found = site.draft.sequences.find(site.in(0));
  if (found == site.draft.sequences.end()) {
    refuse("input 1 must be a sequence");
  }
  return found->second;
}

/// From 0 to `last`, which is also the default.
int64_t position(const Site& site, size_t input, int64_t last) {
  const int64_t length = std::ssize(members(site));
  const int64_t given = site.has(input) ? to_integer(site.scalar(input)) : last;
  const int64_t at = given < 0 ? given + length : given;
  require(at >= 0 && at <= last, "position {} is outside a sequence of {}", given, length);
  return at;
}

Ids empty(Site& site) { return make(site, {}); }
Ids construct(Site& site) { return make(site, site.given()); }

Ids insert(Site& site) {
  Ids tensors = members(site);
  tensors.insert(tensors.begin() + position(site, 2, std::ssize(tensors)), site.in(1));
  return make(site, std::move(tensors));
}

Ids erase(Site& site) {
  Ids tensors = members(site);
  tensors.erase(tensors.begin() + position(site, 1, std::ssize(tensors) - 1));
  return make(site, std::move(tensors));
}

Ids at(Site& site) { return {members(site)[position(site, 1, std::ssize(members(site)) - 1)]}; }

Ids length(Site& site) {
  return {site.constant({}, DataType::Int32, Values{static_cast<double>(members(site).size())})};
}

Ids split(Site& site) {
  const int axis = site.axis(0);
  const int64_t whole = site.in_shape(0)[axis];
  Integers sizes = site.list("split", 1);
  if (!site.has(1) || site.in_shape(1).empty()) {
    const int64_t size = site.has(1) ? to_integer(site.scalar(1)) : 1;
    require(size > 0 && whole > 0 && ceil_div(whole, size) <= kMaxPieces,
            "cannot split {} into pieces of {}; there must be 1 to {}", whole, size, kMaxPieces);
    sizes.assign(ceil_div(whole, size), size);
    sizes.back() = whole - size * (std::ssize(sizes) - 1);
  }
  Ids pieces = site.split(site.in(0), axis, sizes);
  if (!site.has(1) && site.integer("keepdims", 1) == 0) {
    for (TensorId& piece : pieces) {
      piece = site.reshape(piece, reduction_shape(site.shape(piece), std::vector{axis}, false));
    }
  }
  return make(site, std::move(pieces));
}

Ids concat(Site& site) {
  require(!members(site).empty(), "the sequence is empty");
  const int64_t axis = site.integer("axis");
  return {site.integer("new_axis", 0) != 0 ? site.stack(members(site), axis)
                                           : site.concat(members(site), axis)};
}

}  // namespace

Rules sequence_rules() {
  return {{"SequenceEmpty", empty},   {"SequenceConstruct", construct},
          {"SequenceInsert", insert}, {"SequenceErase", erase},
          {"SequenceAt", at},         {"SequenceLength", length},
          {"SplitToSequence", split}, {"ConcatFromSequence", concat}};
}

}  // namespace tpusim::onnx
