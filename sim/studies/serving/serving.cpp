#include "sim/studies/serving/serving.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "sim/config/slices.h"
#include "sim/driver/auto_mesh.h"
#include "sim/driver/planning.h"
#include "sim/driver/simulate.h"
#include "sim/report/json.h"
#include "sim/studies/serving/batch.h"
#include "sim/studies/serving/decoder.h"
#include "sim/studies/serving/server.h"
#include "sim/support/files.h"
#include "sim/support/terminal/progress_bar.h"

namespace tpusim {
namespace {

/// By default, a server is sharded until its cache has room for this many of the longest requests.
constexpr int64_t kRequestsWanted = 16;

Request longest_request(const ServingRequest& request) {
  return std::ranges::max(list_requests(request, 1).requests, {},
                          [](const Request& one) { return checked_add(one.prompt, one.generate); });
}

RunOptions last_step_of(const Request& request, const RunOptions& options) {
  return step_options(options, request.prompt, std::max<int64_t>(1, request.generate - 1));
}

Plan plan_step(const ChipConfig& chip, const RunOptions& options) {
  return plan_run(load_decoder(options), chip, options);
}

/// The mesh that a run of the last step would choose. If the prefill does not fit on that mesh,
/// the mesh that a run of the prefill would choose.
Mesh mesh_of_batch(const ChipConfig& chip, const RunOptions& options, const Request& request) {
  const Mesh mesh = plan_step(chip, last_step_of(request, options)).compiled.mesh;
  const RunOptions first = step_options(options, request.prompt, 0);
  if (plan_step(chip, with_mesh(first, mesh)).memory.fits) {
    return mesh;
  }
  const Plan prefill = plan_step(chip, first);
  return prefill.memory.fits ? prefill.compiled.mesh : mesh;
}

Mesh mesh_of_server(const ChipConfig& chip, RunOptions options, const Request& request) {
  for (int64_t batch = std::min(kRequestsWanted, options.shapes.batch.value_or(kRequestsWanted));;
       batch /= 2) {
    options.shapes.batch = batch;
    const Plan plan = plan_step(chip, last_step_of(request, options));
    // Gathering the weights in every step is the last resort.
    if (batch == 1 || (plan.memory.fits && plan.compiled.mesh[MeshAxis::Fsdp] == 1)) {
      return plan.compiled.mesh;
    }
  }
}

/// Chooses one mesh for all steps, where the user gave none.
Serving serve_on_default_mesh(const ChipConfig& chip, const RunOptions& options,
                              const ServingRequest& request,
                              const std::function<void(double)>& progress) {
  const Request longest = longest_request(request);
  const Mesh mesh = request.has_load()
                        ? mesh_of_server(with_server_memory(chip, request), options, longest)
                        : mesh_of_batch(chip, options, longest);
  Serving serving = serve(chip, with_mesh(options, mesh), request, progress);
  Result& result = serving.last_step;
  std::erase_if(result.options, [](const Setting& option) { return option.key == "mesh"; });
  if (mesh[MeshAxis::Data] < mesh.slice_devices()) {
    result.chosen.push_back({"mesh", format_mesh(mesh)});
  }
  return serving;
}

/// The meshes on which one request fits or, if there are none, the mesh that needs the least
/// memory.
std::vector<Mesh> meshes_to_try(const ChipConfig& chip, RunOptions options,
                                const ServingRequest& request) {
  options.shapes.batch = 1;
  options = last_step_of(longest_request(request), options);
  MeshPlans plans = plan_meshes(load_decoder(options), chip, options);
  const auto gathers_weights = [](const Mesh& mesh) { return mesh[MeshAxis::Fsdp] > 1; };
  if (request.has_load() && !std::ranges::all_of(plans.fitting, gathers_weights)) {
    std::erase_if(plans.fitting, gathers_weights);
  }
  return plans.fitting.empty() ? std::vector{plans.smallest} : plans.fitting;
}

/// Every mesh has the same requests. The best allows the highest rate, and then ends a request
/// soonest.
Serving serve_on_best_mesh(const ChipConfig& chip, const RunOptions& options,
                           ServingRequest request, const std::function<void(double)>& progress) {
  const std::vector<Mesh> meshes = meshes_to_try(chip, options, request);
  if (request.has_load() && !request.requests && !request.count) {
    request.count = usual_count(request, std::ranges::max(meshes, {}, &Mesh::replicas).replicas() *
                                             options.compile.slices.value_or(1));
  }
  const int64_t batch = load_decoder(step_options(options, 1, 0)).batch;
  std::vector<Serving> all;
  for (const Mesh& mesh : meshes) {
    RunOptions own = with_mesh(options, mesh);
    if (!request.has_load()) {
      own.shapes.batch = checked_mul(batch, mesh[MeshAxis::Tensor]);
    }
    all.push_back(
        serve(chip, own, request, part_of(progress, std::ssize(all), std::ssize(meshes))));
  }
  std::ranges::stable_sort(all, std::greater(), [](const Serving& one) {
    return std::tuple(one.memory.fits, one.load ? one.load->max_rate : std::nullopt,
                      one.memory.fits ? -one.run.request_seconds : -one.memory.peak_bytes.real());
  });
  for (const Serving& one : all) {
    if (const Result& step = one.last_step; one.memory.fits) {
      all[0].last_step.meshes.push_back({step.mesh, one.run.request_seconds,
                                         real(one.run.requests) / one.run.seconds,
                                         one.tokens_per_second(), step.mfu(), one.memory.peak_bytes,
                                         step.batch, step.batch * step.mesh.replicas()});
    }
  }
  return std::move(all[0]);
}

}  // namespace

double Serving::cost_per_million_tokens() const {
  constexpr double kSecondsAnHour = 3600;
  if (!price || !memory.fits) {
    return std::numeric_limits<double>::quiet_NaN();
  }
  return price->per_hour * real(prefill.mesh.devices()) / kSecondsAnHour / tokens_per_second() *
         1e6;
}

std::optional<int64_t> Serving::devices_needed() const {
  if (!load || !load->rate || load->max_rate.value_or(0) == 0) {
    return std::nullopt;
  }
  // Devices that share weights or experts come and go together.
  const Mesh& mesh = prefill.mesh;
  const int64_t copies = mesh[MeshAxis::Data] * mesh[MeshAxis::Slices];
  return std::llround(std::ceil(*load->rate / load->max_rate.value_or(1) * real(copies))) *
         (mesh.devices() / copies);
}

Serving serve(const ChipConfig& chip, RunOptions options, ServingRequest request,
              const std::function<void(double)>& progress) {
  options.compile.attention = options.compile.attention.value_or(AttentionKernel::Flash);
  if (request.requests && !request.trace) {
    request.trace = std::make_shared<const RequestList>(read_requests(*request.requests));
  }
  if (options.compile.auto_mesh) {
    return serve_on_best_mesh(chip, options, request, progress);
  }
  if (slice_devices(chip) > 1 && !options.compile.mesh) {
    return serve_on_default_mesh(chip, options, request, progress);
  }
  return (request.has_load() ? serve_load : serve_batch)(chip, options, request, progress);
}

Serving serve_workload(RunRequest run, const std::optional<std::string>& folder) {
  ServingRequest request = take_serving_request(run);
  request.plots_load = folder.has_value();
  check_serving(request, "--");
  const RunOptions options = requested_options(run);
  ProgressBar bar;
  Serving serving =
      serve(requested_chip(run), options, request, [&bar](double done) { bar.update(done); });
  std::vector<std::string>& warnings = serving.last_step.warnings;
  for (const std::string& warning : serving.prefill.warnings) {
    if (std::ranges::count(warnings, warning) == 0) {
      warnings.push_back(warning);
    }
  }
  if (folder) {
    write_files(*folder,
                {{"result.json", format_json(serving_result(serving), serving_figures(serving))},
                 {"report.html", format_serving_page(serving)}});
  }
  return serving;
}

}  // namespace tpusim
