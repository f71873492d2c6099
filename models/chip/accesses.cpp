#include "models/chip/accesses.h"

#include "models/base/integer.h"
#include "models/chip/command.h"
#include "models/chip/matrix_feed.h"

namespace tpusim {

void Accesses::count(const Copy& copy) {
  const Bytes bytes = copy.pattern.bytes() * copy.cores;
  const Bytes outer = copy.outer_pattern().bytes();
  if (copy.outer == Space::Hbm) {
    (copy.is_store() ? hbm_write_bytes : hbm_read_bytes) += outer;
    multicast_bytes += std::max(Bytes(0), bytes - outer);
  } else {
    on_chip_bytes += outer;
  }
  if (copy.inner == Space::Vmem) {
    (copy.is_store() ? vmem_reads : vmem_writes)[copy.payload] +=
        elements_in(bytes, element_bits(copy.type));
  }
}

void Accesses::count(const Multiply& multiply, const MxuSpec& mxu, const FoldPlan& plan) {
  const MatrixBlock& block = multiply.block;
  const OperandReads reads = operand_reads(mxu, block, plan);
  vmem_reads[multiply.lhs] = checked_add(vmem_reads[multiply.lhs], reads.lhs);
  vmem_reads[multiply.rhs] = checked_add(vmem_reads[multiply.rhs], reads.rhs);

  array_read_bytes += bytes_of(block.type, reads.lhs + reads.rhs);

  // Each fold of k writes the sums, and each write is read once: by the next fold, or to move the
  // finished sum to VMEM. Under output-stationary, sums are written only when they are finished.
  const int64_t sums = block.groups * block.m * block.n;
  products[block.type] +=
      static_cast<double>(sums) * static_cast<double>(block.depth() * block.taps * block.passes);
  const int64_t finished = block.last ? sums : 0;
  const int64_t written =
      loop_mapping(mxu.dataflow).sums_stay() ? finished : sums * plan.row_folds * block.passes;
  accumulator_writes = checked_add(accumulator_writes, written);
  accumulator_reads = accumulator_writes;
  vmem_writes[Payload::WriteBack] += finished;
}

void Accesses::count(const VectorWork& work) {
  vector_operations += work.alu + work.transcendental;
  vector_load_bytes += work.loads;
  vector_store_bytes += work.stores;
}

void Accesses::count(const Collective& collective) {
  for (const std::vector<RingStep>& ring : collective.rings) {
    for (const RingStep& step : ring) {
      link_bytes += step.uses_host() ? Bytes(0) : step.bytes;
      hbm_read_bytes += step.link == kLinkFromHost ? Bytes(0) : step.bytes;
      hbm_write_bytes += step.link == kLinkToHost ? Bytes(0) : step.bytes;
    }
  }
}

void Accesses::add(const Accesses& other, int64_t times) {
  const auto more = [times](int64_t own, int64_t each) {
    return checked_add(own, checked_mul(each, times));
  };
  for (const auto bytes :
       {&Accesses::hbm_read_bytes, &Accesses::hbm_write_bytes, &Accesses::link_bytes,
        &Accesses::on_chip_bytes, &Accesses::multicast_bytes, &Accesses::array_read_bytes,
        &Accesses::vector_load_bytes, &Accesses::vector_store_bytes}) {
    this->*bytes = Bytes(more((this->*bytes).count(), (other.*bytes).count()));
  }
  for (const auto counted : {&Accesses::accumulator_reads, &Accesses::accumulator_writes,
                             &Accesses::vector_operations}) {
    this->*counted = more(this->*counted, other.*counted);
  }
  for (size_t i = 0; i < vmem_reads.values.size(); ++i) {
    vmem_reads.values[i] = more(vmem_reads.values[i], other.vmem_reads.values[i]);
    vmem_writes.values[i] = more(vmem_writes.values[i], other.vmem_writes.values[i]);
  }
  for (size_t i = 0; i < products.values.size(); ++i) {
    products.values[i] += other.products.values[i] * real(times);
  }
}

}  // namespace tpusim
