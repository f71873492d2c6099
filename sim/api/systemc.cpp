#include "tpusim/systemc.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <deque>
#include <optional>
#include <utility>

#include "models/array/array_model.h"
#include "models/array/operand_fetcher.h"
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
  std::vector<int32_t> integer_sums;
  MatrixBlock block;
  DataType stored = DataType::Float32;
  /// Set if the operands are read through the socket.
  std::optional<StoredMatmul> in_memory;
  Cycles stalls;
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

int64_t MatmulJob::stall_cycles() const {
  require_finished(*this);
  return state_->stalls.count();
}

const std::vector<float>& MatmulJob::sums() const {
  require_finished(*this);
  if (!is_floating(state_->stored)) {
    throw Error("this is a product of integers; call integer_sums()");
  }
  return state_->sums;
}

const std::vector<int32_t>& MatmulJob::integer_sums() const {
  require_finished(*this);
  if (is_floating(state_->stored)) {
    throw Error("this is a product of floats; call sums()");
  }
  return state_->integer_sums;
}

/// Queues submitted products until the next clock edge, since the arrays accept work only on an
/// edge.
struct MatrixUnit::Parts : sc_core::sc_module {
  using Job = std::shared_ptr<MatmulJob::State>;
  SC_HAS_PROCESS(Parts);

  Parts(const sc_core::sc_module_name& name, const ChipSpec& hardware)
      : sc_module(name),
        clock(hardware.clock),
        mxu(hardware.mxu),
        fetcher("fetcher", hardware.mxu, clock),
        arrays(make_array_model(hardware.mxu, clock, [this](const auto&) { finish(); })) {
    SC_METHOD(start);
    sensitive << edge;
  }

  MatmulJob submit(MatrixBlock block, DataType stored, std::vector<float> lhs,
                   std::vector<float> rhs, const std::optional<StoredMatmul>& in_memory = {}) {
    check_operand("lhs", lhs, block.m, block.k);
    check_operand("rhs", rhs, block.k, block.n);
    block.type = mxu.multiplied_type(stored);
    if (mxu.leaves_to_vector(block.type) || (mxu.tf32 && block.type == DataType::Float32)) {
      throw Error("these MXUs compute no values of this type; choose another type or chip");
    }
    if (is_floating(stored) && !is_floating(block.type)) {
      throw Error(
          "the MXU takes only int8, and these operands are floats; submit integers, or choose "
          "another chip");
    }
    const auto job = std::make_shared<MatmulJob::State>();
    job->lhs = std::move(lhs);
    job->rhs = std::move(rhs);
    job->sums.resize(static_cast<size_t>(block.m * block.n));
    block.values = {{job->lhs.data(), block.k, 1},
                    {job->rhs.data(), block.n, 1},
                    {job->sums.data(), block.n, 1}};
    job->block = block;
    job->stored = stored;
    job->in_memory = in_memory;
    job->start = cycle_now(clock);
    waiting.push_back(job);
    await_edge();
    return MatmulJob(job);
  }

  void start() {
    for (; !waiting.empty() && clock.edge(waiting.front()->start) <= time_now();
         waiting.pop_front()) {
      MatmulJob::State& job = *running.emplace_back(waiting.front());
      if (job.in_memory) {
        fetcher.enqueue({job.block,
                         job.stored,
                         {job.in_memory->lhs, job.lhs},
                         {job.in_memory->rhs, job.rhs},
                         &job.stalls});
      }
      arrays->submit(job.block, {.gate = job.in_memory ? &fetcher : nullptr});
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
    if (!is_floating(job.stored)) {
      for (const float sum : job.sums) {
        // Arrays that multiply integers as floats also sum them as floats.
        job.integer_sums.push_back(is_floating(job.block.type)
                                       ? static_cast<int32_t>(std::llrint(sum))
                                       : std::bit_cast<int32_t>(sum));
      }
    }
    job.finished = true;
    job.done.notify();
    running.pop_front();
  }

  Clock clock;
  MxuSpec mxu;
  OperandFetcher fetcher;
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
  return parts_->submit({.m = m, .n = n, .k = k}, DataType::Float32, std::move(lhs),
                        std::move(rhs));
}

MatmulJob MatrixUnit::submit_integers(int64_t m, int64_t n, int64_t k,
                                      const std::vector<int8_t>& lhs,
                                      const std::vector<int8_t>& rhs) {
  return parts_->submit({.m = m, .n = n, .k = k}, DataType::Int8, {lhs.begin(), lhs.end()},
                        {rhs.begin(), rhs.end()});
}

MatmulJob MatrixUnit::submit(const StoredMatmul& matmul) {
  constexpr std::array kTypes{DataType::Float32, DataType::BFloat16, DataType::Float16,
                              DataType::Int8};
  constexpr int64_t kMostElements = int64_t{1} << 28;
  const auto [m, n, k, lhs, rhs, type] = matmul;
  if (std::min({m, n, k}) < 1 ||
      std::max({Int128{m} * k, Int128{k} * n, Int128{m} * n}) > kMostElements) {
    throw Error(fmt::format(
        "the product is {}x{}x{}; give sizes from 1, and matrices of at most {} elements", m, n, k,
        kMostElements));
  }
  return parts_->submit({.m = m, .n = n, .k = k}, kTypes.at(static_cast<size_t>(type)),
                        std::vector<float>(m * k), std::vector<float>(k * n), matmul);
}

MatrixUnit::Socket& MatrixUnit::socket() { return parts_->fetcher.socket; }

}  // namespace tpusim
