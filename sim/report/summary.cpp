#include "sim/report/summary.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "sim/result/metrics.h"
#include "sim/result/verdict.h"
#include "sim/support/terminal/figures.h"
#include "sim/support/terminal/printable.h"
#include "sim/support/terminal/text_table.h"

namespace tpusim {
namespace {

constexpr size_t kScreenLines = 23;
constexpr size_t kScreenColumns = 80;
constexpr size_t kNoteColumns = 50;
constexpr size_t kMostLayers = 5;
constexpr size_t kFewestLayers = 2;

double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

double share(Cycles part, const Cost& whole) { return ratio(part.real(), whole.cycles.real()); }

/// Names the arguments that were taken for the examples, as a part of the title.
std::string format_inputs(const std::vector<std::string>& names) {
  constexpr size_t kNameColumns = 20;
  if (names.empty()) {
    return "";
  }
  const std::string first = ", examples in " + elide(names[0], kNameColumns);
  if (names.size() > 2) {
    return fmt::format("{} and {} more", first, names.size() - 1);
  }
  return names.size() == 1 ? first : first + " and " + elide(names[1], kNameColumns);
}

std::string format_title(const Result& result) {
  const auto [work, hardware] = describe_run(result);
  const std::string text = fmt::format("{} on {}: {}", elide(result.workload_name, 32),
                                       elide(result.chip_name, 20), work);
  // A long title is broken after a comma. The hardware follows on the second line if it fits there.
  const size_t end =
      text.size() > kScreenColumns ? text.rfind(", ", kScreenColumns - 1) : std::string::npos;
  if (end == std::string::npos) {
    return fmt::format("{}\n{}\n", elide(text, kScreenColumns), elide(hardware, kScreenColumns));
  }
  const std::string rest = elide(text.substr(end + 2), kScreenColumns);
  return fmt::format("{}\n{}{}{}\n", text.substr(0, end + 1), rest,
                     rest.size() + 2 + hardware.size() <= kScreenColumns ? "; " : "\n",
                     elide(hardware, kScreenColumns));
}

TextRow hbm_row(const Result& result) {
  const double read = result.total.hbm_read_bytes.real();
  const double written = result.total.hbm_write_bytes.real();
  const double rate = result.total.hbm_bytes_per_second;
  const double peak = result.peak_hbm_bytes_per_second;
  const std::string limit =
      peak > 0 ? format_percent(rate / peak) + " of " + format_si(peak, "B/s") : "ideal memory";
  return {result.setup.memory + " bandwidth", format_si(rate, "B/s"),
          fmt::format("{}; {} in, {} out", limit, format_si(read, "B"), format_si(written, "B"))};
}

TextRow memory_row(const MemoryResult& memory, std::string_view name) {
  const bool has_experts =
      memory.active_parameters > 0 && memory.active_parameters < memory.parameters;
  const auto billions = [](int64_t count) {
    return count < 100'000'000 ? format_count(count) : format_real(real(count) / 1e9) + "B";
  };
  return {"Memory", format_size(memory.peak_bytes),
          fmt::format("{} {} {}; {} parameters{}", memory.fits ? "fits" : "exceeds",
                      format_size(memory.capacity_bytes), name,
                      has_experts ? billions(memory.parameters) : format_count(memory.parameters),
                      has_experts ? ", " + billions(memory.active_parameters) + " active" : "")};
}

template <typename Rates>
std::string format_rate(const Rates& result) {
  return result.tokens_per_second > 0 ? format_real(result.tokens_per_second) + " tokens/s"
                                      : format_real(result.examples_per_second) + " examples/s";
}

void add_job(std::vector<TextRow>& rows, const JobEstimate& job) {
  const JobOptions& given = job.given;
  if (given.examples) {
    const std::string steps =
        fmt::format("{}{} of {}", job.input_rate ? "" : "a floor; ",
                    counted(job.steps_per_epoch, "step"), counted(job.global_batch, "example"));
    if (given.tokens && !given.epochs) {
      rows.push_back({"Time to finish", format_duration(job.total_seconds), steps});
    } else {
      rows.push_back({"Epoch", format_duration(job.epoch_seconds), steps});
      rows.push_back({"Time to finish", format_duration(job.total_seconds),
                      fmt::format("{}; {} device-hours", counted(given.epochs.value_or(1), "epoch"),
                                  format_real(job.device_hours))});
    }
  }
  if (job.price && !std::isnan(job.cost)) {
    rows.push_back({"Cost", format_real(job.cost), describe_price(*job.price)});
  }
  const std::string needed = format_real(job.needed_input_rate);
  if (job.input_rate) {
    rows.push_back({"Input", job.input_bound ? "IS THE LIMIT" : "keeps up",
                    job.input_source.empty()
                        ? fmt::format("{} examples/s; the devices need {}",
                                      format_real(*job.input_rate), needed)
                        : fmt::format("{} examples/s from {}; {} needed",
                                      format_real(*job.input_rate), job.input_source, needed)});
  } else {
    rows.push_back({"Input", "not given", fmt::format("the devices need {} examples/s", needed)});
  }
}

/// The use of the unit that does the products.
std::vector<TextRow> utilization_rows(const Result& result) {
  const Cost& total = result.total;
  if (result.setup.multiplies_on_vector) {
    return {{"Utilization", format_percent(result.mfu()),
             "of the vector unit; no MXU takes this type"}};
  }
  return {{"MXU utilization", format_percent(total.mxu_utilization),
           "useful MACs over the most the MXUs could do"},
          {"MXU busy", format_percent(share(total.busy[Unit::Mxu], total)),
           "time with work in an MXU, useful or not"}};
}

void add_fast_forward(std::vector<TextRow>& rows, const Result& result) {
  if (result.fast_forwarded) {
    rows.push_back({"Fast-forward", "used", "steady repeats were skipped; --exact runs them all"});
  }
}

std::string format_headline(const Result& result) {
  const Cost& total = result.total;
  std::vector<TextRow> rows{
      {"Time", format_duration(total.seconds),
       fmt::format("{} cycles; {}{}", format_count(total.cycles.count()), format_rate(result),
                   result.mesh.replicas() > 1 ? " each" : "")},
      {"Throughput",
       fmt::format("{} T{}", format_real(total.flops_per_second / 1e12), result.setup.operations()),
       fmt::format("of {} at peak; {}; {} W; {} mm2",
                   format_real(result.peak_flops_per_second / 1e12),
                   format_si(static_cast<double>(total.macs), "MAC"), format_real(total.watts),
                   format_real(result.die.total_mm2()))},
  };
  std::ranges::move(utilization_rows(result), std::back_inserter(rows));
  rows.insert(rows.end(), {hbm_row(result), memory_row(result.memory, result.setup.memory)});
  const std::optional<HostMemory>& host = result.memory.host;
  if (host && (host->processes > 0 || host->offloaded_bytes() > Bytes(0) || !host->fits())) {
    rows.push_back(host_row(*host));
  }
  if (const Mesh& mesh = result.mesh; mesh.devices() > 1) {
    const int64_t slices = mesh[MeshAxis::Slices];
    rows.push_back(
        {"All devices", format_count(mesh.devices()),
         elide(fmt::format("{}; MFU {}; {}{}", format_rate(result.on_all_devices()),
                           format_percent(result.mfu()),
                           slices > 1 ? fmt::format("{} x ", slices) : "", format_mesh(mesh)),
               kNoteColumns)});
  }
  rows.push_back(accuracy_row(result.accuracy));
  add_fast_forward(rows, result);
  if (result.job) {
    add_job(rows, *result.job);
  }
  return format_text_table(std::move(rows), "<<<") +
         (host && !host->fits() ? host_remedy_sentence(*host, result.batch) + "\n" : "");
}

/// Returns the sentence as one line, or as two if it is too long. An empty sentence gives no line.
std::string as_lines(const std::string& sentence) {
  const char* const gap = sentence.find(". ") < kScreenColumns ? ". " : ", ";
  const size_t end = sentence.size() > kScreenColumns ? sentence.rfind(gap, kScreenColumns - 1)
                                                      : std::string::npos;
  if (end != std::string::npos) {
    return fmt::format("{}\n  {}\n", sentence.substr(0, end + 1), sentence.substr(end + 2));
  }
  return sentence.empty() ? "" : sentence + "\n";
}

/// Replaces the headline for a run that does not fit, which has no throughput, utilization or
/// price.
std::string format_does_not_fit(const Result& result) {
  const MemoryResult& memory = result.memory;
  std::vector<TextRow> rows{memory_row(memory, result.setup.memory)};
  for (size_t i = 0; i < kCategoryNames.values.size(); ++i) {
    constexpr double kLeastShare = 0.05;
    const Bytes bytes = memory.by_category.values[i];
    if (const double part = ratio(bytes.real(), memory.peak_bytes.real()); part >= kLeastShare) {
      rows.push_back({fmt::format("  {}", kCategoryNames.values[i]), format_size(bytes),
                      format_percent(part) + " of the peak"});
    }
  }
  if (result.mesh.devices() > 1) {
    rows.push_back({"All devices", format_count(result.mesh.devices()),
                    format_mesh(result.mesh) + "; memory is that of one"});
  }
  rows.push_back(
      {"If it fitted", format_duration(result.total.seconds),
       fmt::format("{} cycles; divided below", format_count(result.total.cycles.count()))});
  add_fast_forward(rows, result);
  std::string tensors;
  const std::span largest(memory.largest);
  for (const LiveTensor& tensor : largest.first(std::min<size_t>(2, largest.size()))) {
    tensors += fmt::format("{} {} {}", tensors.empty() ? "Largest tensors:" : ",",
                           elide(label_of(tensor), 21), format_size(tensor.bytes));
  }
  return format_text_table(std::move(rows), "<<<") + as_lines(tensors) +
         as_lines(nearest_fit_sentence(memory)) +
         "--advise finds what would fit; 'tpusim fit' the largest batch\n";
}

std::string format_scores(const Result& result) {
  constexpr double kLargeShare = 1.0 / 3;
  const double time = share(result.scores_cycles, result.total);
  const double memory = ratio(result.memory.scores_bytes.real(), result.memory.peak_bytes.real());
  return std::max(time, memory) < kLargeShare ? ""
                                              : fmt::format(
                                                    "Scores take {:.0f}% of the time and {:.0f}% "
                                                    "of the memory; try --attention flash\n",
                                                    100 * time, 100 * memory);
}

std::string format_phases(const Result& result) {
  if (!result.training) {
    return "";
  }
  std::string text = "Cycles by phase:";
  for (size_t i = 0; i < kPhaseNames.values.size(); ++i) {
    text += fmt::format("{} {} {}", i > 0 ? "," : "", kPhaseNames.values[i],
                        format_percent(share(result.phases.values[i].cycles, result.total)));
  }
  return text + "\n";
}

std::string cause_note(Cause cause, const Cost& total) {
  constexpr PerCause<std::string_view> kNotes{
      {"operands enter the MXUs", "the MXUs load, fill or drain", "vector work that is not hidden",
       "VMEM, shared memory and the NoC", "stalls for off-chip transfers",
       "collectives that are not hidden", "waiting for the host", "starting programs or kernels"}};
  const Cycles cycles = total.breakdown[cause];
  if (cause == Cause::FillDrain && cycles > Cycles(0)) {
    return total.weight_load * 2 > cycles ? "mostly loading weights into MXUs"
                                          : "mostly filling and draining MXUs";
  }
  if (cause == Cause::Memory && cycles > Cycles(0)) {
    constexpr PerTraffic<std::string_view> kAwaited{
        {"weights", "activations", "KV cache", "write-back", "collectives"}};
    const auto& [awaiting, latency, bandwidth] = total.memory_stalls;
    const auto most = std::ranges::max_element(awaiting.values) - awaiting.values.begin();
    return fmt::format("mostly {}, by {}", kAwaited[static_cast<Traffic>(most)],
                       latency > bandwidth ? "latency" : "bandwidth");
  }
  return std::string(kNotes[cause]);
}

std::string format_causes(const Cost& total, bool lists_all) {
  std::vector<TextRow> rows;
  for (size_t i = 0; i < kCauseNames.values.size(); ++i) {
    const double fraction = share(total.breakdown.values[i], total);
    if (fraction > 0 || (lists_all && static_cast<Cause>(i) != Cause::Host)) {
      rows.push_back({std::string(cause_label(kCauseNames.values[i])), format_percent(fraction),
                      format_bar(fraction), cause_note(static_cast<Cause>(i), total)});
    }
  }
  return "Time by cause\n" + format_text_table(std::move(rows), "<><<", "  ");
}

/// Lists the costliest groups, as many as fit on one line.
std::string format_groups(const Result& result) {
  if (result.groups.size() < 2 || result.groups.size() == result.layers.size()) {
    return "";
  }
  std::string text = "Costliest groups:";
  for (const GroupResult& group : result.groups) {
    const std::string more = fmt::format(" {} {:.0f}%,", elide(group.name, 24),
                                         100 * share(group.cost.cycles, result.total));
    if (text.size() + more.size() > kScreenColumns || more.ends_with(" 0%,")) {
      break;
    }
    text += more;
  }
  return text.ends_with(',') ? text.substr(0, text.size() - 1) + "\n" : "";
}

/// Layers of equal cost keep the workload's order.
std::vector<const LayerResult*> costliest_layers(const Result& result, size_t count) {
  std::vector<const LayerResult*> layers;
  layers.reserve(result.layers.size());
  for (const LayerResult& layer : result.layers) {
    layers.push_back(&layer);
  }
  std::ranges::stable_sort(layers, std::greater(),
                           [](const LayerResult* layer) { return layer->cost.cycles; });
  layers.resize(std::min(layers.size(), count));
  return layers;
}

std::string format_layers(const Result& result, size_t count) {
  std::vector<TextRow> rows{{fmt::format("Costliest layers of {}", result.layers.size()), "op",
                             "time", "share", "MXU util", "bound by"}};
  for (const LayerResult* layer : costliest_layers(result, count)) {
    const Cost& cost = layer->cost;
    rows.push_back({"  " + elide(layer->name, 26), elide(layer->op, 12),
                    format_duration(cost.seconds), format_percent(share(cost.cycles, result.total)),
                    result.memory.fits ? format_percent(cost.mxu_utilization) : "-", cost.bound});
  }
  return format_text_table(std::move(rows), "<<>>><");
}

}  // namespace

std::pair<std::string, std::string> describe_run(const Result& result) {
  const Setup& setup = result.setup;
  std::string work = fmt::format("{}, {}", setup.phase, setup.precision);
  work += setup.weights.empty() ? "" : fmt::format(", {} weights", setup.weights);
  work += setup.optimizer.empty() ? "" : ", " + setup.optimizer;
  work += ", batch " + format_count(result.batch);
  if (result.examples_per_step > result.batch) {
    work += fmt::format(" x {} accumulated", format_count(result.examples_per_step / result.batch));
  }
  if (result.mesh.replicas() > 1) {
    work += fmt::format(" x {} replicas", format_count(result.mesh.replicas()));
  }
  work += setup.context > 0 ? ", context " + format_count(setup.context) : "";
  work += result.attention.empty() ? "" : fmt::format(", {} attention", result.attention);
  work += format_inputs(setup.inputs);
  return {work, fmt::format("{} with {}{}, compiler {}{}", counted(setup.cores, "core"),
                            setup.arrays, setup.cores > 1 ? " each" : "", setup.compiler,
                            setup.has_dram_commands ? ", DRAM commands" : "")};
}

std::string format_collectives(const Result& result) {
  const auto time = [&](Cycles cycles) {
    return format_duration(share(cycles, result.total) * result.total.seconds);
  };
  std::vector<TextRow> rows{{"Collectives", "axis", "count", "sent", "busy", "exposed", "share"}};
  for (const CollectivesResult& row : result.collectives) {
    rows.push_back({"  " + elide(row.kind, 18), elide(row.axis, 14), format_count(row.count),
                    format_si(row.bytes.real(), "B"), time(row.busy), time(row.exposed),
                    format_percent(share(row.exposed, result.total))});
  }
  return result.collectives.empty() ? "" : "\n" + format_text_table(std::move(rows), "<<>>>>>");
}

std::string format_meshes(const std::vector<MeshResult>& meshes) {
  std::vector<TextRow> rows{
      {"Meshes that fit", "time", "on all devices", "MFU", "memory", "batch", ""}};
  for (const MeshResult& one : meshes) {
    std::string batch = format_count(one.batch);
    std::string saves;
    for (const auto& [key, value] : one.recipe) {
      batch += key == "accumulate" ? "x" + setting_text(value) : "";
      saves += key == "checkpoint" ? setting_text(value) : (key == "offload" ? "+host" : "");
    }
    rows[0].back() = saves.empty() ? rows[0].back() : "saves";
    rows.push_back({"  " + format_mesh(one.mesh), format_duration(one.seconds), format_rate(one),
                    format_percent(one.mfu), format_size(one.peak_bytes), batch, saves});
  }
  for (TextRow& row : rows) {
    row.back() = !rows[0].back().empty() && (row.back().empty() || row.back()[0] == '+')
                     ? "all" + row.back()
                     : row.back();
  }
  return meshes.empty() ? "" : "\n" + format_text_table(std::move(rows), "<>>>>><");
}

std::string format_summary(const Result& result) {
  const std::string headline =
      (result.memory.fits ? format_headline(result) : format_does_not_fit(result)) +
      format_scores(result);
  const std::string title = as_lines(opening_sentence(result)) + format_title(result) +
                            as_lines(choices_sentence(result.chosen, result.setup.memory));
  const std::string groups = format_groups(result);
  // To fit the screen, rows of layers are dropped first, then the two blank lines, and then the
  // causes that take no time. A table of collectives takes a run past one screen in any case.
  const auto lines_with = [&](const std::string& text) {
    return static_cast<size_t>(std::ranges::count(title + headline + text + groups, '\n'));
  };
  std::string causes = format_phases(result) + format_causes(result.total, /*lists_all=*/true);
  if (result.collectives.empty() && lines_with(causes) > kScreenLines) {
    causes = format_phases(result) + format_causes(result.total, /*lists_all=*/false);
  }
  const size_t used = lines_with(causes) + 1;  // The layers' table has a heading.
  const size_t room =
      result.collectives.empty() ? kScreenLines - std::min(used, kScreenLines) : 2 + kMostLayers;
  const bool spaced = room >= 2 + kFewestLayers;
  const size_t layers = std::min(kMostLayers, room - (spaced ? 2 : 0));
  return fmt::format("{1}{2}{0}{3}{0}{4}", spaced ? "\n" : "", title, headline, causes,
                     groups + (layers > 0 ? format_layers(result, layers) : ""));
}

std::string describe_price(const Price& price) {
  return fmt::format("at {} a device-hour{}", format_real(price.per_hour),
                     price.basis.empty() ? "" : " (" + elide(price.basis, 24) + ")");
}

TextRow host_row(const HostMemory& host) {
  return {"Host RAM", format_size(host.peak_bytes()), describe_host_memory(host)};
}

TextRow accuracy_row(const std::optional<Accuracy>& accuracy) {
  return {"Mean error", accuracy ? format_percent(accuracy->mean_error) : "unknown",
          describe_accuracy(accuracy)};
}

}  // namespace tpusim
