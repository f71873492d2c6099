// Sweeps under a cluster's launchers, and the bundled sweeps.
#include <gmock/gmock.h>

#include <algorithm>

#include "sim/support/files.h"
#include "tests/support/program.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

using testing::HasSubstr;

/// Twenty points, which three processes cannot share evenly. No tiling fits in 1 B of VMEM.
class Cluster : public testing::Test {
 protected:
  Cluster() {
    folder_.write("sweep.yaml", R"(chip: tpu-v3
workloads: [mlp, "matmul:300x200x100"]
axes:
  mxu.rows: {from: 16, to: 256, times: 2}
  vmem.capacity: [1 B, 16 MiB]
)");
  }

  /// In the script, $0 is the program.
  void expect_the_results_of_one_machine(const std::string& script) {
    const ProgramRun run = run_script("tpusim sweep sweep.yaml -o one -j 1 >one.txt\n" + script,
                                      {.folder = folder_.path()});
    ASSERT_EQ(run.status, 0) << run.err;
    const std::string expected = read_text_file(folder_.path("one/results.csv"));
    EXPECT_EQ(std::ranges::count(expected, '\n'), 21);
    EXPECT_EQ(read_text_file(folder_.path("many/results.csv")), expected);
    EXPECT_THAT(run.out, HasSubstr(read_text_file(folder_.path("one.txt"))));
    EXPECT_THAT(run.err, HasSubstr("shard 2/3 has"));
  }

  TempDir folder_;
};

TEST_F(Cluster, OpenMpiGivesTheResultsOfOneMachine) {
  // mpirun listens on every interface whichever it is told to use, so where the system allows, it
  // gets a network of its own with loopback alone.
  expect_the_results_of_one_machine(R"(
private=(unshare --net --map-root-user sh -c 'ip link set lo up && exec "$@"' sh)
"${private[@]}" true 2>/dev/null || private=()
"${private[@]}" mpirun --allow-run-as-root --oversubscribe --bind-to none --timeout 120 \
  --mca plm_rsh_agent false --mca btl self,vader \
  -n 3 "$0" sweep sweep.yaml -o many -j 1
)");
}

/// With the variables that Slurm sets, but no Slurm.
TEST_F(Cluster, TheBatchScriptsLastTaskWritesTheResultsOfOneMachine) {
  expect_the_results_of_one_machine(R"(
export TPUSIM=$0 SLURM_JOB_ID=9 SLURM_ARRAY_JOB_ID=9 SLURM_PROCID=0 SLURM_NTASKS=1
export SLURM_ARRAY_TASK_{MIN=0,MAX=2,STEP=1,COUNT=3}
for task in 2 0 1; do
  test ! -e many/results.csv
  SLURM_ARRAY_TASK_ID=$task ")" TPUSIM_SOURCE_DIR R"(/tools/sweep.sbatch" sweep.yaml -o many
done
)");
}

TEST(BundledSweeps, EachIsKnownByNameAndCountsItsPoints) {
  EXPECT_THAT(run_tpusim({"sweep", "array-size", "--dry-run"}).out, HasSubstr("10 points"));
  EXPECT_THAT(run_tpusim({"sweep", "equal-pes", "--dry-run"}).out, HasSubstr("8 points"));
  EXPECT_THAT(run_tpusim({"sweep", "bandwidth-batch", "--dry-run"}).out, HasSubstr("32 points"));
}

}  // namespace
}  // namespace tpusim
