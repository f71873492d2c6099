#include "sim/studies/serving/serving.h"

#include <algorithm>
#include <array>
#include <limits>
#include "sim/config/slices.h"
#include "sim/driver/auto_mesh.h"
#include "sim/driver/planning.h"
#include "sim/driver/simulate.h"
#include "sim/graph/editor.h"
#include "sim/result/costing.h"
#include "sim/studies/fit/batch_search.h"
#include "sim/support/error.h"

namespace tpusim {

namespace {

/// The number of decoding steps that are simulated. A step's time is nearly linear in the length of
/// the KV cache, so these few give the mean.
constexpr int64_t kStepsSimulated = 7;

RunOptions step_options(RunOptions options, const ServingRequest& request, int64_t step) {
  options.shapes.phase = step == 0 ? DecoderPhase::Prefill : DecoderPhase::Decode;
  options.shapes.prompt = request.prompt;
  options.shapes.seq = checked_add(request.prompt, step);
  return options;
}

Graph load_decoder(const RunOptions& options) {
  Graph graph = located(
      [] {
        return "serving needs a decoder, such as a config.json or gpt2, that has room for the "
               "tokens "
               "of prompt and generate together";
      },
      [&] { return load_workload(options.workload, options.shapes); });
  keep_last_logits(graph);
  return graph;
}

class Server {
 public:
  Server(const ChipConfig& chip, RunOptions options, const ServingRequest& request)
      : chip_(chip),
        options_(std::move(options)),
        request_(request),
        steps_(std::max<int64_t>(1, request.generate - 1)) {}

  [[nodiscard]] int64_t steps() const { return steps_; }

  /// Simulates one step of the request. Step 0 is the prefill, which gives the first token.
  [[nodiscard]] Result run(int64_t step, const std::function<void(double)>& progress) const {
    RunOptions options = options_at(step);
    // The steps between the first and the last are only timed.
    options.takes_account = request_.is_swept || step == 0 || step == steps_;
    return simulate(load_decoder(options), chip_, options, {.progress = progress});
  }

  [[nodiscard]] std::optional<Bytes> peak(int64_t batch) const {
    Bytes most;
    for (const int64_t step : {int64_t{0}, steps_}) {
      RunOptions options = options_at(step);
      options.shapes.batch = batch;
      try {
        most = std::max(most, plan_only(load_decoder(options), chip_, options).peak_bytes);
      } catch (const InputError&) {
        return std::nullopt;
      } catch (const std::overflow_error&) {
        return std::nullopt;
      }
    }
    return most;
  }

  /// The mesh that a run of the last step would choose. If the prefill does not fit on that mesh,
  /// the mesh that a run of the prefill would choose.
  [[nodiscard]] Mesh least_sharded_mesh() const {
    const auto plan = [&](const RunOptions& options) {
      return plan_run(load_decoder(options), chip_, options);
    };
    const Mesh mesh = plan(options_at(steps_)).compiled.mesh;
    if (plan(with_mesh(options_at(0), mesh)).memory.fits) {
      return mesh;
    }
    const Plan prefill = plan(options_at(0));
    return prefill.memory.fits ? prefill.compiled.mesh : mesh;
  }

  /// The meshes on which the last step fits or, if there are none, the mesh that needs the least
  /// memory.
  [[nodiscard]] std::vector<Mesh> meshes() const {
    const RunOptions options = options_at(steps_);
    const MeshPlans plans = plan_meshes(load_decoder(options), chip_, options);
    return plans.fitting.empty() ? std::vector{plans.smallest} : plans.fitting;
  }

 private:
  [[nodiscard]] RunOptions options_at(int64_t step) const {
    return step_options(options_, request_, step);
  }

