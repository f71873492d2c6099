#include "tpusim/systemc.h"

#include <fmt/core.h>

#include <deque>
#include <utility>

#include "models/array/array_model.h"
#include "models/kernel/sim_time.h"
#include "models/memory/hbm.h"
#include "sim/api/public_errors.h"
#include "sim/config/chip_config.h"

namespace tpusim {
namespace {

ChipSpec load_hardware(const std::string& chip, const Overrides& overrides) {
  if (sc_core::sc_get_time_resolution().to_string() != "1 ps") {
    throw Error("tpusim's modules count in picoseconds; leave SystemC's time resolution at 1 ps");
  }
  return with_public_errors([&] { return load_chip(chip, overrides).hardware; });
}

ChipSpec load_hardware_with_values(const std::string& chip, Overrides overrides) {
  if (load_hardware(chip, {}).mxu.model == MxuModel::Timed) {
    overrides.insert(overrides.begin(), "mxu.model=clocked");
  }
  ChipSpec hardware = load_hardware(chip, overrides);
  if (hardware.mxu.model == MxuModel::Timed) {
    throw Error("mxu.model: 'timed' computes no values; choose clocked or wired");
  }
  if (!is_floating(hardware.mxu.multiplied_type(DataType::Float32))) {
    throw Error(chip + ": the MXU takes only int8, and MatrixUnit floats; choose another chip");
  }
  return hardware;
}

void check_operand(std::string_view name, const std::vector<float>& values, int64_t rows,
                   int64_t cols) {
  if (rows < 1 || cols < 1 || Int128{rows} * cols != std::ssize(values)) {
    throw Error(fmt::format("{} is {} x {} and has {} values; give sizes from 1, and a value each",
                            name, rows, cols, values.size()));
  }
}

void require_finished(const MatmulJob& job) {
  if (!job.finished()) {
    throw Error("the product has not finished; wait for done() first");
  }
}

}  // namespace

struct HbmTarget::Parts {
  explicit Parts(const HbmSpec& spec) : hbm("hbm", spec) {}
  Hbm hbm;
};

HbmTarget::HbmTarget(const sc_core::sc_module_name& name, const std::string& chip,
                     const Overrides& overrides)
    : sc_module(name), parts_(std::make_unique<Parts>(load_hardware(chip, overrides).hbm)) {}

HbmTarget::~HbmTarget() = default;

tlm::tlm_base_target_socket_b<>& HbmTarget::socket() { return parts_->hbm.socket; }

struct MatmulJob::State {
  std::vector<float> lhs;
  std::vector<float> rhs;
  std::vector<float> sums;
  MatrixBlock block;
  Cycles start;
  Cycles cycles;
  bool finished = false;
  sc_core::sc_event done;
};

MatmulJob::MatmulJob(std::shared_ptr<const State> state) : state_(std::move(state)) {}

const sc_core::sc_event& MatmulJob::done() const { return state_->done; }

bool MatmulJob::finished() const { return state_->finished; }

int64_t MatmulJob::cycles() const {
  require_finished(*this);
  return state_->cycles.count();
}

const std::vector<float>& MatmulJob::sums() const {
  require_finished(*this);
  return state_->sums;
}

/// Queues submitted products until the next clock edge, since the arrays accept work only on an
/// edge.
struct MatrixUnit::Parts : sc_core::sc_module {
  using Job = std::shared_ptr<MatmulJob::State>;
  SC_HAS_PROCESS(Parts);

  Parts(const sc_core::sc_module_name& name, const ChipSpec& hardware)
      : sc_module(name),
        clock(hardware.clock),
        type(hardware.mxu.multiplied_type(DataType::Float32)),
        arrays(make_array_model(hardware.mxu, clock, [this](const auto&) { finish(); })) {
    SC_METHOD(start);
    sensitive << edge;
  }

  void start() {
    for (; !waiting.empty() && clock.edge(waiting.front()->start) <= time_now();
         waiting.pop_front()) {
      arrays->submit(running.emplace_back(waiting.front())->block, Cycles(0));
    }
    await_edge();
  }

  void await_edge() {
    if (!waiting.empty()) {
      edge.notify(delay_until(clock, waiting.front()->start));
    }
  }

  void finish() {
    MatmulJob::State& job = *running.front();
    job.cycles = cycle_now(clock) - job.start;
    job.finished = true;
    job.done.notify();
    running.pop_front();
  }

  Clock clock;
  DataType type;
  std::deque<Job> waiting;
  std::deque<Job> running;
  sc_core::sc_event edge;
  std::unique_ptr<ArrayModel> arrays;
};

MatrixUnit::MatrixUnit(const sc_core::sc_module_name& name, const std::string& chip,
                       const Overrides& overrides)
    : sc_module(name) {
  const ChipSpec hardware = load_hardware_with_values(chip, overrides);
  parts_ = std::make_unique<Parts>("queue", hardware);
}

MatrixUnit::~MatrixUnit() = default;

MatmulJob MatrixUnit::submit(int64_t m, int64_t n, int64_t k, std::vector<float> lhs,
                             std::vector<float> rhs) {
  check_operand("lhs", lhs, m, k);
  check_operand("rhs", rhs, k, n);
  const auto job = std::make_shared<MatmulJob::State>();
  job->lhs = std::move(lhs);
  job->rhs = std::move(rhs);
  job->sums.resize(static_cast<size_t>(m * n));
  const BlockValues values{
      {job->lhs.data(), k, 1}, {job->rhs.data(), n, 1}, {job->sums.data(), n, 1}};
  job->block = {.m = m, .n = n, .k = k, .type = parts_->type, .values = values};
  job->start = cycle_now(parts_->clock);
  parts_->waiting.push_back(job);
  parts_->await_edge();
  return MatmulJob(job);
}

}  // namespace tpusim
