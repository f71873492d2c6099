// The walk that takes alike iterations once, against one that takes every iteration.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include "sim/program/counts.h"
#include "sim/program/cursor.h"
#include "sim/program/text/program_file.h"
#include "tests/sim/program/examples.h"
#include "tests/support/random.h"

namespace tpusim {
namespace {

/// Kernels whose bounds and guards depend on the counters in every way that the format allows.
class KernelDrawer {
 public:
  explicit KernelDrawer(uint64_t seed) : random_(seed) {}

  std::string program() {
    std::string table = "table t values=0";
    for (int64_t at = 1, value = 0; at < 200; ++at) {
      value = random_.between(0, 5) == 0 ? random_.between(0, 9) : value;
      table += fmt::format(",{}", value);
    }
    return fmt::format("format 1\nkernel k\n{}\n{}end\nlaunch l\ncore k\nend\n", table,
                       block(0, 4));
  }

 private:
  std::string value(int64_t counters, int64_t most_factor) {
    std::string text = std::to_string(random_.between(0, 12));
    for (int64_t counter = 0; counter < counters; ++counter) {
      if (random_.between(0, 2) == 0) {
        const int64_t factor = random_.between(most_factor > 1 ? -most_factor : 1, most_factor);
        text += random_.coin() ? fmt::format(" + {}*i{}", factor, counter)
                               : fmt::format(" + {}*t[i{}]", factor, counter);
      }
    }
    return text;
  }

  std::string block(int64_t counters, int64_t depth) {
    std::string text;
    for (int64_t left = random_.between(1, 3); left > 0; --left) {
      const int64_t kind = depth == 0 ? 0 : random_.between(0, 3);
      if (kind == 0) {
        text += fmt::format("vector alu={}\n", random_.between(1, 1'000'000));
      } else if (kind == 1 || counters == 3) {
        text += "if " + value(counters, 7);
        text += random_.pick({" < ", " <= ", " == ", " != ", " > ", " >= "});
        text += value(counters, 7) + "\n";
        text += block(counters, depth - 1) + "end\n";
      } else {
        text +=
            fmt::format("repeat i{} from={}", counters, random_.coin() ? "0" : value(counters, 1));
        text += fmt::format(" to=6 + {}\n", value(counters, 1));
        text += block(counters + 1, depth - 1) + "end\n";
      }
    }
    return text;
  }

  Random random_;
};

TEST(Counts, EqualThoseOfEveryIterationInTurn) {
  int64_t all_commands = 0;
  for (uint64_t seed = 0; seed < 150; ++seed) {
    const std::string text = KernelDrawer(seed).program();
    const ir::ProgramFile file = ir::parse_program(text, "p");
    const ir::Kernel& kernel = file.program.kernels[0];
    int64_t commands = 0;
    int64_t operations = 0;
    ir::Cursor cursor(kernel);
    while (cursor.advance([&](const ir::Instruction& instruction) {
      ++commands;
      operations += std::get<VectorWork>(instruction.as<ir::Operation>()->work).alu;
    })) {
    }
    const ir::KernelCounts counts = ir::count_kernel(kernel, file.chip.hardware);
    ASSERT_EQ(counts.commands, commands) << text;
    ASSERT_EQ(counts.accesses.vector_operations, operations) << text;
    ASSERT_EQ(counts.steps, std::max<int64_t>(1, cursor.steps())) << text;
    all_commands += commands;
  }
  EXPECT_GT(all_commands, 100'000);
}

std::vector<Accesses> layers_of(const std::string& text) {
  const ir::ProgramFile file = ir::parse_program(text, "p");
  return ir::count_layers(file.program, ir::count_program(file.program, file.chip.hardware));
}

TEST(Counts, AreTheBytesAskedForAndNotWholeBursts) {
  const std::string text =
      edited(kDoubleBuffered, "tile[k] bytes=4096", "tile[k] bytes=8 strides=50:64");
  EXPECT_EQ(layers_of(text)[0].hbm_read_bytes, Bytes(16 * 50 * 8));
}

TEST(Counts, OfACollectiveLeaveOutOtherDevicesTrafficAndPassThroughHbm) {
  const Accesses accesses = layers_of(kAllReduce)[0];
  EXPECT_EQ(accesses.link_bytes, Bytes(1 << 20));
  EXPECT_EQ(accesses.hbm_read_bytes, Bytes(1 << 20));
  EXPECT_EQ(accesses.hbm_write_bytes, Bytes(1 << 20));
}

TEST(Counts, OfAPrefetchGoToTheLayerThatItServes) {
  const std::vector<Accesses> layers = layers_of(R"(format 1
    chip tpu-v4
    tensor w bytes=4096 given
    tensor x bytes=1600
    kernel bring
      input w
      output x in=shared
      buffer b bytes=1600
      prefetch from=w bytes=4096
      vector writes=b
      store from=b to=x bytes=1600 after=finish
    end
    kernel idle
    end
    launch first
      keep w vmem=8192..12288 until=second
      keep x cmem=0..1600 until=second
      core bring w=w for second x=x
    end
    launch second
      core idle
    end)");
  EXPECT_EQ(layers[0].hbm_read_bytes + layers[0].hbm_write_bytes, Bytes(0));
  EXPECT_EQ(layers[0].on_chip_bytes, Bytes(1600));
  EXPECT_EQ(layers[1].hbm_read_bytes, Bytes(4096));
}

/// The bytes that two cores read, if each holds the two tiles of `w` through a loop over `m`.
Bytes read_by_two_cores(const std::string& first_loops, const std::string& second_loops) {
  const auto kernel = [](const std::string& name, const std::string& loops) {
    return fmt::format(R"(kernel {}
      input w
      buffer tiles slots=2 bytes=2048
      {}
          if m == 0
            if n == 0: load from=w to=tiles[0] bytes=1024
            if n == 1: load from=w + 1024 to=tiles[1] bytes=1024
          end
        end
      end
    end
    )",
                       name, loops);
  };
  return layers_of("format 1\nset cores=2\ntensor w bytes=2048 given\n" + kernel("a", first_loops) +
                   kernel("b", second_loops) + "launch l\ncore a w=w\ncore b w=w\nend\n")[0]
      .hbm_read_bytes;
}

TEST(Counts, JoinInAMulticastOnlyLoadsOfTheSameStep) {
  const std::string m_outer = "repeat m to=4\nrepeat n to=2";
  EXPECT_EQ(read_by_two_cores(m_outer, m_outer), Bytes(2048));
  EXPECT_EQ(read_by_two_cores(m_outer, "repeat n to=2\nrepeat m to=4"), Bytes(2 * 2048));
}

TEST(Counts, DoNotVisitEachIterationOfALongLoop) {
  const ir::ProgramFile file = ir::parse_program(R"(format 1
    kernel k
      repeat i to=1000000000
        repeat j to=1000000
          if 1000000*i + j < 123456789012: vector alu=1
          vector
        end
      end
    end
    launch l
      core k
    end)",
                                                 "p");
  EXPECT_EQ(
      ir::count_kernel(file.program.kernels[0], file.chip.hardware).accesses.vector_operations,
      123456789012);
}

}  // namespace
}  // namespace tpusim
