// Pallas calls, with the operands that JAX gives its kernels.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tests/sim/workload/xla/reading.h"
#include "tests/support/graph_figures.h"
#include "tests/support/input_error.h"

namespace tpusim {
namespace {

std::string pallas(std::string_view kernel, std::string_view operands, std::string_view types,
                   std::string_view config = "", int results = 1) {
  return fmt::format(
      "%y:{} = stablehlo.custom_call @tpu_custom_call({}) {{backend_config = \"{}\", kernel_name = "
      "\"{}\"}} : {}",
      results, operands, config, kernel, types);
}

constexpr const char* kHeads =
    "%q: tensor<2x4x256x128xbf16>, %kv: tensor<2x2x256x128xbf16>, %l: tensor<2x4x256x128xf32>, %t: "
    "tensor<1x2x2xi8>";
constexpr const char* kLikeQueries = "tensor<2x4x256x128xbf16>";
/// The MACs of both products for one pair of a query and a key, over all examples and heads.
constexpr int64_t kMacsPerPair = int64_t{2} * 4 * (128 + 128);

TEST(Pallas, FlashAttentionIsCausalIfItsBodyNumbersTheRows) {
  const Result full = run_program_text(
      main_of(kHeads, pallas("_flash_attention_kernel", "%q, %q, %q", kLikeQueries)));
  EXPECT_EQ(full.total.macs, 256 * 256 * kMacsPerPair);
  // HLO names the kernel only in its body, which here holds "tpu.iota" too.
  const Result causal = run_program_text(R"(ENTRY e {
      q = bf16[2,4,256,128] parameter(0)
      y = bf16[2,4,256,128] custom-call(q, q, q), custom_call_target="tpu_custom_call",
          backend_config={"custom_call_config": {"body": "TUzvUgF0cHUuaW90YQBfZmxhc2hfYXR0ZW50aW9uX2tlcm5lbAA="}}
      })");
  EXPECT_EQ(causal.total.macs, 256 * 257 / 2 * kMacsPerPair);
}

TEST(Pallas, EachGradientKernelHasTheForwardKernelsMacs) {
  constexpr std::string_view kOperands = "%q, %q, %q, %l, %l, %q, %l";
  for (const std::string& call : {pallas("_flash_attention_dq_kernel", kOperands, kLikeQueries),
                                  pallas("_flash_attention_dkv_kernel", kOperands,
                                         fmt::format("({0}, {0})", kLikeQueries), "", 2)}) {
    EXPECT_EQ(run_program_text(main_of(kHeads, call)).total.macs, 256 * 256 * kMacsPerPair);
  }
}

TEST(Pallas, SplashAttentionSharesItsKeysAmongHeads) {
  const Graph graph =
      read_program(main_of(kHeads,
                           pallas("splash_mha_fwd_no_residuals", "%t, %t, %q, %kv, %kv",
                                  fmt::format("(tensor<2x128x128xf32>, {})", kLikeQueries), "", 2),
                           "%y#1"));
  EXPECT_EQ(macs(graph), 256 * 256 * kMacsPerPair);
  EXPECT_EQ(graph.operators[0].as<AttentionAttrs>().heads, 2);
}

// Each of 3 sequences has 4 pages of 16 keys.
TEST(Pallas, PagedAttentionReadsThePagesOfItsSequences) {
  const std::string arguments =
      "%n: tensor<3xi32>, %flat: tensor<12xi32>, %table: tensor<3x4xi32>, %q: "
      "tensor<3x8x128xbf16>, "
      "%pool: tensor<2x50x16x128xbf16>, %both: tensor<50x16x4x128xbf16>";
  for (const std::string& call :
       {pallas("paged_flash_attention_kernel", "%n, %flat, %q, %pool, %pool",
               "tensor<3x8x128xbf16>"),
        pallas("ragged_paged_attention_kernel", "%n, %table, %q, %both", "tensor<3x8x128xbf16>")}) {
    EXPECT_EQ(run_program_text(main_of(arguments, call)).total.macs, 3 * 8 * 64 * (128 + 128));
  }
}

TEST(Pallas, MegabloxIsAGroupedMatmul) {
  const std::string arguments =
      "%n: tensor<i32>, %g: tensor<5xi32>, %t: tensor<7xi32>, %o: tensor<1xi32>, "
      "%x: tensor<512x128xbf16>, %w: tensor<4x128x256xbf16>, %d: tensor<512x256xbf16>";
  for (const auto& [factors, type] : {std::pair{"%x, %w", "tensor<512x256xf32>"},
                                      {"%d, %w", "tensor<512x128xf32>"},
                                      {"%x, %d", "tensor<4x128x256xf32>"}}) {
    EXPECT_EQ(
        macs(read_program(main_of(
            arguments, pallas("kernel", fmt::format("%n, %g, %t, %t, %o, {}", factors), type)))),
        512 * 128 * 256);
  }
}

TEST(Pallas, AnyOtherKernelIsCostedFromItsEstimateOrRefusedByName) {
  const auto text = [](std::string_view config) {
    return main_of("%x: tensor<4096x4096xf32>",
                   pallas("my_kernel", "%x", "tensor<4096x4096xf32>", config));
  };
  const Result result = run_program_text(text(
      R"({\22cost_estimate\22: {\0A\22bytes_accessed\22:300000000,\0A\22flops\22:8000000000}})"));
  EXPECT_NEAR(real(result.total.macs) / 4e9, 1, 0.001);
  EXPECT_NEAR((result.total.hbm_read_bytes + result.total.hbm_write_bytes).real() / 3e8, 1, 0.02);
  EXPECT_INPUT_ERROR(read_program(text("")), "p.txt:2:", "'my_kernel'", "pl.CostEstimate");
}

}  // namespace
}  // namespace tpusim
