// Matrix products.
#include <algorithm>

#include "sim/graph/routing.h"
#include "sim/support/text.h"
#include "sim/workload/onnx/rules/rules.h"

namespace tpusim::onnx {
namespace {

Ids matmul(NodeContext& context) {
  return {context.draft.builder.matmul(context.name("matmul"), context.in(0), context.in(1))};
}

Ids gemm(NodeContext& context) {
  const MatmulLabels labels{context.integer("transA", 0) != 0 ? "km" : "mk",
                            context.integer("transB", 0) != 0 ? "nk" : "kn", "mn"};
  TensorId out =
      context.draft.builder.einsum(context.name("matmul"), context.in(0), context.in(1), labels);
  if (context.real("alpha", 1) != 1) {
    out = context.scale(out);
  }
  if (const double beta = context.real("beta", 1); context.has(2) && beta != 0) {
    const TensorId bias = beta == 1 ? context.in(2) : context.scale(context.in(2));
    out = context.draft.builder.elementwise(context.name("bias"), Opcode::Add, {out, bias});
  }
  return {out};
}

/// Multiplies rows [r, k], which are sorted by expert, by experts [e, k, n]. Each row is taken to
/// pick its expert at random.
Ids grouped_matmul(NodeContext& context) {
  const Shape rows = context.in_shape(0);
  const Shape experts = context.in_shape(1);
  require(rows.size() == 2 && experts.size() == 3 && experts[0] > 0 && experts[0] <= kMaxExperts,
          "it multiplies [rows, k] by [experts, k, n], with at most {} experts", kMaxExperts);
  return {
      context.draft.builder.einsum(context.name("matmul"), context.in(0), context.in(1),
                                   {"rk", "ekn", "rn", route(rows[0], experts[0], 1, /*seed=*/0)})};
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

/// Replaces an ellipsis in `term` with the last `count` of the `spare` letters.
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

/// Sums the term over its letters that are not in `needed`.
Term sum_unneeded(NodeContext& context, const Term& term, const std::string& needed) {
  Integers axes;
  std::string kept;
  for (size_t dim = 0; dim < term.letters.size(); ++dim) {
    if (contains(needed, term.letters[dim])) {
      kept += term.letters[dim];
    } else {
      axes.push_back(static_cast<int64_t>(dim));
    }
  }
  return {axes.empty()
              ? term.id
              : context.draft.builder.reduce(context.name("sum"), Opcode::ReduceSum, term.id, axes),
          kept};
}

/// Drops the axes of size 1 that broadcast against `other`.
Term drop_broadcast(NodeContext& context, Term term, const Term& other) {
  Shape shape = context.shape(term.id);
  for (size_t dim = shape.size(); dim-- > 0;) {
    const size_t at = other.letters.find(term.letters[dim]);
    if (shape[dim] == 1 && at != std::string::npos && context.shape(other.id)[at] > 1) {
      shape.erase(shape.begin() + static_cast<int64_t>(dim));
      term.letters.erase(dim, 1);
    }
  }
  return {context.reshape(term.id, shape), term.letters};
}

/// Multiplies two terms. The product keeps each letter of `needed` that either term has, in the
/// order of `needed`.
Term contract(NodeContext& context, Term lhs, Term rhs, const std::string& needed) {
  lhs = drop_broadcast(context, lhs, rhs);
  rhs = drop_broadcast(context, rhs, lhs);
  lhs = sum_unneeded(context, lhs, rhs.letters + needed);
  rhs = sum_unneeded(context, rhs, lhs.letters + needed);
  std::string out;
  for (const char letter : needed) {
    if (contains(lhs.letters + rhs.letters, letter) && !contains(out, letter)) {
      out += letter;
    }
  }
  return {context.draft.builder.einsum(context.name("matmul"), lhs.id, rhs.id,
                                       {lhs.letters, rhs.letters, out}),
          out};
}

struct Equation {
  std::vector<Term> terms;
  std::string result;
};

Equation read_equation(const NodeContext& context) {
  std::string text = context.text("equation", "");
  std::erase(text, ' ');
  std::string spare(kLetters);
  std::erase_if(spare, [&](char letter) { return contains(text, letter); });
  const size_t arrow = text.find("->");
  const std::string operands = text.substr(0, arrow);
  Equation equation;
  size_t widest = 0;
  for (const std::string_view term : split(operands, ',')) {
    const TensorId id = context.in(equation.terms.size());
    const size_t rank = context.shape(id).size();
    const size_t hidden = contains(term, '.') ? rank + kEllipsis.size() - term.size() : 0;
    equation.terms.push_back({id, spell_out(term, spare, hidden)});
    require(equation.terms.back().letters.size() == rank,
            "the term {} does not fit {}; give one letter an axis", quote(term),
            format_shape(context.shape(id)));
    widest = std::max(widest, hidden);
  }
  require(equation.terms.size() == context.inputs.size(), "{} needs a term for each input",
          quote(text));
  std::string implicit(kEllipsis);
  std::ranges::copy_if(kLetters, std::back_inserter(implicit),
                       [&](char letter) { return std::ranges::count(operands, letter) == 1; });
  equation.result =
      spell_out(arrow == std::string::npos ? implicit : text.substr(arrow + 2), spare, widest);
  return equation;
}

/// Multiplies the terms in pairs, from left to right.
Ids einsum(NodeContext& context) {
  const auto [terms, result] = read_equation(context);
  Term product = terms[0];
  for (size_t next = 1; next < terms.size(); ++next) {
    std::string needed = result;
    for (size_t later = next + 1; later < terms.size(); ++later) {
      needed += terms[later].letters;
    }
    product = contract(context, product, terms[next], needed);
  }
  product = sum_unneeded(context, product, result);
  Integers order;
  for (const char letter : result) {
    require(contains(product.letters, letter), "the result's '{}' is in no operand", letter);
    order.push_back(static_cast<int64_t>(product.letters.find(letter)));
  }
  return {context.transpose(product.id, order)};
}

}  // namespace

Rules matmul_rules() {
  return {{"MatMul", matmul},
          {"Gemm", gemm},
          {"Einsum", einsum},
          {"tpusim.GroupedMatMul", grouped_matmul}};
}

}  // namespace tpusim::onnx
