#include "sim/result/energy.h"

#include <algorithm>
#include <cmath>

#include "models/noc/routes.h"

namespace tpusim {
namespace {

/// The accumulators for which `energy.accumulator` holds.
constexpr Bytes kUnitAccumulators{32 << 10};

// The functions below give femtojoules at `energy.process` and the nominal voltage.

double words(Bytes bytes) { return bytes.real() / 8; }

/// One access to an SRAM of this capacity. The square-root law is from CACTI 7.
double sram_access(Bytes capacity, const EnergyCosts& costs) {
  return costs.vmem.real() * std::sqrt(capacity.real() / 0x1p20) *
         (costs.low_leakage_sram ? costs.low_leakage_factor : 1);
}

/// Passing one word through a switch that chooses among `ways`.
double switching(double ways, const EnergyCosts& costs) {
  return costs.switch_level.real() * std::log2(ways);
}

double of_arrays(const Accesses& counts, const ChipConfig& chip, const Die& die) {
  using enum DataType;
  const EnergyCosts& costs = chip.energy;
  const double pick_a_bit = switching(real(die.sparsity.group), costs) / 64;
  double energy = 0;
  for (const auto& [type, multiply] : {std::pair{Float32, costs.float32_multiply},
                                       {BFloat16, costs.bfloat16_multiply},
                                       {Float16, costs.float16_multiply},
                                       {Int8, costs.int8_multiply},
                                       {Float8, costs.fp8_multiply},
                                       {Float8E5M2, costs.fp8_multiply},
                                       {Int4, costs.int4_multiply}}) {
    const double add = (is_floating(type) ? costs.float32_add : costs.int8_add).real() *
                       real(chip.hardware.mxu.sum_bytes(type)) / real(kAccumulatorBytes);
    energy +=
        counts.products[type] * (multiply.real() + add + pick_a_bit * real(element_bits(type)));
  }
  return energy;
}

double accumulator_access(const ChipConfig& chip, const Die& die) {
  const VmemSpec& vmem = chip.hardware.vmem;
  const Bytes capacity =
      vmem.has_buffers() ? std::min(die.vmem, vmem.buffers[Payload::WriteBack]) : kUnitAccumulators;
  return std::max(0.0, chip.energy.accumulator.real() + sram_access(capacity, chip.energy) -
                           sram_access(kUnitAccumulators, chip.energy));
}

/// `sums` is what the arrays write to VMEM. Separate buffers share the traffic of DMA and the
/// arrays as they do its elements, and the vector unit works in the buffer of the activations.
double of_vmem(const Accesses& counts, Bytes sums, const ChipConfig& chip, const Die& die) {
  const VmemSpec& vmem = chip.hardware.vmem;
  const double crossbar = switching(real(vmem.ports() * vmem.banks), chip.energy);
  const auto access = [&](Payload payload) {
    return crossbar +
           sram_access(vmem.has_buffers() ? std::min(die.vmem, vmem.buffers[payload]) : die.vmem,
                       chip.energy);
  };
  double elements = 0;
  double weighted = 0;
  for (const Payload payload : {Payload::Weights, Payload::Activations, Payload::WriteBack}) {
    const double own = real(counts.vmem_reads[payload]) + real(counts.vmem_writes[payload]);
    elements += own;
    weighted += own * access(payload);
  }
  const Bytes cmem = chip.hardware.cmem.capacity;
  const bool shares_vmem = cmem == Bytes(0) || cmem == kUnlimitedBytes;
  return words(counts.hbm_read_bytes + counts.hbm_write_bytes + counts.on_chip_bytes +
               counts.multicast_bytes + counts.array_read_bytes + sums) *
             (elements > 0 ? weighted / elements : access(Payload::Activations)) +
         words(counts.vector_load_bytes + counts.vector_store_bytes) *
             access(Payload::Activations) +
         words(counts.on_chip_bytes) * sram_access(shares_vmem ? die.vmem : cmem, chip.energy);
}

/// A hop is as long as a core's side. A crossbar's wires go as far as those of a mesh, and each
/// further core of a multicast adds one hop.
double of_network(const Accesses& counts, const ChipConfig& chip, const Die& die) {
  const int64_t cores = chip.hardware.cores_on_network();
  if (cores == 1) {
    return 0;
  }
  const NocTopology topology = chip.hardware.noc.topology;
  const double hop = chip.energy.wire.real() * die.core_side_mm;
  const double hops = mean_distance(topology, cores);
  const double routing =
      topology == NocTopology::Crossbar
          ? switching(real(cores), chip.energy)
          : (hops + 1) * switching(topology == NocTopology::Ring ? 4 : 6, chip.energy);
  return words(counts.hbm_read_bytes + counts.hbm_write_bytes + counts.on_chip_bytes) *
             (hops * hop + routing) +
         words(counts.multicast_bytes) * hop;
}

}  // namespace

PerComponent<double> estimate_joules(const Accesses& counts, const ChipConfig& chip,
                                     const Die& die) {
  const EnergyCosts& costs = chip.energy;
  const double in_logic = 1e-15 * die.energy_scale * die.supply.logic_energy();
  const double in_wires = 1e-15 * die.energy_scale * die.supply.power_scale;
  const auto most_products =
      std::ranges::max_element(counts.products.values) - counts.products.values.begin();
  const int64_t sum_bytes = chip.hardware.mxu.sum_bytes(static_cast<DataType>(most_products));

  PerComponent<double> energy;
  energy[Component::Mxu] = in_logic * of_arrays(counts, chip, die);
  // Half of the vector operations are assumed to be additions, and half multiplications.
  energy[Component::Vector] = in_logic * real(counts.vector_operations) / 2 *
                              (costs.float32_add + costs.float32_multiply).real();
  energy[Component::Accumulators] =
      in_wires * accumulator_access(chip, die) *
      words(Bytes(counts.accumulator_reads + counts.accumulator_writes) * sum_bytes);
  energy[Component::Vmem] =
      in_wires *
      of_vmem(counts, Bytes(counts.vmem_writes[Payload::WriteBack]) * sum_bytes, chip, die);
  energy[Component::Noc] = in_wires * of_network(counts, chip, die);
  // DRAM is a separate die, so it follows neither the chip's process nor its voltage.
  energy[Component::Hbm] =
      1e-15 * words(counts.hbm_read_bytes + counts.hbm_write_bytes) * costs.hbm.real();
  return energy;
}

}  // namespace tpusim
