#pragma once

#include <cstdint>
#include <initializer_list>

#include "models/numerics/data_type.h"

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
  MxuModel model = MxuModel::Timed;

  /// What the arrays multiply when given operands of a type: that type if it is native, else the
  /// first native one of bf16, fp32, fp16 and int8.
  [[nodiscard]] DataType multiplied_type(DataType operands) const {
    for (const DataType type :
         {operands, DataType::BFloat16, DataType::Float32, DataType::Float16}) {
      if (rate[type] > 0) {
        return type;
      }
    }
    return DataType::Int8;
  }
};

}  // namespace tpusim
