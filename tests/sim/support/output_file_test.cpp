// What a file keeps when it is replaced.
#include "sim/support/output_file.h"

#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "sim/support/file_guard.h"
#include "sim/support/files.h"
#include "tests/support/input_error.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

namespace fs = std::filesystem;

TEST(OutputFile, KeepsTheModeFromItsFirstByteOn) {
  for (const fs::perms mode : {fs::perms{0600}, fs::perms{0666}, fs::perms{0750}}) {
    const TempDir folder;
    const std::string path = folder.write("f", "old");
    fs::permissions(path, mode);
    OutputFile file(path);
    for (const fs::directory_entry& entry : fs::directory_iterator(folder.path())) {
      EXPECT_EQ(entry.status().permissions(), mode) << entry;
    }
    file.write("new");
    file.commit();
    EXPECT_EQ(read_text_file(path), "new");
    EXPECT_EQ(fs::status(path).permissions(), mode);
  }
}

TEST(OutputFile, KeepsTheOwnerWhenRootReplacesIt) {
  const TempDir folder;
  const std::string path = folder.write("f", "old");
  if (chown(path.c_str(), 1234, 5678) != 0) {
    GTEST_SKIP() << "Only root may give a file away.";
  }
  write_file(path, "new");
  struct stat status {};
  ASSERT_EQ(stat(path.c_str(), &status), 0);
  EXPECT_EQ(status.st_uid, 1234);
  EXPECT_EQ(status.st_gid, 5678);
}

TEST(OutputFile, LeavesAReadOnlyFileUntilItIsMadeWritable) {
  const TempDir folder;
  const std::string path = folder.write("f", "old");
  fs::permissions(path, fs::perms{0444});
  fs::create_symlink("f", folder.path("link"));
  EXPECT_INPUT_ERROR(write_file(path, "new"), path, "read-only", "chmod u+w");
  EXPECT_INPUT_ERROR(write_file(folder.path("link"), "new"), "link", "read-only");
  EXPECT_EQ(read_text_file(path), "old");
  fs::permissions(folder.path("link"), fs::perms::owner_write, fs::perm_options::add);
  write_file(folder.path("link"), "new");
  EXPECT_EQ(read_text_file(path), "new");
}

TEST(OutputFile, WritesThroughLinksWhetherOrNotTheirTargetExists) {
  const TempDir folder;
  fs::create_symlink("second", folder.path("first"));
  fs::create_symlink("d/f", folder.path("second"));
  for (const char* text : {"made", "replaced"}) {
    write_file(folder.path("first"), text);
    EXPECT_TRUE(fs::is_symlink(folder.path("first")));
    EXPECT_EQ(read_text_file(folder.path("d/f")), text);
  }
  fs::create_symlink("loop", folder.path("loop"));
  EXPECT_INPUT_ERROR(write_file(folder.path("loop"), ""), "loop", "symbolic links");
  fs::create_symlink("absent/../knot", folder.path("knot"));
  EXPECT_INPUT_ERROR(write_file(folder.path("knot"), ""), "knot", "symbolic links");
}

TEST(OutputFile, ALinkAndItsAbsentTargetAreOneOutput) {
  const TempDir folder;
  fs::create_symlink("f", folder.path("link"));
  reserve_output(folder.path("link"), "--one");
  EXPECT_INPUT_ERROR(reserve_output(folder.path("f"), "--other"), "named twice");
  forget_outputs();
}

}  // namespace
}  // namespace tpusim
