#include "sim/studies/advice/advice.h"

#include <fmt/core.h>

#include "sim/support/terminal/figures.h"
#include "sim/support/terminal/printable.h"
#include "sim/support/terminal/text_table.h"

namespace tpusim {

std::string format_advice(const Result& result) {
  std::string text;
  if (!result.advice.empty()) {
    std::vector<TextRow> rows;
    rows.reserve(result.advice.size());
    for (const Advice& advice : result.advice) {
      rows.push_back({fmt::format("{:.2f}x", advice.speedup),
                      advice.change + (advice.fits ? "" : " (does not fit)"), advice.flags});
    }
    text += "\nSpeed-up per example and device of each change alone, as simulated\n" +
            format_text_table(std::move(rows), "><<", "  ");
  }
  if (!result.padding_losses.empty()) {
    std::vector<TextRow> rows;
    rows.reserve(result.padding_losses.size());
    for (const PaddingLoss& loss : result.padding_losses) {
      rows.push_back(
          {format_percent(loss.cycles.real() / result.total.cycles.real()), elide(loss.layer, 68)});
    }
    text += "\nShare of the run that each layer loses to padding in the MXUs\n" +
            format_text_table(std::move(rows), "><", "  ");
  }
  return text;
}

}  // namespace tpusim
