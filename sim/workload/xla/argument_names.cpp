#include "sim/workload/xla/argument_names.h"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "sim/support/text.h"

namespace tpusim::xla {
namespace {

struct DeclaredRole {
  std::string_view key;
  TensorKind kind;
  bool is_frozen = false;
};

constexpr auto kDeclaredRoles =
    std::to_array<DeclaredRole>({{"inputs", TensorKind::Input},
                                 {"parameters", TensorKind::Parameter},
                                 {"frozen", TensorKind::Parameter, true},
                                 {"constants", TensorKind::Constant},
                                 {"optimizer_state", TensorKind::OptimizerState}});

bool starts_with_role(std::string_view name, const DeclaredRole& role) {
  return name.starts_with(role.key) && name.substr(role.key.size()).starts_with('[');
}

struct HintWords {
  NameHint hint;
  std::string_view words;
};

/// The first row that has a word of the name decides, so `batch_stats` are not examples.
constexpr auto kHintWords = std::to_array<HintWords>({
    {NameHint::OptimizerState, " opt optimizer optimiser "},
    {NameHint::Statistics, " stats moving running "},
    {NameHint::Weights, " param params parameters weight weights w kernel theta variables "},
    {NameHint::Examples,
     " x xs y ys batch input inputs image images img imgs pixel tokens ids label labels target "
     "targets examples obs mask "},
});

NameHint hint_of_words(std::string_view text) {
  std::string letters = lower_case(text);
  std::ranges::replace_if(
      letters, [](char c) { return c < 'a' || c > 'z'; }, ' ');
  const std::vector<std::string_view> words = split(letters, ' ');
  const auto* row = std::ranges::find_if(kHintWords, [&](const HintWords& known) {
    return std::ranges::any_of(words, [&](std::string_view word) {
      return !word.empty() &&
             known.words.find(' ' + std::string(word) + ' ') != std::string_view::npos;
    });
  });
  return row == kHintWords.end() ? NameHint::None : row->hint;
}

}  // namespace

NameHint hint_of(std::string_view name) {
  // The function's parameter says more than the path: `batch['weights']` holds examples.
  if (hint_of_words(name.substr(0, name.find_first_of("[."))) == NameHint::Examples) {
    return NameHint::Examples;
  }
  // Only the end of a path can name examples: `net['input']['b']` is a layer's bias.
  const NameHint hint = hint_of_words(name);
  const size_t last = name.find_last_of("[.");
  return hint == NameHint::Examples && last != std::string_view::npos
             ? hint_of_words(name.substr(last))
             : hint;
}

bool take_declared_role(Tensor& tensor, const Declarations& declared) {
  const auto* role = std::ranges::find_if(kDeclaredRoles, [&](const DeclaredRole& one) {
    return declared.of(one.key).contains(tensor.name) || starts_with_role(tensor.name, one);
  });
  if (role != kDeclaredRoles.end()) {
    tensor.kind = role->kind;
    tensor.is_frozen = role->is_frozen;
  }
  return role != kDeclaredRoles.end();
}

std::string without_role(const std::string& name) {
  for (const DeclaredRole& role : kDeclaredRoles) {
    const std::string path = starts_with_role(name, role) ? name.substr(role.key.size()) : "";
    if (path.size() > 4 && path.starts_with("['") && path.ends_with("']")) {
      return path.substr(2, path.size() - 4);
    }
  }
  return name;
}

bool is_named_by(std::string_view name, std::string_view given) {
  return name.starts_with(given) &&
         (name.size() == given.size() || name[given.size()] == '[' || name[given.size()] == '.');
}

}  // namespace tpusim::xla
