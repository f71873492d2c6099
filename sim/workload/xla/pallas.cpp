// Pallas calls. A call's body is Mosaic's bytecode, which is not interpreted. JAX's own kernels are
// known by their names or their operands, and any other is costed from its estimate.
#include <algorithm>
#include <array>
#include <cmath>

#include "sim/support/error.h"
#include "sim/support/text.h"
#include "sim/workload/xla/lowering.h"

namespace tpusim::xla {
namespace {

/// Decodes the call's body from base64. The bytecode holds, as plain strings, the names of the
/// kernel and of the operations that it uses.
std::string kernel_body(std::string_view config) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  constexpr std::string_view kMagic = "TUzvU";
  std::string body;
  size_t bits = 0;
  int count = 0;
  for (const char digit : config.substr(std::min(config.size(), config.find(kMagic)))) {
    const size_t value = kDigits.find(digit);
    if (value == std::string_view::npos) {
      break;
    }
    bits = bits << 6 | value;
    if ((count += 6) >= 8) {
      body += static_cast<char>(bits >> (count -= 8));
    }
  }
  return body;
}

/// The operands that hold numbers to multiply, without the indices and masks.
Values floating_operands(const Call& call, size_t fewest) {
  Values arrays = call.operands;
  std::erase_if(arrays, [](const Value& v) { return !is_floating(v.type) || v.shape.size() < 2; });
  require(arrays.size() >= fewest,
          "this attention kernel needs {} floating-point arrays, and has {}", fewest,
          arrays.size());
  return arrays;
}

/// Queries [heads..., queries, depth] attend to keys and values [groups..., keys, depth].
AttentionAttrs attention_of(const Shape& q, const Shape& k, const Shape& v) {
  AttentionAttrs attrs{.groups = element_count({k.begin(), k.end() - 2}),
                       .queries = q.end()[-2],
                       .keys = k.end()[-2],
                       .depth = q.back(),
                       .value_depth = v.back(),
                       .on_scores = {.alu = 1}};
  const int64_t heads = element_count({q.begin(), q.end() - 2});
  require(element_count(q) > 0 && element_count(k) > 0 && k.back() == q.back() &&
              heads % attrs.groups == 0 && element_count(v) == attrs.groups * attrs.keys * v.back(),
          "queries of {} cannot attend to keys of {} and values of {}", format_shape(q),
          format_shape(k), format_shape(v));
  attrs.heads = heads / attrs.groups;
  return attrs;
}

/// Emits attention whose results are the call's from `first` on. Those before it are the kernel's
/// scratch space.
Values emit_attention(Call& call, const AttentionAttrs& attrs, const Values& inputs, size_t first) {
  Emitter& out = call.out;
  Operator op{.opcode = Opcode::FlashAttention,
              .attributes = attrs,
              .is_gradient = attrs.form != AttentionForm::Forward};
  for (const Value& input : inputs) {
    op.inputs.push_back(out.as_stored(input));
  }
  const TensorId main =
      out.emit_new(std::move(op), call.type(first).shape, call.type(first).element);
  Values results;
  for (size_t i = 0; i < call.op.results.size(); ++i) {
    const ArrayType& type = call.type(i);
    results.push_back(i < first ? out.uniform(type)
                                : out.wrap(i == first ? main : out.add_result(main, type), type,
                                           identity_order(type.shape.size())));
  }
  return results;
}

/// The operands of flash and splash attention are the queries, the keys, the values and any bias. A
/// gradient's operands end with a row statistic, the result's gradient and another row statistic.
Values dense_attention(Call& call, AttentionForm form, std::optional<CausalMask> mask) {
  const bool is_forward = form == AttentionForm::Forward;
  const Values arrays = floating_operands(call, is_forward ? 3 : 6);
  AttentionAttrs attrs = attention_of(arrays[0].shape, arrays[1].shape, arrays[2].shape);
  attrs.form = form;
  attrs.mask = attrs.queries <= attrs.keys ? mask : std::nullopt;
  Values inputs(arrays.begin(), arrays.begin() + 3);
  Shape scores = arrays[0].shape;
  scores.back() = attrs.keys;
  if (arrays.size() == (is_forward ? 4 : 8) && arrays[3].shape == scores) {
    inputs.push_back(arrays[3]);
  }
  if (!is_forward) {
    inputs.insert(inputs.begin(), arrays.end()[-2]);
    inputs.insert(inputs.end(), {arrays.end()[-3], arrays.back()});
  }
  size_t first = 0;
  if (form != AttentionForm::KeyGradient) {
    Shape wanted = arrays[0].shape;
    wanted.back() = is_forward ? attrs.value_depth : attrs.depth;
    while (call.type(first).shape != wanted) {
      ++first;
    }
    return emit_attention(call, attrs, inputs, first);
  }
  first = std::max<size_t>(call.op.results.size(), 2) - 2;
  Values results = emit_attention(call, attrs, inputs, first);
  // Splash attention's fused backward kernel also gives the queries' gradient, in parts.
  if (first > 0 && call.type(first - 1).shape.size() > scores.size()) {
    attrs.form = AttentionForm::QueryGradient;
    results[first - 1] = emit_attention(call, attrs, inputs, first - 1)[first - 1];
  }
  return results;
}

/// Only a causal kernel numbers its rows and columns.
template <AttentionForm Form>
Values flash_attention(Call& call, std::string_view body) {
  const bool is_causal = body.find("tpu.iota") != std::string_view::npos;
  return dense_attention(call, Form, is_causal ? std::optional(CausalMask()) : std::nullopt);
}

/// The first operands are tables with an entry for each block of scores that is computed. A mask is
/// a function in the body, or a third table. For a window, the tables have fewer columns than the
/// keys have blocks; the key gradient's tables have fewer rows instead.
template <AttentionForm Form>
Values splash_attention(Call& call, std::string_view body) {
  if (body.find("tpu.iota") == std::string_view::npos && is_floating(call.operand(2).type)) {
    return dense_attention(call, Form, std::nullopt);
  }
  constexpr EnumArray<AttentionForm, std::string_view, 3> kBlockKeys{
      {"block_kv", "block_kv_dq", "block_q_dkv"}};
  const Shape& table = call.operand(0).shape;
  const double block = call.op.setting(kBlockKeys[Form]).value_or(0);
  const double keys = real(floating_operands(call, 3)[1].shape.end()[-2]);
  const double blocks =
      table.size() < 2 ? 0 : real(table.end()[Form == AttentionForm::KeyGradient ? -2 : -1]);
  const bool has_window = block >= 1 && blocks >= 1 && blocks * block < keys;
  call.out.warn(
      "the mask of splash attention is taken to be causal, within a window if its tables show one");
  return dense_attention(
      call, Form, CausalMask{has_window ? std::llround(std::max(1.0, blocks - 1) * block) : 0});
}

/// The pages that the sequences use, as an array of `shape`. A larger pool is gathered from.
Value used_pages(Call& call, const Value& pool, const Shape& shape) {
  call.out.warn(
      "the lengths of paged attention depend on the data, so every sequence is taken to fill its "
      "pages");
  return element_count(pool.shape) == element_count(shape)
             ? pool
             : windows_of(call.out, Opcode::GatherWindows, call.out.as_stored(pool),
                          call.operand(1), {shape, pool.type});
}

/// The operands are the lengths, the table of pages, counters, the queries [sequences, heads...,
/// depth], and the pools of keys and of values [KV heads, pages, page size, depth].
Values paged_attention(Call& call, std::string_view /*body*/) {
  Values arrays = call.operands;
  // Quantized pools are followed by their scales.
  std::erase_if(arrays, [](const Value& v) { return v.shape.size() < 3 || v.shape.back() == 1; });
  const int64_t sequences = element_count(call.operand(0).shape);
  require(arrays.size() >= 3 && arrays[1].shape.size() == 4 && sequences > 0,
          "paged attention needs queries, and pools of keys and of values");
  const Shape& pool = arrays[1].shape;
  const Shape keys{sequences, pool[0],
                   checked_mul(element_count(call.operand(1).shape) / sequences, pool[2]), pool[3]};
  const Shape& q = arrays[0].shape;
  const AttentionAttrs attrs =
      attention_of({element_count({q.begin(), q.end() - 1}), 1, q.back()}, keys, keys);
  return emit_attention(call, attrs,
                        {arrays[0], used_pages(call, arrays[1], keys),
                         used_pages(call, arrays[arrays.size() > 4 ? 3 : 2], keys)},
                        0);
}

/// The operands are the lengths, the table of pages [sequences, pages], counters, the queries
/// [tokens, heads, depth] and one pool [pages, page size, 2 * KV heads, depth]. The tokens are
/// taken to be spread evenly over the sequences.
Values ragged_paged_attention(Call& call, std::string_view /*body*/) {
  const Shape& table = call.operand(1).shape;
  const Value& pool = call.operands.back();
  const Value& q = call.operands.end()[-2];
  require(table.size() == 2 && table[0] > 0 && pool.shape.size() == 4 && q.shape.size() == 3,
          "ragged paged attention needs a table of pages, queries and a pool of pages");
  Shape keys{table[0], pool.shape[2] / 2, checked_mul(table[1], pool.shape[1]), pool.shape[3]};
  AttentionAttrs attrs =
      attention_of({table[0], q.shape[1], ceil_div(q.shape[0], table[0]), q.shape[2]}, keys, keys);
  attrs.mask = attrs.queries <= attrs.keys ? std::optional(CausalMask()) : std::nullopt;
  keys[1] = pool.shape[2];
  const Value pages = used_pages(call, pool, keys);
  return emit_attention(call, attrs, {q, pages, pages}, 0);
}

struct KnownKernel {
  /// A part of the kernel's name.
  std::string_view name;
  Values (*lower)(Call& call, std::string_view body);
};

/// The first match counts, since a kernel's body may also name the functions that it calls.
constexpr auto kKnownKernels = std::to_array<KnownKernel>({
    {"splash_mha_fwd", splash_attention<AttentionForm::Forward>},
    {"splash_mqa_fwd", splash_attention<AttentionForm::Forward>},
    {"splash_mha_dq", splash_attention<AttentionForm::QueryGradient>},
    {"splash_mqa_dq", splash_attention<AttentionForm::QueryGradient>},
    {"splash_mha_dkv", splash_attention<AttentionForm::KeyGradient>},
    {"splash_mqa_dkv", splash_attention<AttentionForm::KeyGradient>},
    {"ragged_paged_attention_kernel", ragged_paged_attention},
    {"paged_flash_attention_kernel", paged_attention},
    {"_flash_attention_dq_kernel", flash_attention<AttentionForm::QueryGradient>},
    {"_flash_attention_dkv_kernel", flash_attention<AttentionForm::KeyGradient>},
    {"_flash_attention_kernel", flash_attention<AttentionForm::Forward>},
});

/// Megablox names both its kernels "kernel". Their operands are a count of tiles, four vectors of
/// metadata and the two factors.
constexpr size_t kMegabloxFactors = 5;

bool is_megablox(const Call& call) {
  const Values& all = call.operands;
  if (all.size() < kMegabloxFactors + 2 || call.op.results.size() != 1 || !all[0].shape.empty() ||
      all[2].shape != all[3].shape || all[4].shape != Shape{1}) {
    return false;
  }
  const size_t rhs = all[kMegabloxFactors + 1].shape.size();
  return all[kMegabloxFactors].shape.size() == 2 && (rhs == 2 || rhs == 3) &&
         rhs + call.type().shape.size() == 5;
}

Value megablox(Call& call) {
  widen_factors(call, kMegabloxFactors);
  const Value& lhs = call.operand(kMegabloxFactors);
  const Value& rhs = call.operand(kMegabloxFactors + 1);
  const ArrayType& type = call.type();
  const Value product =
      rhs.shape.size() == 2
          ? grouped_outer_product(call.out, lhs, rhs, type.shape[0], type.element)
          : grouped_matmul(call.out, lhs,
                           rhs.shape[1] == lhs.shape[1] ? rhs : transposed(rhs, {0, 2, 1}),
                           type.element);
  return call.out.reshape(product, type.shape);
}

Values pallas_call(Call& call) {
  const std::string body = kernel_body(call.op.config);
  const std::string names = call.op.kernel + ' ' + body;
  for (const KnownKernel& kernel : kKnownKernels) {
    if (names.find(kernel.name) != std::string::npos) {
      return kernel.lower(call, body);
    }
  }
  if (is_megablox(call)) {
    return {megablox(call)};
  }
  require(call.op.config.find("cost_estimate") != std::string::npos,
          "the Pallas kernel {} of this 'tpu_custom_call' is not one of JAX's own, and has no cost "
          "estimate; give pl.pallas_call a cost_estimate=pl.CostEstimate(flops=..., "
          "transcendentals=..., bytes_accessed=...)",
          quote(call.op.kernel));
  return lower_cost_estimate(call);
}

constexpr auto kPallasRules = std::to_array<Rule>({{"tpu_custom_call", pallas_call}});

}  // namespace

std::span<const Rule> pallas_rules() { return kPallasRules; }

}  // namespace tpusim::xla
