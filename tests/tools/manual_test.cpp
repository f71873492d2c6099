// The commands in the manual work as they are written.
#include <gmock/gmock.h>

#include <algorithm>
#include <filesystem>

#include "sim/studies/values/npy_header.h"
#include "sim/support/files.h"
#include "sim/support/text.h"
#include "tests/support/onnx_writer.h"
#include "tests/support/program.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

/// The text of each ```sh block.
std::vector<std::string> shell_blocks(const std::string& page) {
  std::vector<std::string> blocks;
  bool inside = false;
  for (const std::string_view line : split(page, '\n')) {
    if (line.starts_with("```")) {
      inside = line == "```sh";
      blocks.resize(blocks.size() + (inside ? 1 : 0));
    } else if (inside) {
      blocks.back().append(line).append("\n");
    }
  }
  return blocks;
}

/// The blocks that use the program alone. Those that build, install or need a cluster have scripts
/// and tests of their own.
bool runs_here(const std::string& block) {
  bool uses_program = false;
  for (const std::string_view line : split(block, '\n')) {
    for (const std::string_view other : {"tools/", "cmake", "cpack", "sudo", "mpirun", "sbatch"}) {
      if (line.starts_with(other)) {
        return false;
      }
    }
    uses_program = uses_program || line.find("tpusim ") != std::string_view::npos;
  }
  return uses_program;
}

std::vector<std::string> pages() {
  std::vector<std::string> found{"README.md"};
  for (const auto& entry :
       std::filesystem::recursive_directory_iterator(TPUSIM_SOURCE_DIR "/docs")) {
    if (entry.path().extension() == ".md") {
      found.push_back(entry.path().lexically_relative(TPUSIM_SOURCE_DIR));
    }
  }
  std::ranges::sort(found);
  return found;
}

/// Small stand-ins for the files that the manual expects its reader to have.
void write_readers_files(const TempDir& folder) {
  for (const char* name : {"A.npy", "B.npy"}) {
    folder.write(name, format_npy_header("<f4", 2, 2) + std::string(16, '\0'));
  }
  folder.write("model.onnx", ModelWriter().input("x", "batch,16").node("Relu", "x").bytes());
  folder.write("decoder.onnx", ModelWriter()
                                   .input("x", "1,sequence_length,8")
                                   .input("past", "1,past_length,8")
                                   .node("Relu", "x")
                                   .bytes());
  folder.write("Mistral-7B-v0.3/config.json",
               R"({"model_type": "mistral", "num_hidden_layers": 2})");
  folder.write("Resnet50.csv",
               "Layer,Height,Width,Filter Height,Filter "
               "Width,Channels,Filters,Stride\nConv1,224,224,7,7,3,64,2\n");
  folder.write("scale.cfg",
               "[architecture_presets]\nArrayHeight: 32\nArrayWidth: 32\nDataflow: ws\n"
               "IfmapSramSzkB: 64\nFilterSramSzkB: 64\nOfmapSramSzkB: 64\n"
               "[run_presets]\nInterfaceBandwidth: CALC\n");
}

TEST(Readme, ShowsWhatTheFirstCommandPrints) {
  EXPECT_THAT(read_text_file(TPUSIM_SOURCE_DIR "/README.md"),
              testing::HasSubstr("```text\n" + run_tpusim({"run", "resnet50"}).out + "```"));
}

class Manual : public testing::TestWithParam<std::string> {};

/// A page's blocks share a folder, so that one may read what an earlier one wrote.
TEST_P(Manual, EveryCommandSucceedsAndEveryLinkLeadsSomewhere) {
  const std::filesystem::path path = TPUSIM_SOURCE_DIR "/" + GetParam();
  const std::string page = read_text_file(path);
  const TempDir folder;
  write_readers_files(folder);
  for (const std::string& block : shell_blocks(page)) {
    if (runs_here(block)) {
      const ProgramRun run = run_script(block, {.folder = folder.path()});
      EXPECT_EQ(run.status, 0) << block << run.err;
    }
  }
  for (size_t at = page.find("]("); at != std::string::npos; at = page.find("](", at + 1)) {
    const std::string target = page.substr(at + 2, page.find_first_of(")#", at) - at - 2);
    EXPECT_TRUE(target.starts_with("http") || std::filesystem::exists(path.parent_path() / target))
        << target;
  }
}

INSTANTIATE_TEST_SUITE_P(Pages, Manual, testing::ValuesIn(pages()));

}  // namespace
}  // namespace tpusim
