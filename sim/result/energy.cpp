#include "sim/result/energy.h"

namespace tpusim {

PerComponent<double> estimate_joules(const Accesses& counts, const EnergyCosts& costs) {
  using enum DataType;
  const auto joules = [](double count, Femtojoules each) { return count * each.real() * 1e-15; };
  const auto moved = [&](Bytes bytes, Femtojoules word) { return joules(bytes.real() / 8, word); };
  const Bytes hbm = counts.hbm_read_bytes + counts.hbm_write_bytes;
  const Bytes sums = Bytes(counts.vmem_writes[Payload::WriteBack]) * kAccumulatorBytes;

  PerComponent<double> energy;
  energy[Component::Mxu] =
      joules(counts.products[BFloat16], costs.bfloat16_multiply + costs.float32_add) +
      joules(counts.products[Float16], costs.float16_multiply + costs.float32_add) +
      joules(counts.products[Float32], costs.float32_multiply + costs.float32_add) +
      joules(counts.products[Int8], costs.int8_multiply + costs.int8_add);
  // Half of the operations are taken to be sums, and half products.
  energy[Component::Vector] = joules(static_cast<double>(counts.vector_operations) / 2,
                                     costs.float32_add + costs.float32_multiply);
  energy[Component::Accumulators] =
      moved(Bytes(counts.accumulator_reads + counts.accumulator_writes) * kAccumulatorBytes,
            costs.accumulator);
  energy[Component::Vmem] = moved(hbm + counts.on_chip_bytes * 2 + counts.array_read_bytes + sums +
                                      counts.vector_load_bytes + counts.vector_store_bytes,
                                  costs.vmem);
  energy[Component::Hbm] = moved(hbm, costs.hbm);
  return energy;
}

}  // namespace tpusim
