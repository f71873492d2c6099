#include <gmock/gmock.h>
#include <tlm_utils/simple_target_socket.h>

#include "models/kernel/kernel.h"
#include "tests/support/program.h"
#include "tpusim/systemc.h"

namespace tpusim {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

#define EXPECT_ERROR(expression, text)                \
  EXPECT_THAT([&] { static_cast<void>(expression); }, \
              testing::ThrowsMessage<Error>(HasSubstr(text)))

const Overrides kSmall{"mxu.rows=4", "mxu.cols=4", "clock=1GHz"};

TEST(Library, ReadsFiguresByTheirKeys) {
  const Report report = run("matmul:8x4x4", "textbook", kSmall);
  EXPECT_EQ(report.integer("total.cycles"), 8 + 2 * 4 + 4 - 2);
  EXPECT_DOUBLE_EQ(report.number("total.seconds"), 18e-9);
  EXPECT_EQ(report.size("layers"), 1);
  EXPECT_EQ(report.integer("layers.0.macs"), 8 * 4 * 4);
  EXPECT_EQ(report.text("chip.mxu.dataflow"), "ws");
  EXPECT_TRUE(report.boolean("memory.fits"));
  EXPECT_ERROR(report.number("total.cycels"), "did you mean 'cycles'");
  EXPECT_ERROR(report.integer("total.seconds"), "expected an integer");
  EXPECT_ERROR(report.integer("layers.1.macs"), "layers.1.macs");
  EXPECT_ERROR(report.integer("total.cycles.more"), "nothing lies below");
}

TEST(Library, GivesTheProgramsJson) {
  EXPECT_EQ(
      run("mlp", "tpu-v3", {"mxu.count=1"}, {{"batch", "8"}, {"train", "true"}}).json(),
      run_tpusim({"run", "mlp", "--set", "mxu.count=1", "--batch", "8", "--train", "--json"}).out);
}

TEST(Library, BadInputIsItsOwnErrorType) {
  EXPECT_ERROR(run("mlp", "tpu-v3", {}, {{"bacth", "8"}}), "did you mean 'batch'");
  EXPECT_ERROR(run("mlp", "tpu-v3", {"mxu.row=4"}), "mxu.rows");
  EXPECT_ERROR(run("resnet5", "tpu-v3"), "resnet50");
}

TEST(Library, RefusesOptionsThatContradictEachOther) {
  EXPECT_ERROR(
      run("mlp", "tpu-v3", {}, {{"train", "true"}, {"remat", "true"}, {"no-remat", "true"}}),
      "no-remat: it contradicts remat");
}

TEST(Library, AFigureThatHasNoValueIsNotANumber) {
  EXPECT_ERROR(run("mlp", "tpu-v3", {}, {{"input-rate", "10"}}).number("schedule.cost"),
               "expected a number, but found null");
}

TEST(MatrixUnit, StartsAProductOnTheNextClockEdge) {
  Kernel kernel;
  MatrixUnit mxu("mxu", "textbook", kSmall);
  sc_core::sc_start(2.5, sc_core::SC_NS);
  const MatmulJob first = mxu.submit(2, 2, 2, {1, 2, 3, 4}, {5, 6, 7, 8});
  const MatmulJob second = mxu.submit(1, 1, 2, {1, 2}, {3, 4});
  EXPECT_ERROR(first.sums(), "not finished");
  kernel.run();
  EXPECT_THAT(first.sums(), ElementsAre(19, 22, 43, 50));
  EXPECT_THAT(second.sums(), ElementsAre(11));
  // A fold takes M + 2R + C - 2 cycles.
  EXPECT_EQ(first.cycles(), 12);
  EXPECT_EQ(second.cycles(), 12 + 11);
}

TEST(MatrixUnit, RefusesWhatItCannotMultiply) {
  const Kernel kernel;
  MatrixUnit mxu("mxu", "textbook", kSmall);
  EXPECT_ERROR(mxu.submit(2, 2, 2, {1, 2, 3}, {5, 6, 7, 8}), "lhs is 2 x 2 and has 3 values");
  EXPECT_ERROR(mxu.submit(0, 1, 1, {}, {1}), "sizes from 1");
  EXPECT_ERROR(MatrixUnit("timed", "textbook", {"mxu.model=timed"}), "no values");
  EXPECT_ERROR(MatrixUnit("integer", "tpu-v1").submit(1, 1, 1, {1}, {1}), "only int8");
  EXPECT_ERROR(mxu.submit({.m = 0}), "sizes from 1");
}

TEST(MatrixUnit, MultipliesIntegersInTheAccumulatorsType) {
  Kernel kernel;
  MatrixUnit wide("wide", "gemmini");
  MatrixUnit narrow("narrow", "gemmini", {"mxu.accumulator=int16"});
  MatrixUnit floats("floats", "tpu-v3", kSmall);
  std::vector<MatmulJob> jobs;
  for (MatrixUnit* mxu : {&wide, &narrow, &floats}) {
    jobs.push_back(mxu->submit_integers(1, 1, 3, {127, 127, -128}, {127, 127, -128}));
  }
  kernel.run();
  EXPECT_THAT(jobs[0].integer_sums(), ElementsAre(48'642));
  EXPECT_THAT(jobs[1].integer_sums(), ElementsAre(48'642 - 65'536));
  EXPECT_THAT(jobs[2].integer_sums(), ElementsAre(48'642));
  EXPECT_ERROR(jobs[0].sums(), "integer_sums()");
}

/// A memory whose byte at each address is that address modulo 7, less 3.
struct SlowMemory : sc_core::sc_module {
  SlowMemory(const sc_core::sc_module_name& name, double nanoseconds, bool blocks)
      : sc_module(name), latency(nanoseconds, sc_core::SC_NS), is_blocking(blocks) {
    socket.register_b_transport(this, &SlowMemory::read);
  }

  static int value_at(uint64_t address) { return static_cast<int>(address % 7) - 3; }

  void read(tlm::tlm_generic_payload& transaction, sc_core::sc_time& delay) {
    for (unsigned at = 0; at < transaction.get_data_length(); ++at) {
      transaction.get_data_ptr()[at] =
          static_cast<unsigned char>(value_at(transaction.get_address() + at));
    }
    transaction.set_response_status(tlm::TLM_OK_RESPONSE);
    if (is_blocking) {
      wait(latency);
    } else {
      delay += latency;
    }
  }

  tlm_utils::simple_target_socket<SlowMemory> socket{"socket"};
  sc_core::sc_time latency;
  bool is_blocking;
};

/// Checks the sums of a product of int8 from a SlowMemory, and returns its cycles and its stalls.
std::pair<int64_t, int64_t> multiply_from_memory(StoredMatmul matmul, const std::string& dataflow,
                                                 double nanoseconds, bool blocks = false) {
  matmul.rhs = 1000;
  matmul.type = StoredMatmul::Type::Int8;
  Kernel kernel;
  MatrixUnit mxu("mxu", "gemmini", {"mxu.rows=4", "mxu.cols=4", "mxu.dataflow=" + dataflow});
  SlowMemory memory("memory", nanoseconds, blocks);
  mxu.socket().bind(memory.socket);
  const MatmulJob job = mxu.submit(matmul);
  kernel.run();
  std::vector<int32_t> expected(matmul.m * matmul.n);
  for (int64_t at = 0; at < std::ssize(expected); ++at) {
    for (int64_t k = 0; k < matmul.k; ++k) {
      expected[at] += SlowMemory::value_at(at / matmul.n * matmul.k + k) *
                      SlowMemory::value_at(1000 + k * matmul.n + at % matmul.n);
    }
  }
  EXPECT_EQ(job.integer_sums(), expected) << dataflow;
  return {job.cycles(), job.stall_cycles()};
}

TEST(MatrixUnit, AUsersMemoryStallsItsArrays) {
  const StoredMatmul fold{.m = 8, .n = 4, .k = 4};
  EXPECT_EQ(multiply_from_memory(fold, "ws", 1), std::pair(int64_t{4 + 8 + 6}, int64_t{0}));
  // Reads overlap, so only the first one's latency shows.
  EXPECT_EQ(multiply_from_memory(fold, "ws", 10), std::pair(int64_t{18 + 9}, int64_t{9}));
  // A memory that blocks serves the 12 rows of the operands one after another. The last read
  // ends at cycle 120, whose feed cycle would otherwise be cycle 7.
  EXPECT_EQ(multiply_from_memory(fold, "ws", 10, true).second, 120 - 7);
  for (const char* dataflow : {"ws", "is", "os"}) {
    EXPECT_GT(multiply_from_memory({.m = 21, .n = 9, .k = 37}, dataflow, 40).second, 0);
  }
}

}  // namespace
}  // namespace tpusim
