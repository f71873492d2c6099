#include "sim/result/logic.h"

#include <algorithm>
#include <cmath>

#include "models/base/integer.h"

namespace tpusim {
namespace {

constexpr double kLaneBits = 32;
/// The flits that each input of a router holds.
constexpr double kRouterDepth = 4;

}  // namespace

LogicCounter::LogicCounter(const ChipConfig& chip)
    : spec_(chip.hardware), area_(chip.area), process_(process_of(chip)) {
  for (size_t i = 0; i < spec_.mxu.rate.values.size(); ++i) {
    const auto type = static_cast<DataType>(i);
    if (const double rate = spec_.mxu.rate[type]; rate > 0) {
      operand_bits_ = std::max(operand_bits_, real(element_bits(type)) * std::max(1.0, rate));
    }
  }
}

double LogicCounter::mm2(const AreaCosts::Scaled& area) const {
  return process_.scaled(area, &Process::logic_area) * 1e-12;
}

double LogicCounter::adder(SumType type) const {
  const EnumArray<SumType, AreaCosts::Scaled, 5> adders{
      {area_.float32_add, area_.float16_add, area_.float16_add, area_.int32_add, area_.int16_add}};
  return mm2(adders[type]);
}

/// A PE has multipliers for each native type, and a type whose product takes several cycles counts
/// as a fraction of a multiplier. All types share the adders and registers.
Logic LogicCounter::array(Sparsity pattern) const {
  using enum DataType;
  const MxuSpec& mxu = spec_.mxu;
  Logic multipliers;
  double float_lanes = 0;
  double integer_lanes = 0;
  for (const auto& [type, multiplier] : {std::pair{Float32, area_.float32_multiply},
                                         {BFloat16, area_.bfloat16_multiply},
                                         {Float16, area_.float16_multiply},
                                         {Int8, area_.int8_multiply},
                                         {Float8, area_.fp8_multiply},
                                         {Int4, area_.int4_multiply}}) {
    multipliers.cells_mm2 += mm2(multiplier) * mxu.rate[type];
    double& lanes = is_floating(type) ? float_lanes : integer_lanes;
    lanes = std::max(lanes, mxu.rate[type]);
  }
  const SumType of_floats = mxu.sum_type(true);
  const SumType of_integers = mxu.sum_type(false);
  // The integer products of one cycle are summed before the register, so they share one sum.
  const double sum_bits =
      8 * std::max(float_lanes > 0 ? real(sum_bytes(of_floats)) * std::max(1.0, float_lanes) : 0,
                   integer_lanes > 0 ? real(sum_bytes(of_integers)) : 0);
  const Logic sum{adder(of_floats) * float_lanes + adder(of_integers) * integer_lanes, sum_bits};
  // Each further stage holds the sum and the unfinished product.
  const Logic stages{.register_bits = real(mxu.pipeline - 1) * (sum_bits + 2 * operand_bits_)};
  // A PE that skips zeros passes on 1 / density operands, and picks one from its weight's group.
  const Logic streamed{.register_bits = operand_bits_ / pattern.density(),
                       .switch_bits = operand_bits_ * real(pattern.group - 1)};
  const Logic stationary{
      .register_bits = (operand_bits_ + std::log2(real(pattern.group))) * (mxu.overlap ? 2 : 1),
      .switch_bits = operand_bits_ * mxu.load_rate};
  const double rows = real(mxu.rows_per_cycle);
  const Logic pe = (multipliers + sum + stages + streamed) * rows + stationary;
  // A column has a register for each bus that loads it, and an adder for its accumulators.
  const Logic column = sum * rows + Logic{.register_bits = operand_bits_ * mxu.load_rate};
  return (pe * real(mxu.rows) + column) * real(mxu.cols) + streamed * (rows * real(mxu.rows));
}

/// The units for transcendentals and for work across lanes are as wide as their rates need.
Logic LogicCounter::vector_unit() const {
  const VectorSpec& vector = spec_.vector;
  const Logic alu{mm2(area_.float32_add) + mm2(area_.float32_multiply), 3 * kLaneBits};
  const Logic shuffle{.switch_bits = 2 * kLaneBits * std::log2(real(vector.lanes))};
  const Logic file{mm2(area_.register_bit) * kLaneBits * real(vector.registers)};
  const Logic element = alu * (real(vector.alus) + 1 / real(vector.transcendental_cycles)) +
                        shuffle * (1 / real(vector.cross_lane_cycles)) + file;
  return element * real(vector.lanes * vector.sublanes);
}

double LogicCounter::port_bits(PortBandwidth port, double widest_use) const {
  return port.is_unlimited() ? widest_use : 8 * port.bytes_per_cycle(spec_.clock);
}

/// An unlimited port is as wide as the arrays or the vector unit can use.
double LogicCounter::vmem_word_bits() const {
  const MxuSpec& mxu = spec_.mxu;
  const double operands =
      real(mxu.count) * (real(mxu.rows * mxu.rows_per_cycle) + real(mxu.cols) * mxu.load_rate);
  return port_bits(spec_.vmem.bandwidth,
                   std::max(operands * operand_bits_,
                            real(spec_.vector.lanes * spec_.vector.sublanes) * kLaneBits));
}

Logic LogicCounter::vmem_ports() const {
  const double ports = real(spec_.vmem.ports());
  const double banks = real(spec_.vmem.banks);
  return Logic{mm2(area_.bank_bit) * banks, ports * real(VmemSpec::kPortDepth), ports * banks} *
         vmem_word_bits();
}

Logic LogicCounter::cmem_ports() const {
  if (!spec_.has_cmem()) {
    return {};
  }
  const double cores = real(spec_.cores);
  return Logic{mm2(area_.bank_bit), real(VmemSpec::kPortDepth), cores} *
         (port_bits(spec_.cmem.read_bandwidth, cores * vmem_word_bits()) +
          port_bits(spec_.cmem.write_bandwidth, cores * vmem_word_bits()));
}

/// A router joins its core, its slice of the memories, and its neighbours. In a crossbar every
/// other node is a neighbour. An unlimited link is as wide as a core's port to VMEM.
Logic LogicCounter::network() const {
  const double cores = real(spec_.cores);
  const EnumArray<NocTopology, double, 3> neighbours{{cores - 1, 2, 4}};
  const double links = std::min(cores - 1, neighbours[spec_.noc.topology]);
  if (links == 0) {
    return {};
  }
  const bool is_crossbar = spec_.noc.topology == NocTopology::Crossbar;
  const double ports = 2 + (is_crossbar ? 0 : links);
  const Logic router{.register_bits = ports * kRouterDepth, .switch_bits = ports * (2 + links)};
  return router * (cores * port_bits(spec_.noc.bandwidth, vmem_word_bits()));
}

}  // namespace tpusim
