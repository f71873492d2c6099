// The text, file and YAML support that every reader shares.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <filesystem>

#include "sim/support/bundled.h"
#include "sim/support/files.h"
#include "sim/support/line_reader.h"
#include "sim/support/text.h"
#include "sim/support/yaml.h"
#include "tests/support/input_error.h"
#include "tests/support/temp_dir.h"

namespace tpusim {
namespace {

using namespace std::string_view_literals;

YamlNode yaml(const std::string& text) { return parse_yaml(text, "f.yaml"); }

TEST(Text, NumbersAreReadWholeOrRefused) {
  EXPECT_EQ(parse_integer(" +9223372036854775807 ", "x"), 9'223'372'036'854'775'807);
  EXPECT_EQ(parse_real("-2.5e2", "x"), -250);
  EXPECT_INPUT_ERROR(parse_integer("9223372036854775808", "x"), "x: ", "too large");
  EXPECT_INPUT_ERROR(parse_integer("-99999999999999999999", "x"), "too small");
  for (const char* text : {"", "1.5", "12x", "+-1", "0x10", "1 2"}) {
    EXPECT_INPUT_ERROR(parse_integer(text, "x"), "whole number") << text;
  }
  for (const char* text : {"", "nan", "inf", "1e999", "1,5"}) {
    EXPECT_INPUT_ERROR(parse_real(text, "x"), "x: ") << text;
  }
}

TEST(Text, OnlyACloseNameIsSuggested) {
  constexpr std::array kNames{"stride"sv, "padding"sv, "groups"sv};
  EXPECT_EQ(nearest_name("Stirde", kNames), "stride");
  EXPECT_EQ(nearest_name("pad", kNames), "padding");
  EXPECT_EQ(nearest_name("colour", kNames), std::nullopt);
}

TEST(Text, QuotedInputCannotDriveOrFloodTheTerminal) {
  EXPECT_EQ(quote("a\x1b[2J"), "'a\\x1b[2J'");
  EXPECT_EQ(quote(std::string(5000, 'x')), "'" + std::string(80, 'x') + "...'");
}

TEST(Files, EveryEncodingAndLineEndGivesTheSameText) {
  for (const std::string_view bytes :
       {"x y\nz"sv, "\xEF\xBB\xBFx y\r\nz"sv, "x\xC2\xA0y\rz"sv, "\xFF\xFEx\0 \0y\0\r\0\n\0z\0"sv,
        "\xFE\xFF\0x\0\xA0\0y\0\n\0z"sv}) {
    EXPECT_EQ(normalize_text(bytes, "f"), "x y\nz");
  }
  EXPECT_EQ(normalize_text("\xFF\xFE\x3D\xD8\x00\xDE"sv, "f"), "\U0001F600");
  EXPECT_INPUT_ERROR(normalize_text("\xFF\xFEx"sv, "f"), "inside a character");
  EXPECT_INPUT_ERROR(normalize_text("abcd\0"sv, "f"), "not a text file");
}

TEST(Files, YamlAloneNeedsNoByteOrderMark) {
  const TempDir dir;
  const std::string path = dir.write("f", "a\0:\0 \0z\0"sv);
  EXPECT_EQ(read_yaml_file(path).at("a").text(), "z");
  EXPECT_INPUT_ERROR(read_text_file(path), "byte order mark");
}

TEST(Files, LinesAreWholeWhereverAReadEnds) {
  const TempDir dir;
  // After the mark, one of these paddings puts each pair of units across the 64 KiB boundary.
  for (size_t padding = 32'762; padding < 32'768; ++padding) {
    const std::u16string text = u"\uFEFF" + std::u16string(padding, u'x') + u"\U0001F600\r\nlast";
    LineReader reader(
        dir.write("f", {reinterpret_cast<const char*>(text.data()), 2 * text.size()}));
    EXPECT_EQ(reader.next(), std::string(padding, 'x') + "\U0001F600");
    EXPECT_EQ(reader.next(), "last");
    EXPECT_EQ(reader.next(), std::nullopt);
  }
}

TEST(Json, TakesWhatPythonWritesAndPeopleEdit) {
  const YamlNode root = parse_json(R"({"US": NaN, "us": [-Infinity, 1e3,], // why
                                       "<<": "\ud83d\ude00",
                                       "none": null,})",
                                   "f.json");
  EXPECT_EQ(root.entries()[0].text(), "NaN");
  EXPECT_EQ(root.entries()[1].items()[1].real(), 1000);
  EXPECT_EQ(root.at("<<").text(), "\U0001F600");
  EXPECT_TRUE(root.at("none").is_null());
  EXPECT_EQ(root.at("none").place(), "f.json:3");
  EXPECT_INPUT_ERROR(parse_json("{\"a\": 1,\n\"a\": 2}", "f.json"), "f.json:2", "duplicate key");
  EXPECT_INPUT_ERROR(parse_json("{\n'a': 1}", "f.json"), "f.json:2", "double quotes");
}

