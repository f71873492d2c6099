#include "sim/studies/fit/fit.h"

#include <fmt/core.h>

#include <limits>

#include "sim/report/summary.h"
#include "sim/support/terminal/figures.h"
#include "sim/support/terminal/printable.h"
#include "sim/support/terminal/text_table.h"

namespace tpusim {
namespace {

Bytes shortfall(const MemoryResult& memory) {
  return memory.fits ? Bytes(0) : memory.peak_bytes - memory.capacity_bytes;
}

TextRow batch_row(const Fit& fit) {
  if (!fit.max_batch) {
    return {"Largest batch", "any", "memory sets no limit"};
  }
  const std::string note =
      *fit.max_batch > 0
          ? fmt::format("examples on each replica{}", fit.flash ? ", with flash attention" : "")
          : (fit.max_batch_with_remat > 0 ? "none fits without recomputation" : "no batch fits");
  return {"Largest batch", format_count(*fit.max_batch),
          fit.fixed_batch ? "the workload's batch is fixed" : note};
}

std::string format_headline(const Fit& fit) {
  const MemoryResult& memory = fit.memory;
  std::vector<TextRow> rows{
      batch_row(fit),
      {"Peak at batch " + format_count(fit.batch), format_size(memory.peak_bytes),
       fmt::format("{} unpadded; in {}", format_size(memory.unpadded_bytes),
                   elide(memory.peak_layer, 22))},
      {"Capacity", format_size(memory.capacity_bytes),
       fit.memory_name + " less the runtime's reserve"}};
  if (fit.training && fit.max_batch_with_remat) {
    rows.insert(
        rows.begin() + 1,
        {"With recomputation", format_count(*fit.max_batch_with_remat),
         (fit.flash_with_remat ? "with flash attention; " : "") +
             (fit.remat_time_cost ? fmt::format("a step takes {} longer",
                                                format_percent(std::max(0.0, *fit.remat_time_cost)))
                                  : "")});
  }
  if (memory.host) {
    rows.push_back(host_row(*memory.host));
  }
  if (fit.mesh) {
    rows.push_back({"Mesh", format_mesh(*fit.mesh), "memory is that of one device"});
  }
  if (!memory.fits) {
    rows.push_back({"Shortfall", format_size(shortfall(memory)),
                    memory.needs_remat ? "fits with recomputation" : "DOES NOT FIT"});
  }
  return format_text_table(std::move(rows), "<<<");
}

std::string format_categories(const MemoryResult& memory) {
  std::vector<TextRow> rows;
  for (size_t i = 0; i < kCategoryNames.values.size(); ++i) {
    const Bytes bytes = memory.by_category.values[i];
    if (bytes > Bytes(0)) {
      const double share = bytes.real() / memory.peak_bytes.real();
      rows.push_back({std::string(kCategoryNames.values[i]), format_size(bytes),
                      format_percent(share), format_bar(share)});
    }
  }
  return "Peak by category\n" + format_text_table(std::move(rows), "<>><", "  ");
}

std::string format_tensors(const MemoryResult& memory) {
  std::vector<TextRow> rows{{"Largest tensors, by layer", "shape", "padded", "unpadded"}};
  for (const LiveTensor& tensor : memory.largest) {
    const std::string_view shape = std::string_view(tensor.shape).substr(0, tensor.shape.find('{'));
    rows.push_back({"  " + elide(label_of(tensor), 29), elide(shape, 27), format_size(tensor.bytes),
                    format_size(tensor.unpadded_bytes)});
  }
  return format_text_table(std::move(rows), "<<>>");
}

}  // namespace

std::string format_fit(const Fit& fit) {
  const std::optional<HostMemory>& host = fit.memory.host;
  const std::string of_host = host && fit.memory.host_runs_out()
                                  ? fmt::format("{}\n{}\n", host_runs_out_sentence(*host),
                                                host_remedy_sentence(*host, fit.batch))
                                  : "";
  return fmt::format("{}{} on {}{}\n\n{}\n{}\n{}", of_host, elide(fit.workload_name, 26),
                     elide(fit.chip_name, 14), fit.recipe.empty() ? "" : ": " + fit.recipe,
                     format_headline(fit), format_categories(fit.memory),
                     format_tensors(fit.memory));
}

std::vector<Setting> fit_figures(const Fit& fit) {
  const auto or_null = [](const auto& figure) {
    return figure ? SettingValue(*figure) : std::numeric_limits<double>::quiet_NaN();
  };
  return {{"memory.max_batch", or_null(fit.max_batch)},
          {"memory.max_batch_with_remat", or_null(fit.max_batch_with_remat)},
          {"memory.remat_time_cost", or_null(fit.remat_time_cost)},
          {"memory.batch", fit.batch},
          {"memory.fixed_batch", fit.fixed_batch},
          {"memory.shortfall_bytes", shortfall(fit.memory).count()}};
}

}  // namespace tpusim
