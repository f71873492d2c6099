// Matrix products.
#include <algorithm>

#include "sim/support/text.h"
#include "sim/workload/onnx/rules.h"

namespace tpusim::onnx {
namespace {

Ids matmul(Site& site) {
  return {site.draft.builder.matmul(site.name("matmul"), site.in(0), site.in(1))};
}

Ids gemm(Site& site) {
  const MatmulLabels labels{site.integer("transA", 0) != 0 ? "km" : "mk",
                            site.integer("transB", 0) != 0 ? "nk" : "kn", "mn"};
  TensorId out = site.draft.builder.einsum(site.name("matmul"), site.in(0), site.in(1), labels);
  if (site.real("alpha", 1) != 1) {
    out = site.scale(out);
  }
  if (const double beta = site.real("beta", 1); site.has(2) && beta != 0) {
    const TensorId bias = beta == 1 ? site.in(2) : site.scale(site.in(2));
    out = site.draft.builder.elementwise(site.name("bias"), "add", {out, bias});
  }
  return {out};
}

struct Term {
  TensorId id;
  std::string letters;
};

constexpr std::string_view kLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
constexpr std::string_view kEllipsis = "...";

bool contains(std::string_view letters, char letter) {
  return letters.find(letter) != std::string_view::npos;
}

/// Gives an ellipsis the last `count` of the `spare` letters.
std::string spell_out(std::string_view term, std::string_view spare, size_t count) {
  std::string letters(term);
  if (const size_t at = letters.find(kEllipsis); at != std::string::npos && count <= spare.size()) {
    letters.replace(at, kEllipsis.size(), spare.substr(spare.size() - count));
  }
  require(std::ranges::all_of(
              letters,
              [&](char c) { return contains(kLetters, c) && std::ranges::count(letters, c) == 1; }),
          "the term {} must give each axis a letter of its own; diagonals are not modelled",
          quote(term));
  return letters;
}

/// Sums over the letters that are not `needed`.
Term sum_unneeded(Site& site, const Term& term, const std::string& needed) {
  Integers axes;
  std::string kept;
  for (size_t dim = 0; dim < term.letters.size(); ++dim) {
    if (contains(needed, term.letters[dim])) {
      kept += term.letters[dim];
    } else {
      axes.push_back(static_cast<int64_t>(dim));
    }
  }
  return {axes.empty() ? term.id
                       : site.draft.builder.reduce(site.name("sum"), "reduce_sum", term.id, axes),
          kept};
}

/// Drops the axes of size 1 that broadcast against `other`.
Term drop_broadcast(Site& site, Term term, const Term& other) {
  Shape shape = site.shape(term.id);
  for (size_t dim = shape.size(); dim-- > 0;) {
    const size_t at = other.letters.find(term.letters[dim]);
    if (shape[dim] == 1 && at != std::string::npos && site.shape(other.id)[at] > 1) {
      shape.erase(shape.begin() + static_cast<int64_t>(dim));
      term.letters.erase(dim, 1);
    }
  }
  return {site.reshape(term.id, shape), term.letters};
}

/// The product has those of the `needed` letters that either term has, in that order.
Term contract(Site& site, Term lhs, Term rhs, const std::string& needed) {
  lhs = drop_broadcast(site, lhs, rhs);
  rhs = drop_broadcast(site, rhs, lhs);
  lhs = sum_unneeded(site, lhs, rhs.letters + needed);
  rhs = sum_unneeded(site, rhs, lhs.letters + needed);
  std::string out;
  for (const char letter : needed) {
    if (contains(lhs.letters + rhs.letters, letter) && !contains(out, letter)) {
      out += letter;
    }
  }
  return {site.draft.builder.einsum(site.name("matmul"), lhs.id, rhs.id,
                                    {lhs.letters, rhs.letters, out}),
          out};
}

struct Equation {
  std::vector<Term> terms;
  std::string result;
};

Equation read_equation(const Site& site) {
  std::string text = site.text("equation", "");
  std::erase(text, ' ');
  std::string spare(kLetters);
  std::erase_if(spare, [&](char letter) { return contains(text, letter); });
  const size_t arrow = text.find("->");
  const std::string operands = text.substr(0, arrow);
  Equation equation;
  size_t widest = 0;
  for (const std::string_view term : split(operands, ',')) {
    const TensorId id = site.in(equation.terms.size());
    const size_t rank = site.shape(id).size();
    const size_t hidden = contains(term, '.') ? rank + kEllipsis.size() - term.size() : 0;
    equation.terms.push_back({id, spell_out(term, spare, hidden)});
    require(equation.terms.back().letters.size() == rank,
            "the term {} does not fit {}; give one letter an axis", quote(term),
            format_shape(site.shape(id)));
    widest = std::max(widest, hidden);
  }
  require(equation.terms.size() == site.inputs.size(), "{} needs a term for each input",
          quote(text));
  std::string implicit(kEllipsis);
  std::ranges::copy_if(kLetters, std::back_inserter(implicit),
                       [&](char letter) { return std::ranges::count(operands, letter) == 1; });
  equation.result =
      spell_out(arrow == std::string::npos ? implicit : text.substr(arrow + 2), spare, widest);
  return equation;
}

/// Multiplies from left to right.
Ids einsum(Site& site) {
  const auto [terms, result] = read_equation(site);
  Term product = terms[0];
  for (size_t next = 1; next < terms.size(); ++next) {
    std::string needed = result;
    for (size_t later = next + 1; later < terms.size(); ++later) {
      needed += terms[later].letters;
    }
    product = contract(site, product, terms[next], needed);
  }
  product = sum_unneeded(site, product, result);
  Integers order;
  for (const char letter : result) {
    require(contains(product.letters, letter), "the result's '{}' is in no operand", letter);
    order.push_back(static_cast<int64_t>(product.letters.find(letter)));
  }
  return {site.transpose(product.id, order)};
}

}  // namespace

Rules matmul_rules() { return {{"MatMul", matmul}, {"Gemm", gemm}, {"Einsum", einsum}}; }

}  // namespace tpusim::onnx
