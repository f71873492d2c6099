// Area, static power and energy: nothing is free, and real chips are near their estimates.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "sim/config/chip_keys.h"
#include "sim/driver/simulate.h"
#include "sim/support/bundled.h"
#include "tests/support/cases.h"
#include "tests/support/input_error.h"

namespace tpusim {
namespace {

using testing::Contains;
using testing::HasSubstr;

Die die_of(const std::string& chip, const Keys& keys = {}) {
  return estimate_die(load_chip(chip, keys), {});
}

Result busy(const std::string& chip, const Keys& keys = {}, int64_t side = 4096) {
  return simulate(matmul_graph(side, side, side), load_chip(chip, keys),
                  {.compile = {.precision = chip == "tpu-v1" || chip == "edge-npu"
                                                ? std::optional(Precision::Int8)
                                                : std::nullopt}});
}

double joules_a_mac(const Keys& keys) {
  return busy("tpu-v5e", keys, 512).total.energy[Component::Mxu] / (512.0 * 512 * 512);
}

// The bounds and the powers are Jouppi et al.'s, for one core of v2 and v3.
TEST(FittedChips, AreUnderTheirPublishedBoundsAndAbove70PercentOfThem) {
  for (const auto& [chip, bound] : {std::pair{"tpu-v1", 330.0}, {"tpu-v3", 350}, {"tpu-v4", 600}}) {
    EXPECT_NEAR(die_of(chip).total_mm2() / bound, 0.85, 0.15) << chip;
  }
}

TEST(FittedChips, DrawThePublishedPowerUnderALargeMatmul) {
  for (const auto& [chip, watts] : {std::pair{"tpu-v1", 40.0}, {"tpu-v3", 110}, {"tpu-v4", 170}}) {
    EXPECT_NEAR(busy(chip).total.watts / watts, 1, 0.3) << chip;
  }
}

// Jouppi et al., ISCA 2021: a v2 is under 625 mm2 and idles at 53 W, and a v4i is under 400 mm2,
// idles at 55 W and has a TDP of 175 W.
TEST(UnfittedChips, TpuV2AndV4iHaveTheirPublishedAreaAndIdlePower) {
  EXPECT_NEAR(2 * die_of("tpu-v2").total_mm2() / 625, 0.85, 0.15);
  EXPECT_NEAR(2 * die_of("tpu-v2").total_static_watts() / 53, 1, 0.15);
  const Result v4i = busy("tpu-v4", {"cores=1", "area.uncore=110mm2", "hbm.stacks=2",
                                     "hbm.bandwidth=614GB/s", "link.dimensions=1"});
  EXPECT_NEAR(v4i.die.total_mm2() / 400, 0.85, 0.15);
  EXPECT_NEAR(v4i.die.total_static_watts() / 55, 1, 0.15);
  EXPECT_LT(v4i.total.watts, 175);
}

// Genc et al., DAC 2021.
TEST(UnfittedChips, GemminisArrayAndSramHaveTheirSynthesizedAreas) {
  const Die die = die_of("gemmini");
  EXPECT_NEAR(die.mm2[DiePart::Mxu] / 0.116, 1, 0.3);
  EXPECT_NEAR(die.mm2[DiePart::Sram] / (0.544 + 0.146), 1, 0.3);
}

// Chen et al., JSSC 2017. Neither figure has DRAM or its interface.
TEST(UnfittedChips, EyerissHasItsMeasuredAreaAndPower) {
  const Result result = busy(
      "textbook", {"process=65nm", "clock=200MHz", "voltage=1V", "mxu.rows=12", "mxu.cols=14",
                   "mxu.overlap=true", "mxu.rate.bfloat16=0", "mxu.rate.int8=0", "vector.lanes=14",
                   "vector.sublanes=1", "vector.alus=1", "vmem.capacity=192KiB", "energy.hbm=0pJ",
                   "energy.low_leakage_sram=true", "link.dimensions=0"});
  const Die& die = result.die;
  EXPECT_NEAR((die.total_mm2() - die.mm2[DiePart::MemoryInterface]) / 12.25, 1, 0.3);
  EXPECT_NEAR((result.total.watts - die.static_watts[DiePart::MemoryInterface]) / 0.278, 1, 0.3);
}

TEST(Die, AreaAndStaticPowerRiseWithEveryResource) {
  for (uint64_t seed = 0; seed < 10; ++seed) {
    Random random(seed);
    Keys keys = random_chip(random, 64);
    keys.insert(keys.end(), {fmt::format("process={} nm", random.between(2, 65)), "cores=3",
                             "clock=800MHz", "mxu.load_rate=1", "vmem.bandwidth=256B/cycle",
                             "vector.cross_lane_cycles=2", "hbm.bandwidth=200GB/s"});
    const Die base = die_of("tpu-v3", keys);
    for (const char* more : {"cores=4",
                             "clock=1GHz",
                             "mxu.count=5",
                             "mxu.rows=65",
                             "mxu.cols=65",
                             "mxu.rate.int8=1",
                             "mxu.rows_per_cycle=2",
                             "mxu.load_rate=2",
                             "mxu.skips_zeros=true",
                             "vector.lanes=256",
                             "vector.sublanes=16",
                             "vector.alus=3",
                             "vector.registers=64",
                             "vector.cross_lane_cycles=1",
                             "vmem.capacity=8 MiB",
                             "vmem.bandwidth=512B/cycle",
                             "vmem.banks=16",
                             "cmem.capacity=1 MiB",
                             "noc.bandwidth=2048B/cycle",
                             "hbm.bandwidth=1 TB/s",
                             "hbm.stacks=3",
                             "link.dimensions=3",
                             "link.bandwidth=100 GB/s"}) {
      keys.emplace_back(more);
      const Die larger = die_of("tpu-v3", keys);
      keys.pop_back();
      EXPECT_GT(larger.total_mm2(), base.total_mm2()) << more;
      EXPECT_GT(larger.total_static_watts(), base.total_static_watts()) << more;
    }
  }
}

TEST(Die, ManySmallArraysCostMoreThanOneOfAsManyPes) {
  const Die one = die_of("edge-npu");
  const Die many = die_of("edge-npu", {"mxu.count=16", "mxu.rows=8", "mxu.cols=8"});
  EXPECT_GT(many.mm2[DiePart::Mxu], 1.2 * one.mm2[DiePart::Mxu]);
  EXPECT_GT(many.static_watts[DiePart::Mxu], one.static_watts[DiePart::Mxu]);
}

TEST(Die, ASparserPatternCostsMoreAndAnyIsCostedForTheWeights) {
  const auto sparse = [](const std::string& pattern) {
    return simulate(matmul_graph(64, 64, 512), load_chip("edge-npu", {"mxu.sparsity=" + pattern}),
                    {.compile = {.precision = Precision::Int8, .sparsity = Sparsity{1, 16}}})
        .die.mm2[DiePart::Mxu];
  };
  EXPECT_GT(sparse("1:16"), 1.5 * sparse("2:4"));
  EXPECT_EQ(sparse("any"), sparse("1:16"));
}

TEST(Die, EveryCoefficientChangesTheEstimate) {
  const Keys all_parts{"mxu.rate.float32=1", "mxu.rate.float16=1", "mxu.rate.int8=1",
                       "mxu.rate.fp8=1", "mxu.rate.int4=1"};
  for (const ChipKey& key : chip_keys()) {
    if (key.section() != "area" && key.section() != "static_power") {
      continue;
    }
    bool changes = false;
    for (const Keys& variant : {Keys{"mxu.accumulator=bf16"},
                                {"mxu.accumulator=int16", "hbm.standard=ddr4",
                                 "energy.low_leakage_sram=true", "link.bandwidth=1TB/s"}}) {
      Keys keys = all_parts;
      keys.insert(keys.end(), variant.begin(), variant.end());
      const Die before = die_of("tpu-v3", keys);
      const std::string text = setting_text(key.value(load_chip("tpu-v3")));
      size_t digits = 0;
      const double number = std::stod(text, &digits);
      keys.push_back(fmt::format("{}={}{}", key.name, 2 * number, text.substr(digits)));
      const Die after = die_of("tpu-v3", keys);
      changes |= after.reticles() != before.reticles() ||
                 after.total_static_watts() != before.total_static_watts();
    }
    EXPECT_TRUE(changes) << key.name;
  }
}

TEST(Die, ACoefficientIsForTheChipsOwnProcessUnlessItNamesAnother) {
  const auto array = [](const std::string& multiplier) {
    return die_of("edge-npu",
                  {"area.wiring=1", "area.sizing=0", "area.int8_multiply=" + multiplier})
        .mm2[DiePart::Mxu];
  };
  EXPECT_NEAR(array("100 \u00B5m\u00B2") - array("0 um2"), 1024 * 100e-6, 1e-12);
  // Stillmaker and Baas: logic at 16 nm takes 0.19 of its area at 45 nm.
  EXPECT_NEAR(array("100 um2 at 45 nm") - array("0 um2"), 1024 * 19e-6, 1e-12);
  EXPECT_INPUT_ERROR(array("100 um2 at 1 nm"), "area.int8_multiply", "2 nm to 130 nm");
}

TEST(Die, PinsCostTheSameWhetherThereAreMoreOrTheyAreDrivenFaster) {
  const auto interface = [](const Keys& keys) {
    return die_of("edge-npu", keys).mm2[DiePart::MemoryInterface];
  };
  EXPECT_DOUBLE_EQ(interface({"hbm.bandwidth=25.6GB/s"}), interface({"hbm.channels=4"}));
  EXPECT_DOUBLE_EQ(interface({"hbm.standard=custom"}), interface({}));
}

TEST(Die, ACoefficientOfAPartThatTheChipLacksGetsAWarning) {
  EXPECT_THAT(busy("edge-npu", {"static_power.sram=10W", "area.int8_multiply=9um2"}, 8).warnings,
              testing::ElementsAre(HasSubstr("static_power.sram has no effect")));
}

// More channels cannot speed up this matmul, which the array bounds.
TEST(Energy, SpareBandwidthIsNotSpentOnTraffic) {
  const auto traffic = [](const char* channels) {
    return busy("edge-npu", {channels}, 1024).total.hbm_read_bytes.real();
  };
  EXPECT_LT(traffic("hbm.channels=8"), 1.5 * traffic("hbm.channels=2"));
}

TEST(Die, OneBeyondTheReticleSaysSoAndNoPresetIs) {
  EXPECT_THAT(busy("tpu-v3", {"vmem.capacity=512MiB"}, 8).warnings, Contains(HasSubstr("reticle")));
  for (const std::string_view preset : bundled_names("configs")) {
    EXPECT_LT(die_of(std::string(preset)).reticles(), 1) << preset;
  }
}

// LLMCompass: 25 GB/s each way take 1.89 mm2 as NVLink 3, and 0.965 mm2 as NVLink 4.
TEST(Die, LinksTakeThePublishedAreaOfTheirLanes) {
  const auto link = [](const std::string& bandwidth) {
    return die_of("tpu-v4", {"link.bandwidth=" + bandwidth}).mm2[DiePart::Links] / 6;
  };
  EXPECT_NEAR(link("25GB/s"), 1.89, 1e-9);
  EXPECT_NEAR(link("450GB/s"), 18 * 0.965, 1e-9);
}

// TSMC's bit cells, in um2, and its claims for power at equal speed.
TEST(Processes, RecentOnesHaveTheirPublishedCellsAndPower) {
  const auto at = [](int size) {
    return Keys{fmt::format("process={}nm", size), "clock=1.85GHz", "area.sram_periphery=1"};
  };
  for (const auto& [size, cell, power] : {std::tuple{7, 0.027, 1.0},
                                          {5, 0.021, 0.7},
                                          {3, 0.021, 0.7 * 0.66},
                                          {2, 0.0175, 0.7 * 0.66 * 0.725}}) {
    Keys larger = at(size);
    larger.emplace_back("vmem.capacity=129MiB");
    const double mebibyte = die_of("tpu-v5e", larger).mm2[DiePart::Sram] -
                            die_of("tpu-v5e", at(size)).mm2[DiePart::Sram];
    EXPECT_NEAR(mebibyte / (cell * 0x1p23 * 1e-6), 1, 0.02) << size;
    EXPECT_NEAR(joules_a_mac(at(size)) / joules_a_mac(at(7)), power, 0.01) << size;
  }
  EXPECT_INPUT_ERROR(load_chip("tpu-v3", {"process=1.4nm"}), "2 nm to 130 nm");
  EXPECT_THAT(busy("tpu-v3", {"energy.process=A14"}, 8).warnings,
              Contains(HasSubstr("not scaled")));
}

// NeuSim's array at 7 nm: each voltage's highest clock, and the dynamic and static power there.
TEST(Voltage, FollowsTheClockAndEnergyAndLeakageFollowIt) {
  const auto at = [](double gigahertz) {
    return Keys{fmt::format("clock={}GHz", gigahertz), "area.sizing=0"};
  };
  for (const auto& [volts, gigahertz, dynamic, leakage] : {std::tuple{0.45, 0.6, 2.93, 0.59},
                                                           {0.5, 0.85, 5.2, 0.71},
                                                           {0.55, 1.1, 8.24, 0.84},
                                                           {0.6, 1.35, 12.2, 0.99}}) {
    const Die die = die_of("tpu-v5e", at(gigahertz));
    EXPECT_NEAR(die.supply.volts, volts, 0.005);
    EXPECT_NEAR(joules_a_mac(at(gigahertz)) / joules_a_mac(at(1.6)),
                dynamic / gigahertz / (17.2 / 1.6), 0.04);
    EXPECT_NEAR(
        die.static_watts[DiePart::Sram] / die_of("tpu-v5e", at(1.6)).static_watts[DiePart::Sram],
        leakage / 1.16, 0.05);
  }
}

TEST(Voltage, OneThatIsTooLowForTheClockCostsAreaAndThenIsRefused) {
  EXPECT_GT(die_of("tpu-v5e", {"voltage=0.55V"}).total_mm2(), die_of("tpu-v5e").total_mm2());
  EXPECT_INPUT_ERROR(load_chip("tpu-v5e", {"voltage=0.4V"}), "at least 480 mV");
  EXPECT_NO_THROW(load_chip("tpu-v5e", {"voltage=480mV"}));
  EXPECT_INPUT_ERROR(load_chip("tpu-v3", {"clock=10GHz"}), "far beyond", "16 nm", "3664 MHz");
  EXPECT_NO_THROW(load_chip("tpu-v3", {"clock=3664MHz"}));
}

TEST(Energy, AnIdleArrayAndALargerSramCostMore) {
  const Cost small = busy("tpu-v3", {"energy.switch=0fJ"}, 64).total;
  EXPECT_GT(busy("tpu-v3", {"mxu.count=16"}, 64).total.static_energy_joules,
            small.static_energy_joules);
  EXPECT_NEAR(small.watts * small.seconds, small.energy_joules + small.static_energy_joules, 1e-12);
  const Cost more_sram = busy("tpu-v3", {"energy.switch=0fJ", "vmem.capacity=64 MiB"}, 64).total;
  EXPECT_NEAR(more_sram.energy[Component::Vmem] / small.energy[Component::Vmem], 2, 1e-9);
}

TEST(Energy, RisesWithEachBufferTheBanksAndTheDistanceBetweenCores) {
  const auto energy = [](const Keys& keys, Component part) {
    return busy("edge-npu", keys, 64).total.energy[part];
  };
  for (const char* more : {"vmem.buffers.activations=4MiB", "vmem.buffers.weights=4MiB",
                           "vmem.buffers.sums=4MiB", "vmem.banks=64"}) {
    EXPECT_GT(energy({more}, Component::Vmem), energy({}, Component::Vmem)) << more;
  }
  // From 32 KiB to 1 MiB, an access to low-standby cells gains 1.5 x 14 pJ x (1 - sqrt(1/32)) over
  // its 8.5 pJ.
  EXPECT_NEAR(energy({"vmem.buffers.sums=1MiB"}, Component::Accumulators) /
                  energy({"vmem.buffers.sums=32KiB"}, Component::Accumulators),
              (8.5 + 1.5 * 14 * 0.8232) / 8.5, 1e-3);
  EXPECT_EQ(energy({}, Component::Noc), 0);
  EXPECT_GT(energy({"cores=16", "noc.topology=ring"}, Component::Noc),
            energy({"cores=16", "noc.topology=mesh"}, Component::Noc));
}

}  // namespace
}  // namespace tpusim
