#include <gmock/gmock.h>

#include "sim/report/summary.h"
#include "sim/support/terminal/figures.h"
#include "sim/support/terminal/printable.h"
#include "sim/support/text.h"
#include "tests/sim/report/sample_result.h"

namespace tpusim {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Summary, ShowsWhereTheTimeWent) {
  EXPECT_EQ(format_summary(sample_result()),
            R"(Limited by HBM bandwidth: ideal memory saves 70.0%. Memory stalls take 70.0%.
net on chip: inference, bfloat16, batch 8
1 core with 2 MXUs of 128x128, compiler xla
Time             1.00 ms       1,000,000 cycles; 8,000 examples/s
Throughput       12.5 TFLOP/s  of 50.0 at peak; 9.01 PMAC; 25.0 W; 80.0 mm2
MXU utilization  25.0%         useful MACs over the most the MXUs could do
MXU busy         40.0%         time with work in an MXU, useful or not
HBM bandwidth    200 GB/s      50.0% of 400 GB/s; 150 MB in, 50.0 MB out
Memory           3.00 MiB      fits 16.0 GiB HBM; 1,234,567 parameters
Mean error       unknown       no measurements for this chip, work and compiler

Time by cause
  mxu           30.0%  ######..............  operands enter the MXUs
  fill_drain     0.0%  ....................  the MXUs load, fill or drain
  vector         0.0%  ....................  vector work that is not hidden
  on_chip        0.0%  ....................  VMEM, shared memory and the NoC
  memory        70.0%  ##############......  mostly weights, by bandwidth
  interconnect   0.0%  ....................  collectives that are not hidden
  launch         0.0%  ....................  starting programs or kernels

Costliest layers of 2  op      time  share  MXU util  bound by
  large                conv  750 us  75.0%     25.0%  hbm
  small                conv  250 us  25.0%     25.0%  hbm
)");
}

TEST(Summary, FitsOneScreenWhateverTheNames) {
  Result result = sample_result();
  const std::string name = "\x1b[2J\n" + std::string(200, 'x');
  result.workload_name = result.chip_name = name;
  result.layers.assign(100, sample_layer(name, 1'000'000));
  result.layers[0].op = name;
  result.memory.fits = false;
  const std::string summary = format_summary(result);
  const auto lines = split(summary, '\n');
  EXPECT_LE(lines.size(), 24);
  EXPECT_THAT(lines, testing::Each(testing::SizeIs(testing::Le(80))));
  EXPECT_THAT(summary, Not(HasSubstr("\x1b")));
  EXPECT_THAT(summary, HasSubstr("DOES NOT FIT"));
}

TEST(Summary, ATrainingStepWithAScheduleTakesOneScreenAndHasAPriceOnlyIfItFits) {
  Result result = sample_result();
  result.training = true;
  result.mesh[MeshAxis::Data] = 8;
  result.phases[Phase::Backward].cycles = Cycles(600'000);
  result.layers.assign(100, sample_layer("layer", 1'000'000));
  result.memory.largest.assign(10, {.layer = std::string(99, 'x'), .bytes = Bytes(1 << 30)});
  result.job =
      estimate_job({1, 8, 8}, {.examples = 3600, .epochs = 10, .input_rate = 1, .price = 2}, {});
  const auto summary_if = [&](bool fits) {
    result.memory.fits = fits;
    std::string summary = format_summary(result);
    const auto lines = split(summary, '\n');
    EXPECT_LE(lines.size(), 24);
    EXPECT_THAT(lines, testing::Each(testing::SizeIs(testing::Le(80))));
    EXPECT_THAT(summary, HasSubstr("backward 60.0%"));
    return summary;
  };
  for (const char* text : {"57 steps of 64 examples", "10.0 h", " 160  ", "IS THE LIMIT"}) {
    EXPECT_THAT(summary_if(true), HasSubstr(text));
    EXPECT_THAT(summary_if(false), Not(HasSubstr(text)));
  }
  EXPECT_THAT(summary_if(false),
              testing::AllOf(HasSubstr("xxx 1.00 GiB"), HasSubstr("tpusim fit")));
}

TEST(Summary, SaysThatARunWasFastForwardedEvenIfItDoesNotFit) {
  Result result = sample_result();
  result.fast_forwarded = true;
  result.memory.fits = false;
  EXPECT_THAT(format_summary(result), HasSubstr("--exact"));
}

TEST(Summary, DividesByNoZero) {
  const std::string summary = format_summary({});
  EXPECT_THAT(summary, HasSubstr("ideal memory"));
  EXPECT_THAT(summary, Not(testing::ContainsRegex("(nan|inf)[^a-z]")));
}

TEST(Figures, HaveThreeDigitsAndRoundIntoTheNextUnit) {
  EXPECT_EQ(format_count(4'089'184'256), "4,089,184,256");
  EXPECT_EQ(format_count(-123), "-123");
  EXPECT_EQ(format_real(0.012345), "0.0123");
  EXPECT_EQ(format_real(9.999), "10.0");
  EXPECT_EQ(format_si(999.9e6, "B/s"), "1.00 GB/s");
  EXPECT_EQ(format_size(Bytes(1536)), "1.50 KiB");
  EXPECT_EQ(format_size(kUnlimitedBytes), "unlimited");
  EXPECT_EQ(format_duration(90), "1.50 min");
  EXPECT_EQ(format_percent(1e-6), "<0.1%");
}

TEST(Printable, SpellsOutControlsAndMalformedBytesOnly) {
  EXPECT_EQ(printable("Größe 層 😀"), "Größe 層 😀");
  EXPECT_EQ(printable("\x1b[31m\x7f\n"), R"(\x1b[31m\x7f\x0a)");
  EXPECT_EQ(printable("\u009b\u2028"), R"(\xc2\x9b\xe2\x80\xa8)");
  EXPECT_EQ(printable("\xc1\x81 \xed\xa0\x80 \xe5\xb1"), R"(\xc1\x81 \xed\xa0\x80 \xe5\xb1)");
  EXPECT_EQ(printable_lines("a\r\nb"), "a\\x0d\nb");
}

TEST(Printable, ElidesTheMiddleBetweenCharacters) {
  EXPECT_EQ(elide("äöüäöüß", 7), "äöüäöüß");
  EXPECT_EQ(elide("äöüäöüßé", 7), "äö...ßé");
}

}  // namespace
}  // namespace tpusim