TEST(Json, LeavesStringsAloneAndKeepsLinesAcrossComments) {
  const YamlNode root = parse_json(
      "/* a\n\"b */ [\"//x,]\\\" NaN\", 1\n, \"caf\xe9 \xc3\xa9\", 2.50, /* ] */\n]", "f.json");
  ASSERT_EQ(root.items().size(), 4);
  EXPECT_EQ(root.items()[0].text(), "//x,]\" NaN");
  EXPECT_EQ(root.items()[1].place(), "f.json:2");
  EXPECT_EQ(root.items()[2].text(), "caf\uFFFD \u00e9");
  EXPECT_EQ(root.items()[3].text(), "2.50");
  EXPECT_EQ(root.items()[3].place(), "f.json:3");
  for (const char* bad : {"", "[1 2]", "[1/**/2]", "[1,,]", "[1] /* x", "[\"a\\", "[1e999]"}) {
    EXPECT_INPUT_ERROR(parse_json(bad, "f.json"), "f.json:1", "not valid JSON");
  }
  EXPECT_INPUT_ERROR(parse_json(std::string(100000, '['), "f.json"), "f.json:1", "64");
}

TEST(Files, MissingAndOversizedFilesAndFoldersAreRefused) {
  const TempDir dir;
  EXPECT_EQ(read_text_file(dir.write("f", "12345"), 5), "12345");
  EXPECT_INPUT_ERROR(read_text_file(dir.path("f"), 4), "limit of 4 bytes");
  EXPECT_INPUT_ERROR(read_text_file(dir.path("absent")), "absent", "No such file");
  EXPECT_INPUT_ERROR(read_text_file(dir.path()), "directory");
}

TEST(Files, AWriteReplacesTheFileOrLeavesNothingBehind) {
  const TempDir dir;
  dir.write("out/f", "a longer old text");
  EXPECT_EQ(read_text_file(dir.write("out/f", "new")), "new");
  EXPECT_INPUT_ERROR(write_file(dir.path("out"), "x"), "cannot write");
  EXPECT_INPUT_ERROR(write_file(dir.path("out/f/g"), "x"), "cannot write");
  EXPECT_EQ(std::distance(std::filesystem::recursive_directory_iterator(dir.path()), {}), 2);
}

TEST(Files, ABundledFileEqualsItsSource) {
  EXPECT_EQ(find_bundled("configs", "tpu-v3")->text,
            read_text_file(TPUSIM_SOURCE_DIR "/configs/tpu-v3.yaml"));
  EXPECT_EQ(find_bundled("traces", "tpu-v3"), nullptr);
}

TEST(Yaml, NodesKnowTheirLineAndKey) {
  const YamlNode root = yaml("On: yes\nsizes:\n  - 3\n  - big\n");
  EXPECT_TRUE(root.at("on").boolean());
  EXPECT_EQ(root.at("sizes").items()[0].integer(), 3);
  EXPECT_INPUT_ERROR(root.at("sizes").items()[1].integer(), "f.yaml:4: sizes", "'big'");
  EXPECT_INPUT_ERROR(root.at("sizes").text(), "f.yaml:2", "found a list");
  EXPECT_INPUT_ERROR(root.at("name"), "'name' is missing");
  EXPECT_INPUT_ERROR(root.check_keys({"on", "size"}), "f.yaml:2", "did you mean 'size'");
}

TEST(Yaml, AMapsOwnKeysGoBeforeMergedOnes) {
  const YamlNode root = yaml("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}\nc: *a");
  EXPECT_EQ(root.at("b").at("x").integer(), 1);
  EXPECT_EQ(root.at("b").at("y").integer(), 3);
  EXPECT_EQ(root.at("c").at("y").integer(), 2);
}

TEST(Yaml, NothingIsSilentlyDropped) {
  EXPECT_INPUT_ERROR(yaml("a: 1\nA: 2"), "f.yaml:2", "duplicate key", "line 1");
  EXPECT_INPUT_ERROR(yaml("a: 1\n---\nb: 2"), "one YAML document");
  EXPECT_INPUT_ERROR(yaml("a: !include b"), "'!include'");
  EXPECT_INPUT_ERROR(yaml("[a]: 1"), "a key must be a name");
  EXPECT_INPUT_ERROR(yaml("a: 1\nb: [1, 2"), "f.yaml:2", "not valid YAML");
  EXPECT_INPUT_ERROR(yaml(","), "f.yaml:1");
}

TEST(Yaml, NestingAndAliasesAreBounded) {
  EXPECT_INPUT_ERROR(yaml(std::string(65, '[') + std::string(65, ']')), "64 levels");
  EXPECT_INPUT_ERROR(yaml("&a [*a]"), "its own anchor");
  std::string wide = "- &a0 x\n";
  std::string deep = wide;
  for (int i = 0; i < 70; ++i) {
    wide += fmt::format("- &a{0} [*a{1}, *a{1}]\n", i + 1, i);
    deep += fmt::format("- &a{} [*a{}]\n", i + 1, i);
  }
  EXPECT_INPUT_ERROR(yaml(wide), "aliases expanded");
  EXPECT_INPUT_ERROR(yaml(deep), "64 levels");
}

}  // namespace
}  // namespace tpusim
