// The search over the compiler's choices, and its trial runs.
#include <gmock/gmock.h>

#include "sim/driver/search.h"
#include "sim/driver/trials.h"
#include "tests/support/cases.h"

namespace tpusim {
namespace {

Compilation compiled_with(const Graph& graph, const ChipConfig& chip, const CompileOptions& options,
                          const Choices& choices) {
  Compilation compilation = start_compilation(graph, chip, options, choices);
  compile(compilation);
  return compilation;
}

TEST(Search, OtherChoicesResumeAtTheFirstPassThatTheyAffectAndGiveTheSameProgramAsAFreshStart) {
  const Graph graph = load_workload("resnet50", {.batch = 2, .image_size = 32});
  const ChipConfig chip = load_chip("tpu-v4");
  const CompileOptions options{.train = true, .compiler = CompilerMode::Best};
  Choices choices = first_choices(chip, options);
  Compilation latest = compiled_with(graph, chip, options, choices);
  const auto expect_resumes_at = [&](std::string_view pass) {
    latest = with_choices(latest, chip, choices);
    EXPECT_EQ(all_passes()[latest.passes_run].name, pass);
    compile(latest);
    const Compilation fresh = compiled_with(graph, chip, options, choices);
    EXPECT_TRUE(dump(latest) == dump(fresh)) << pass;
    EXPECT_EQ(latest.graph.warnings, fresh.graph.warnings);
  };
  choices.profile = CompilerMode::Xla;
  expect_resumes_at("redo");
  choices.space_to_batch = false;
  expect_resumes_at("layout");
  choices.cores = 1;
  expect_resumes_at("layers");
}

TEST(Search, AutotuneIsNoSlowerThanTheForecastsChoice) {
  const ChipConfig chip = load_chip("tpu-v3", {"vmem.capacity=2MiB"});
  std::map<std::string_view, Cycles> cycles;
  compile_fastest(load_workload("matmul:700x1024x900", {}), chip,
                  start_compilation(load_workload("matmul:700x1024x900", {}), chip, {},
                                    first_choices(chip, {})),
                  [&](const Pass& pass, const Compilation& done) {
                    if (pass.name == "mapping" || pass.name == "autotune") {
                      const ScheduledLayer only(done.layers_as<MappedLayer>().at(0), 0);
                      cycles[pass.name] = trial_cycles({&only, 1}, done.chip);
                    }
                  });
  EXPECT_LE(cycles.at("autotune"), cycles.at("mapping"));
}

}  // namespace
}  // namespace tpusim
