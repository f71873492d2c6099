// No command loses a user's file, or leaves one of its own.
#include <gmock/gmock.h>

#include "tests/support/program.h"

namespace tpusim {
namespace {

constexpr std::string_view kFiles = R"sh(
  mkdir d
  printf 'layers: [dense: {input: [4, 8], features: 8}]\n' > n.yaml
  printf 'Layer,M,N,K\na,4,4,4\n' | tee d/layers.csv > d/results.csv
  printf 'workload,chip,microseconds\nmlp,tpu-v3,5\n' > d/validation.csv
  printf 'extends: tpu-v3\n' > parent.yaml
  printf 'extends: parent.yaml\n' > child.yaml
  printf 'workloads: [mlp, d/results.csv]\n' > s.yaml
  printf '0x0 READ 0\n' > t.trace
  ln -s n.yaml soft.yaml; ln n.yaml hard.yaml; ln -s d e
  state() { find . -type f | sort | xargs cksum; }
  before=$(state)
)sh";

/// Standard error, of a script that must leave every file as it was.
std::string leaving_all(const std::string& script) {
  const ProgramRun run =
      run_script(std::string(kFiles) + script + "\ntest \"$(state)\" = \"$before\"");
  EXPECT_EQ(run.status, 0) << script << run.err;
  return run.err;
}

TEST(FilesKept, AnOutputIsNeverAnInputOrAnotherOutput) {
  for (const std::string command :
       {"import n.yaml -o n.yaml", "import soft.yaml -o hard.yaml",
        "run n.yaml --timeline soft.yaml", "run d/layers.csv -o e",
        "run mlp -c child.yaml --timeline parent.yaml", "run mlp -o d --timeline e/result.json",
        "run mlp -o out --timeline out", "validate d/validation.csv -o d", "sweep s.yaml -o d",
        "dram - --commands t.trace < t.trace",
        "matmul --random 2x2x2 -c child.yaml -o parent.yaml"}) {
    EXPECT_THAT(leaving_all("tpusim " + command + " && exit 1 || test $? = 2"),
                testing::ContainsRegex("is an input|named twice"))
        << command;
  }
}

TEST(FilesKept, AReadOnlyFileIsRefusedBeforeAnyInputIsRead) {
  for (const std::string command :
       {"import absent.yaml -o n.yaml", "run absent.yaml --timeline soft.yaml",
        "run absent.yaml --dram-trace n.yaml", "run absent.yaml -o e", "sweep absent.yaml -o d",
        "validate absent.csv -o d", "dram absent.trace --commands n.yaml",
        "matmul absent.npy absent.npy -o n.yaml"}) {
    EXPECT_THAT(
        leaving_all("chmod a-w n.yaml d/*; tpusim " + command + " && exit 1 || test $? = 2"),
        testing::ContainsRegex("(yaml|csv): the file is read-only.*chmod u.w"))
        << command;
  }
}

TEST(FilesKept, ASignalLeavesNoTemporaryFile) {
  for (const std::string signal : {"INT", "TERM", "HUP"}) {
    // With job control, a command in the background does not ignore Ctrl-C.
    leaving_all(R"sh(
      set -m
      mkfifo endless; exec 3<> endless
      echo 0x0 READ 0 >&3
      "$0" dram endless --commands log.csv &
      until compgen -G 'log.csv.*'; do sleep 0.01; done
      kill -)sh" +
                signal + " $!; wait $! && exit 1");
  }
}

TEST(FilesKept, AFileSizeLimitFailsTheWrite) {
  for (const std::string command :
       {"run resnet50 -o d", "import resnet50 -o r.yaml", "run resnet50 --timeline t.json"}) {
    EXPECT_THAT(leaving_all("(ulimit -f 4; tpusim " + command + ") && exit 1 || test $? = 1"),
                testing::HasSubstr("cannot write"))
        << command;
  }
}

}  // namespace
}  // namespace tpusim
