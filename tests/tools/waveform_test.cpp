// `tpusim run --vcd`, on the chip and the stall of docs/guides/stalls.md.
#include <gmock/gmock.h>

#include <map>
#include <nlohmann/json.hpp>
#include <sstream>

#include "sim/support/files.h"
#include "tests/support/program.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

using testing::HasSubstr;

/// For each signal, by its scope and its name, the number of cycles in which it is not 0.
std::map<std::string, int64_t> cycles_high(const std::string& vcd) {
  std::map<std::string, std::string> names;
  std::map<std::string, bool> is_high;
  std::map<std::string, int64_t> counts;
  std::istringstream text(vcd);
  std::string scope;
  for (std::string word, code, unused; text >> word;) {
    if (word == "$scope") {
      text >> unused >> scope;
    } else if (word == "$var") {
      text >> unused >> unused >> code >> word;
      names[code] = std::string(scope).append(".").append(word);
    } else if (word == "0!") {
      for (const auto& [signal, high] : is_high) {
        counts[names[signal]] += high ? 1 : 0;
      }
    } else if (word[0] == 'b' || word[0] == 'r') {
      text >> code;
      is_high[code] = word.substr(1) != "0";
    } else if (word[0] == '0' || word[0] == '1') {
      is_high[word.substr(1)] = word[0] == '1';
    }
  }
  return counts;
}

TEST(Waveform, AccountsForEveryCycleAndEveryWordOfARun) {
  const TempDir folder;
  const ProgramRun run = run_script(
      "tpusim run matmul:256x256x256 --set vmem.banks=1 --set vmem.bandwidth=256B/cycle --vcd "
      "w.vcd --json && vcd2fst w.vcd w.fst",
      {.folder = folder.path("")});
  ASSERT_EQ(run.status, 0) << run.err;
  const nlohmann::json total = nlohmann::json::parse(run.out)["total"];
  std::map<std::string, int64_t> high = cycles_high(read_text_file(folder.path("w.vcd")));
  EXPECT_EQ(high["mxu.clock"], total["cycles"]);
  EXPECT_GT(high["array_1.stall"], 0);
  EXPECT_EQ(high["array_1.stall"] + high["array_1.working"], total["busy"]["mxu"]);
  EXPECT_EQ(high["dma.hbm_to_vmem_in_flight"], total["busy"]["hbm"]);
  // A matrix has 512 words. DMA moves three, and the arrays read one once and the other twice.
  // The vector unit reads the sums, which are twice as wide, and writes the result.
  EXPECT_EQ(high["banks.bank_0_port"], (6 + 2 + 1) * 512);
  EXPECT_GT(high["semaphores.matrix_waits_for"], 0);
}

TEST(Waveform, ShowsTheChosenCoreInTheChosenWindow) {
  const TempDir folder;
  const std::string command =
      "tpusim run matmul:1024x128x128 --set cores=2 --set hbm.model=ideal --set "
      "noc.bandwidth=64B/cycle --vcd w.vcd ";
  const auto run = [&](const std::string& flags) {
    return run_script(command + flags, {.folder = folder.path("")});
  };
  ASSERT_EQ(run("--vcd-core 1 --vcd-cycles 200:299").status, 0);
  std::map<std::string, int64_t> high = cycles_high(read_text_file(folder.path("w.vcd")));
  EXPECT_EQ(high["mxu.clock"], 100);
  EXPECT_EQ(high["noc.in_busy"], 100);
  EXPECT_THAT(run("--vcd-core 2").err, HasSubstr("give 0 to 1"));
  EXPECT_THAT(run("--vcd-cycles 9999999:").err, HasSubstr("the run ends before this window"));
  EXPECT_THAT(run("--detail fast").err, HasSubstr("leave out --detail fast"));
}

}  // namespace
}  // namespace tpusim
