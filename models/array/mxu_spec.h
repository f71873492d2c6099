#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <optional>

#include "models/numerics/sparsity.h"
#include "models/numerics/sum_type.h"

namespace tpusim {

enum class Dataflow : uint8_t { WeightStationary, OutputStationary, InputStationary };

enum class MxuModel : uint8_t { Timed, Clocked, Wired };

/// The matrix units of one core. One instruction stream feeds them, so they run in lockstep.
struct MxuSpec {
  int64_t count = 1;
  int64_t rows = 128;
  int64_t cols = 128;
  Dataflow dataflow = Dataflow::WeightStationary;
  /// The next fold loads and enters behind the current one, instead of after it has drained.
  bool overlap = true;
  /// Multiply-accumulates of a PE in a cycle, by operand type: 0 if the type is not native, a whole
  /// number, or one over a whole number.
  PerDataType<double> rate{{0, 1}};
  /// Streamed rows that an array takes in a cycle. A PE has a multiplier for each such row, and the
  /// multipliers share the PE's stationary operand.
  int64_t rows_per_cycle = 1;
  /// Stationary operands that a column takes in a cycle.
  double load_rate = 1;
  /// An operand of a narrower native type can be multiplied with a wider one without being
  /// converted first.
  bool widens_operands = false;
  /// The vector unit multiplies the types that the arrays lack, as a GPU's CUDA cores do. Otherwise
  /// such operands are converted to a type of the arrays.
  bool vector_fallback = false;
  /// The arrays round fp32 operands to TF32.
  bool tf32 = false;
  /// A PE holds only the weights that N:M sparsity keeps, and selects the streamed operand that
  /// matches each weight.
  bool skips_zeros = false;
  /// The sparsest pattern that such PEs are built for. If there is none, they suit any weights.
  std::optional<Sparsity> sparsity = Sparsity{2, 4};
  MxuModel model = MxuModel::Timed;
  /// The number of streamed operands that a PE selects from. It is M when the run computes real
  /// values with N:M sparsity and skips zeros, and otherwise 1. See operand_planes.h.
  int64_t planes = 1;
  /// The register stages of a PE's multiply and add.
  int64_t pipeline = 1;
  /// The type of the sums of its own kind, floating-point or integer. Sums of the other kind have
  /// 32 bits.
  SumType accumulator = SumType::Float32;

  [[nodiscard]] SumType sum_type(bool of_floats) const {
    if (is_floating(accumulator) == of_floats) {
      return accumulator;
    }
    return of_floats ? SumType::Float32 : SumType::Int32;
  }
  /// The size of a sum of products of `type`.
  [[nodiscard]] int64_t sum_bytes(DataType type) const {
    return tpusim::sum_bytes(sum_type(is_floating(type)));
  }

  /// The pattern in which the arrays take weights of a given sparsity. It is dense if they gain
  /// nothing.
  [[nodiscard]] Sparsity skipped_of(Sparsity weights) const {
    if (!skips_zeros || !weights.is_sparse()) {
      return {};
    }
    if (!sparsity) {
      return weights;
    }
    const Sparsity skipped{std::max(sparsity->kept, weights.most_kept_in(sparsity->group)),
                           sparsity->group};
    return skipped.is_sparse() ? skipped : Sparsity();
  }

  /// The cycles by which each row of PEs runs behind the row above. A partial sum passes every
  /// stage of a PE on its way down. Under output-stationary only operands pass, one row a cycle.
  [[nodiscard]] int64_t row_delay() const {
    return dataflow == Dataflow::OutputStationary ? 1 : pipeline;
  }
  /// The cycles from an operand's entry at the north-west PE until it has passed the south-east
  /// one.
  [[nodiscard]] int64_t skew() const { return rows * row_delay() + cols - 2; }

  /// The cycles for which a tile occupies the column buses. Under output-stationary, each column
  /// drains its sums through a single bus.
  [[nodiscard]] int64_t bus_cycles() const {
    return dataflow == Dataflow::OutputStationary
               ? rows
               : std::max<int64_t>(1, std::llround(static_cast<double>(rows) / load_rate));
  }
  [[nodiscard]] int64_t rows_per_bus() const {
    return std::max<int64_t>(1, bus_cycles() / row_delay());
  }
  [[nodiscard]] int64_t buses_per_column() const { return (rows - 1) / rows_per_bus() + 1; }

  [[nodiscard]] bool exist() const { return rate != PerDataType<double>(); }
  /// Whether products of a type that multiplied_type() gave run on the vector unit.
  [[nodiscard]] bool leaves_to_vector(DataType multiplied) const {
    return vector_fallback && rate[multiplied] == 0;
  }

  /// The type in which operands of a given type are multiplied: the type itself if it is native,
  /// int8 for int4, and otherwise the first native type in the list below. Under `vector_fallback`
  /// only types of 8 bits or fewer are converted, and the vector unit takes the others as they are.
  [[nodiscard]] DataType multiplied_type(DataType operands) const {
    using enum DataType;
    if (vector_fallback && (element_bits(operands) > 8 || !exist())) {
      return operands;
    }
    for (const DataType type :
         {operands, operands == Int4 ? Int8 : BFloat16, BFloat16, Float32, Float16, Float8, Int8}) {
      if (rate[type] > 0) {
        return type;
      }
    }
    return Int4;
  }

  /// The 16-bit type that a user of these arrays would choose. A GPU without bf16 has fp16.
  [[nodiscard]] DataType half_type() const {
    const bool has_float16 = vector_fallback || rate[DataType::Float16] > 0;
    return rate[DataType::BFloat16] == 0 && has_float16 ? DataType::Float16 : DataType::BFloat16;
  }

  [[nodiscard]] bool multiplies_only_integers() const {
    return !is_floating(multiplied_type(DataType::BFloat16));
  }

  /// The arrays round fp32 to bf16 on the way in. Any other change of type is vector work.
  [[nodiscard]] bool takes(DataType stored, DataType multiplied) const {
    return stored == multiplied ||
           (stored == DataType::Float32 && multiplied == DataType::BFloat16) ||
           (widens_operands && rate[stored] > 0 && element_bits(stored) <= 8 &&
            element_bits(stored) < element_bits(multiplied));
  }

  bool operator==(const MxuSpec&) const = default;
};

}  // namespace tpusim
