#include "sim/workload/xla/text/mlir_types.h"

#include <fmt/core.h>

#include "sim/support/text.h"

namespace tpusim::xla {
namespace {

constexpr size_t kMaxTupleArrays = 1 << 16;

}  // namespace

bool MlirTypes::begins_type(std::string_view word) const {
  return word == "tensor" || word == "tuple" || word.ends_with(".token") || aliases_.contains(word);
}

std::vector<ArrayType> MlirTypes::read(std::string_view word, Scanner& in, int depth) const {
  if (const auto alias = aliases_.find(word); alias != aliases_.end()) {
    return alias->second;
  }
  if (word != "tuple") {
    return {word == "tensor" ? tensor(in) : ArrayType()};
  }
  std::vector<ArrayType> arrays;
  for (in.expect("<"); !in.accept(">"); in.accept(",")) {
    const std::string_view first = in.word();
    if (!begins_type(first)) {
      in.expect("tensor");
    }
    if (depth > kMaxNesting || arrays.size() > kMaxTupleArrays) {
      in.fail(fmt::format("a tuple is nested more than {} deep, or has more than {} arrays",
                          kMaxNesting, kMaxTupleArrays));
    }
    const std::vector<ArrayType> more = read(first, in, depth + 1);
    arrays.insert(arrays.end(), more.begin(), more.end());
  }
  return arrays;
}

void MlirTypes::define_alias(std::string_view name, Scanner& in) {
  const std::string_view word = in.word();
  if (begins_type(word)) {
    aliases_[name] = read(word, in);
  } else {
    const std::string text = fmt::format("{}<{}", word, in.peek() == '<' ? in.angled() : "");
    aliases_[name] = {{.element = element(text, in)}};
  }
}

ArrayType MlirTypes::tensor(Scanner& in) const {
  const std::string_view text = in.angled();
  if (text.starts_with('*')) {
    in.fail("an array has no rank; lower the program with the axes of every array known");
  }
  const size_t sizes = std::min(text.size(), text.find_first_not_of("0123456789x? \t\n"));
  return {sizes_in(text.substr(0, sizes)), element(text.substr(sizes), in)};
}

/// A quantized type, such as !quant.uniform<i8:f32, 0.05>, is stored as its first type.
DataType MlirTypes::element(std::string_view text, const Scanner& place) const {
  Scanner in(text);
  const std::string_view word = in.word();
  if (const auto alias = aliases_.find(word); alias != aliases_.end() && !alias->second.empty()) {
    return alias->second[0].element;
  }
  return element_type(word.starts_with("!quant.") && in.accept("<") ? in.word() : word, place);
}

}  // namespace tpusim::xla
