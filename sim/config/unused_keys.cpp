#include "sim/config/unused_keys.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "sim/config/chip_keys.h"
#include "sim/support/text.h"

namespace tpusim {
namespace {

struct Dependence {
  Use use;
  /// Names of keys, with spaces between them and * for any text.
  std::string_view keys;
  /// The end of the warning, which follows the words "KEY has no effect".
  std::string_view reason;
};

// The first row that applies gives the reason. Keys that still change the area or the static power
// are said to have no effect on the time.
// clang-format off
constexpr auto kDependences = std::to_array<Dependence>({
    {Use::DramCommands, "hbm.bank_queue_depth hbm.row_hit_limit hbm.idle_write_batch hbm.timing.tRRD_L hbm.timing.tWTR_L hbm.timing.tRFC_PB",
     "while hbm.model is transfer; set hbm.model to command"},
    {Use::AllBankRefresh, "hbm.timing.tRFC", "while hbm.refresh is per-bank"},
    {Use::PerBankRefresh, "hbm.timing.tRFC_PB", "while hbm.refresh is all-bank"},
    {Use::SharedMemory, "cmem.*_bandwidth", "while cmem.capacity is 0 B"},
    {Use::SeveralCores, "noc.* energy.wire", "on a chip of one core"},
    {Use::Network, "noc.topology noc.latency", "while noc.bandwidth is unlimited"},
    {Use::Banks, "vmem.banks", "while vmem.bandwidth is unlimited"},
    {Use::SystemBus, "bus.requests bus.cache bus.hit bus.miss", "while bus.request is 0 B"},
    {Use::BusLatency, "bus.request bus.requests bus.cache", "while bus.hit and bus.miss are 0 ns"},
    {Use::TimedCopies, "dma.setup dma.outstanding", "while hbm.model is ideal; set hbm.model to transfer"},
    {Use::StationaryOperand, "mxu.load_rate", "while mxu.dataflow is os, which loads no operand"},
    {Use::SkippingArrays, "mxu.sparsity", "while mxu.skips_zeros is false"},
    {Use::OverlappedExchange, "link.dcn_overlap", "while link.overlap is false"},
    {Use::DevicesOnAChip, "link.within_chip", "while link.replicas_per_chip is 1"},
    {Use::Lockstep, "compiler.matmul_tile compiler.tile_* compiler.split_k", "while lockstep is false"},
    {Use::LowLeakageSram, "energy.low_leakage_factor", "while energy.low_leakage_sram is false"},
    {Use::Launch, "launch host.dispatch", "under --timing kernel"},
    {Use::Dispatch, "host.dispatch compiler.channels_first", "on this run, since only --compiler eager issues operators one by one"},
    {Use::KeptTensors, "cmem.capacity", "on the time of this run, since --compiler eager keeps no tensor on the chip"},
    {Use::OwnCompilerMode, "compiler.mode", "beside --compiler"},
    {Use::XlaRules, "compiler.taps_share_fold compiler.greedy_tiles compiler.command_cycles compiler.serial_steps "
                    "compiler.fused_update compiler.vmem_percent compiler.expert_tile_rows compiler.scoped_vmem "
                    "compiler.tiles_wait compiler.vector_window compiler.matmul_window compiler.collective_matmul compiler.program_prefetch "
                    "compiler.reduction_ends_fusion compiler.layout_* compiler.space_to_batch compiler.matmul_tile compiler.tile_* "
                    "compiler.split_k compiler.depthwise_ops",
     "on this run, which the compiler best made without XLA's rules"},
    {Use::Products, "mxu.* compiler.greedy_tiles compiler.swap_operands compiler.serial_steps compiler.program_prefetch energy.accumulator",
     "on the time of this run, which has no matmul or convolution"},
    {Use::Convolutions, "compiler.taps_share_fold compiler.command_cycles", "on this run, which has no convolution"},
    {Use::DepthwiseConvolutions, "compiler.depthwise_*", "on this run, which has no depthwise convolution"},
    {Use::GroupsOfProducts, "compiler.pack_groups", "on this run, which has no grouped convolution or batched matmul"},
    {Use::Experts, "compiler.expert_tile_rows", "on this run, which has no experts"},
    {Use::SparseWeights, "mxu.skips_zeros mxu.sparsity", "on the time of this run, which has no sparse weights; --sparsity gives them"},
    {Use::MixedWidths, "mxu.widens_operands", "on this run, which multiplies no narrow operand by a wider one"},
    {Use::BFloat16Products, "mxu.rate.bfloat16 energy.bfloat16_multiply", "on the time of this run, which multiplies no bfloat16"},
    {Use::Float16Products, "mxu.rate.float16 energy.float16_multiply", "on the time of this run, which multiplies no float16"},
    {Use::Float32Products, "mxu.rate.float32", "on the time of this run, which multiplies no float32"},
    {Use::Int8Products, "mxu.rate.int8", "on the time of this run, which multiplies no int8"},
    {Use::Float8Products, "mxu.rate.fp8 energy.fp8_multiply", "on the time of this run, which multiplies no fp8"},
    {Use::Int4Products, "mxu.rate.int4 energy.int4_multiply", "on the time of this run, which multiplies no int4"},
    {Use::NarrowProducts, "energy.int8_*", "on this run, which multiplies no type of 8 bits or fewer"},
    {Use::ProductsOfAccumulator, "mxu.accumulator", "on the time of this run, whose products are of the other kind, integer or floating-point"},
    {Use::Float16Tensors, "vector.float16_*", "on this run, which converts no float16"},
    {Use::Transcendentals, "vector.transcendental_cycles vector.latency.transcendental", "on this run, which has no exp, log, tanh or reciprocal"},
    {Use::CrossLaneWork, "vector.cross_lane_cycles vector.latency.cross_lane", "on this run, which moves nothing across the lanes"},
    {Use::Gathers, "vector.gather_cycles", "on this run, which has no gather"},
    {Use::Scatters, "vector.scatter_cycles", "on this run, which has no scatter"},
    {Use::Update, "compiler.fused_update", "on this run, in which the compiler adds no optimizer"},
    {Use::Collectives, "link.bandwidth link.payload_percent link.latency link.setup link.within_chip link.wraparound_* link.overlap link.bucket link.dcn_*",
     "on the time of this run, in which no devices exchange data"},
    {Use::GradientExchange, "link.overlap link.bucket link.dcn_overlap", "on this run, which sums no gradients over devices"},
    {Use::TensorParallelism, "compiler.collective_matmul", "on this run, whose mesh has no tp"},
    {Use::Slices, "link.dcn_*", "on this run, which has one slice"},
});
// clang-format on

void add_lacking_parts(const ChipConfig& chip, std::set<Use>& lacking) {
  const ChipSpec& spec = chip.hardware;
  for (const auto& [use, is_there] :
       {std::pair{Use::DramCommands, spec.hbm.model == HbmModel::Command},
        {Use::AllBankRefresh, !spec.hbm.refreshes_per_bank()},
        {Use::PerBankRefresh, spec.hbm.refreshes_per_bank()},
        {Use::SharedMemory, spec.has_cmem()},
        {Use::SeveralCores, spec.cores > 1},
        {Use::Network, spec.has_network()},
        {Use::Banks, !spec.vmem.bandwidth.is_unlimited()},
        {Use::SystemBus, spec.dma.bus.request > Bytes(0)},
        {Use::BusLatency, spec.dma.bus.hit + spec.dma.bus.miss > Picoseconds(0)},
        {Use::SkippingArrays, spec.mxu.skips_zeros},
        {Use::Lockstep, spec.lockstep},
        {Use::LowLeakageSram, chip.energy.low_leakage_sram},
        {Use::TimedCopies, !spec.ideal_memory() || spec.has_shared_memory()},
        {Use::StationaryOperand, spec.mxu.dataflow != Dataflow::OutputStationary},
        {Use::OverlappedExchange, spec.link.overlap},
        {Use::DevicesOnAChip, spec.link.replicas_per_chip > 1}}) {
    if (!is_there) {
      lacking.insert(use);
    }
  }
}

bool names_key(const Dependence& row, const std::string& key) {
  return std::ranges::any_of(split(row.keys, ' '), [&](std::string_view pattern) {
    return fnmatch(std::string(pattern).c_str(), key.c_str(), 0) == 0;
  });
}

/// Why the key has no effect, or an empty string if it may have one.
std::string_view reason_unused(const ChipConfig& chip, const GivenKey& given,
                               const std::set<Use>& lacking) {
  const ChipKey& key = find_chip_key(given.key, given.place);
  if (key.times_memory && chip.hardware.ideal_memory()) {
    return "while hbm.model is ideal; set hbm.model to transfer";
  }
  if (given.key == "compiler.swap_operands" &&
      chip.hardware.mxu.dataflow == Dataflow::InputStationary &&
      parse_bool(given.value, given.place)) {
    return "under the dataflow 'is'; under 'ws' it lets the compiler hold either operand";
  }
  // A rate of 0 gets no warning: it has an effect, since it is the reason that the run does not
  // multiply that type.
  if (key.section() == "mxu.rate" && setting_text(key.value(chip)) == "0") {
    return "";
  }
  const auto* row = std::ranges::find_if(kDependences, [&](const Dependence& each) {
    return lacking.contains(each.use) && names_key(each, given.key);
  });
  return row == kDependences.end() ? "" : row->reason;
}

}  // namespace

std::vector<std::string> unused_key_warnings(const ChipConfig& chip, std::set<Use> lacking) {
  add_lacking_parts(chip, lacking);
  std::vector<std::string> warnings;
  for (const GivenKey& given : chip.changes) {
    if (const std::string_view reason = reason_unused(chip, given, lacking); !reason.empty()) {
      warnings.push_back(fmt::format("{}: {} has no effect {}", given.place, given.key, reason));
    }
  }
  return warnings;
}

}  // namespace tpusim
