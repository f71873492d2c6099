#include "sim/studies/values/product.h"

#include <fmt/core.h>

#include "sim/report/json.h"
#include "sim/report/summary.h"
#include "sim/support/terminal/figures.h"
#include "sim/support/terminal/text_table.h"

namespace tpusim {
namespace {

std::string name(DataType type) { return std::string(kDataTypeNames[type]); }

}  // namespace

std::string format_summary(const Product& product) {
  const ErrorFigures& error = product.error;
  std::vector<TextRow> rows{
      {"Types",
       fmt::format("stored as {}, multiplied as {}, written as {}", name(product.types.stored),
                   name(product.types.multiplied), name(product.sums.type))},
      {"Operands",
       fmt::format("{} overflowed and {} flushed to zero, of {}",
                   format_count(product.losses.overflowed), format_count(product.losses.flushed),
                   format_count(product.operand_count))},
      {"Error", fmt::format("{:.3g} at most, {:.3g} relative (Frobenius), against fp64",
                            error.max_absolute, error.relative)},
  };
  if (sum_bytes(product.summed) < kAccumulatorBytes) {
    rows.push_back(
        {"Sums", product.summed == SumType::Int16
                     ? "added in int16, so those beyond -32,768 to 32,767 have wrapped"
                     : fmt::format("rounded to {} after each addition",
                                   product.summed == SumType::BFloat16 ? "bfloat16" : "float16")});
  }
  if (error.not_finite > 0) {
    rows.push_back(
        {"Results", fmt::format("{} infinite or NaN, of {}", format_count(error.not_finite),
                                format_count(std::ssize(product.sums.values)))});
  }
  return format_summary(product.result) + "\n" + format_text_table(rows, "<<");
}

std::string format_json(const Product& product) {
  return format_json(product.result, {{"values.stored_type", name(product.types.stored)},
                                      {"values.multiplied_type", name(product.types.multiplied)},
                                      {"values.result_type", name(product.sums.type)},
                                      {"values.operands", product.operand_count},
                                      {"values.overflowed", product.losses.overflowed},
                                      {"values.flushed_to_zero", product.losses.flushed},
                                      {"values.max_absolute_error", product.error.max_absolute},
                                      {"values.relative_error", product.error.relative},
                                      {"values.not_finite_results", product.error.not_finite}});
}

}  // namespace tpusim