  const ChipConfig& chip_;
  RunOptions options_;
  ServingRequest request_;
  int64_t steps_;
};

Serving serve_on_best_mesh(const ChipConfig& chip, const RunOptions& options,
                           const ServingRequest& request) {
  std::vector<Serving> all;
  for (const Mesh& mesh : Server(chip, options, request).meshes()) {
    all.push_back(serve(chip, with_mesh(options, mesh), request));
  }
  std::ranges::stable_sort(all, std::greater(), [](const Serving& one) {
    return std::pair(one.memory.fits, one.tokens_per_second());
  });
  for (const Serving& one : all) {
    if (one.memory.fits) {
      const double rate = one.tokens_per_second();
      all[0].last_step.meshes.push_back({one.prefill.mesh, one.total.seconds,
                                         rate / real(request.generate), rate, one.last_step.mfu(),
                                         one.memory.peak_bytes});
    }
  }
  return std::move(all[0]);
}

/// Chooses one mesh for the prefill and all decoding steps, where the user gave none.
Serving serve_on_default_mesh(const ChipConfig& chip, const RunOptions& options,
                              const ServingRequest& request,
                              const std::function<void(double)>& progress) {
  const Mesh mesh = Server(chip, options, request).least_sharded_mesh();
  Serving serving = serve(chip, with_mesh(options, mesh), request, progress);
  Result& result = serving.last_step;
  std::erase_if(result.options, [](const Setting& option) { return option.key == "mesh"; });
  if (mesh[MeshAxis::Data] < mesh.slice_devices()) {
    result.chosen.push_back({"mesh", format_mesh(mesh)});
  }
  return serving;
}

}  // namespace

double Serving::tokens_per_second() const {
  return real(prefill.batch) * real(prefill.mesh.replicas()) * real(request.generate) /
         total.seconds;
}

double Serving::cost_per_million_tokens() const {
  constexpr double kSecondsAnHour = 3600;
  if (!price || !memory.fits) {
    return std::numeric_limits<double>::quiet_NaN();
  }
  return price->per_hour * real(prefill.mesh.devices()) / kSecondsAnHour / tokens_per_second() *
         1e6;
}

void keep_last_logits(Graph& graph) {
  const Users users(graph);
  std::vector<size_t> tail{graph.operators.size() - 1};
  const auto op = [&]() -> Operator& { return graph.operators[tail.back()]; };
  const auto is_given = [&](TensorId id) { return !users.producer(id); };
  while (op().kind() == OpKind::Elementwise && !is_given(op().inputs[0]) &&
         std::all_of(op().inputs.begin() + 1, op().inputs.end(), is_given)) {
    tail.push_back(users.producer(op().inputs[0]).value_or(0));
  }
  Tensor last = graph.tensor(op().inputs[0]);
  if (op().kind() != OpKind::Matmul || !is_given(op().inputs[1]) || last.shape.size() != 3 ||
      graph.tensor(op().result()).shape.size() != 3 || last.shape[1] == 1) {
    return;
  }
  // The final norm works on each token separately, so it too needs only the last token.
  if (const std::optional<size_t> norm = users.producer(op().inputs[0]);
      norm && graph.operators[*norm].kind() == OpKind::Normalization &&
      std::ranges::equal(graph.operators[*norm].axes(), std::array{2}) &&
      users.of(op().inputs[0]).size() == 1) {
    tail.push_back(*norm);
    last = graph.tensor(op().inputs[0]);
  }
  for (const size_t index : tail) {
    graph.tensor(graph.operators[index].result()).shape[1] = 1;
  }
  last.shape[1] = 1;
  const TensorId token = GraphEditor(graph, Phase::Forward)
                             .add("last_token", Opcode::Slice, {op().inputs[0]}, last, {1});
  op().inputs[0] = token;
  std::rotate(graph.operators.begin() + static_cast<std::ptrdiff_t>(tail.back()),
              graph.operators.end() - 1, graph.operators.end());
}

Graph load_serving_step(const RunOptions& options, const ServingRequest& request, int64_t step) {
  return load_decoder(step_options(options, request, step));
}

Serving serve(const ChipConfig& chip, RunOptions options, const ServingRequest& request,
              const std::function<void(double)>& progress) {
  options.compile.attention = options.compile.attention.value_or(AttentionKernel::Flash);
  if (options.compile.auto_mesh) {
    return serve_on_best_mesh(chip, options, request);
  }
  if (slice_devices(chip) > 1 && !options.compile.mesh) {
    return serve_on_default_mesh(chip, options, request, progress);
  }
  const Server server(chip, std::move(options), request);
  const int64_t gaps = std::min(server.steps(), kStepsSimulated) - 1;
  Serving serving{request, server.run(0, part_of(progress, 0, gaps + 2)),
                  server.run(server.steps(), part_of(progress, 1, gaps + 2))};

  serving.price = price_of(chip, request.price);
  // A step that is not simulated counts as the nearest one that is.
  std::vector<std::pair<Cost, int64_t>> steps{{serving.last_step.total, 1}};
  for (int64_t gap = gaps, step = server.steps(); gap-- > 0;) {
    const int64_t earlier = 1 + mul_div(server.steps() - 1, gap, gaps);
    const int64_t between = step - earlier - 1;
    const int64_t nearer_later = (between + gap % 2) / 2;
    steps.back().second += nearer_later;
    steps.emplace_back(server.run(earlier, part_of(progress, gaps + 1 - gap, gaps + 2)).total,
                       1 + between - nearer_later);
    step = earlier;
  }
  const Cost decoding = sum_costs(steps);
  serving.seconds_per_token = decoding.seconds / real(server.steps());
  serving.total =
      sum_costs(std::array{std::pair(serving.prefill.total, int64_t{1}),
                           std::pair(decoding, std::min<int64_t>(1, request.generate - 1))});
  serving.memory = std::ranges::max(serving.last_step.memory, serving.prefill.memory, {},
                                    &MemoryResult::peak_bytes);
  if (!request.is_swept && chip.hardware.hbm.capacity != kUnlimitedBytes) {
    serving.max_batch = largest_batch([&](int64_t batch) { return server.peak(batch); },
                                      serving.memory.capacity_bytes);
  }
  return serving;
}

}  // namespace tpusim
