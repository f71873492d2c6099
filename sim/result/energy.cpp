#include "sim/result/energy.h"

#include <algorithm>
#include <cmath>

#include "sim/result/process.h"

namespace tpusim {
namespace {

/// The energy of an access to an SRAM of this capacity, relative to one of 1 MiB. The square-root
/// law is from CACTI 7.
double sram_scale(Bytes capacity) { return std::sqrt(capacity.real() / 0x1p20); }

/// sram_scale() for VMEM. If VMEM has a separate buffer for each operand, each buffer is weighted
/// by its share of the accesses.
double vmem_scale(const Accesses& counts, const VmemSpec& vmem, const Die& die) {
  if (!vmem.has_buffers()) {
    return sram_scale(die.vmem);
  }
  double all = 0;
  double scaled = 0;
  for (const Payload payload : {Payload::Weights, Payload::Activations, Payload::WriteBack}) {
    const double accesses = real(counts.vmem_reads[payload]) + real(counts.vmem_writes[payload]);
    all += accesses;
    scaled += accesses * sram_scale(std::min(die.vmem, vmem.buffers[payload]));
  }
  return all > 0 ? scaled / all : sram_scale(die.vmem);
}

}  // namespace

PerComponent<double> estimate_joules(const Accesses& counts, const ChipConfig& chip,
                                     const Die& die) {
  using enum DataType;
  const EnergyCosts& costs = chip.energy;
  const Process process = process_of(chip);
  const double unit =
      1e-15 * process.energy_over(nanometres(costs.process).value_or(process.nanometres));
  const auto joules = [&](double count, Femtojoules each) { return count * each.real() * unit; };
  const auto moved = [&](Bytes bytes, Femtojoules word) { return joules(bytes.real() / 8, word); };
  const Bytes hbm = counts.hbm_read_bytes + counts.hbm_write_bytes;
  const MxuSpec& mxu = chip.hardware.mxu;
  const auto most_products =
      std::ranges::max_element(counts.products.values) - counts.products.values.begin();
  const int64_t sum_bytes = mxu.sum_bytes(static_cast<DataType>(most_products));
  const Bytes sums = Bytes(counts.vmem_writes[Payload::WriteBack]) * sum_bytes;

  PerComponent<double> energy;
  energy[Component::Mxu] =
      joules(counts.products[BFloat16], costs.bfloat16_multiply + costs.float32_add) +
      joules(counts.products[Float16], costs.float16_multiply + costs.float32_add) +
      joules(counts.products[Float32], costs.float32_multiply + costs.float32_add) +
      joules(counts.products[Int8], costs.int8_multiply + costs.int8_add);
  // A 4-bit multiplier has a quarter of the cells of an 8-bit one.
  const double fp8 = counts.products[Float8] + counts.products[Float8E5M2];
  energy[Component::Mxu] += joules((fp8 + counts.products[Int4]) / 4, costs.int8_multiply) +
                            joules(fp8 + counts.products[Int4], costs.int8_add) +
                            joules(fp8, costs.float32_add);
  // Half of the vector operations are assumed to be additions, and half multiplications.
  energy[Component::Vector] = joules(static_cast<double>(counts.vector_operations) / 2,
                                     costs.float32_add + costs.float32_multiply);
  energy[Component::Accumulators] = moved(
      Bytes(counts.accumulator_reads + counts.accumulator_writes) * sum_bytes, costs.accumulator);
  const Bytes cmem = chip.hardware.cmem.capacity;
  const bool shares_vmem = cmem == Bytes(0) || cmem == kUnlimitedBytes;
  energy[Component::Vmem] =
      moved(hbm + counts.on_chip_bytes + counts.multicast_bytes + counts.array_read_bytes + sums +
                counts.vector_load_bytes + counts.vector_store_bytes,
            costs.vmem) *
          vmem_scale(counts, chip.hardware.vmem, die) +
      moved(counts.on_chip_bytes, costs.vmem) * sram_scale(shares_vmem ? die.vmem : cmem);
  // HBM's energy does not scale with the chip's process, since the DRAM is a separate die.
  energy[Component::Hbm] = hbm.real() / 8 * costs.hbm.real() * 1e-15;
  return energy;
}

}  // namespace tpusim
