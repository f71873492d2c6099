#include <algorithm>
#include <climits>
#include <filesystem>
#include <set>

#include "models/base/integer.h"
#include "sim/program/text/kernel_reader.h"
#include "sim/program/text/program_file.h"
#include "sim/program/verifier.h"
#include "sim/support/files.h"

namespace tpusim::ir {
namespace {

constexpr auto kRequired = Line::Key::Kind::Required;
constexpr auto kFlag = Line::Key::Kind::Flag;

class ProgramReader {
 public:
  ProgramReader(std::string_view text, const std::string& path) : lines_(text), path_(path) {
    file_.origin.name = file_stem(path);
    // All launches are declared in a first pass, since a statement may refer to a later launch.
    Lines all(text);
    while (std::optional<Line> line = all.next()) {
      if (line->accept_word("launch")) {
        launches_.declare(*line);
      }
    }
  }

  ProgramFile read() {
    read_format();
    while (std::optional<Line> line = lines_.next()) {
      read_statement(*line);
    }
    if (program().launches.empty()) {
      fault(0, "the program has no launch, so nothing would run; add one");
    }
    file_.chip = chip_ ? std::move(*chip_) : read_chip("tpu-v3");
    set_chip_keys(file_.chip, keys_);
    check_chip(file_.chip, path_);
    verify(program(), file_.chip.hardware);
    return std::move(file_);
  }

 private:
  struct Statement {
    std::string_view name;
    void (ProgramReader::*read)(Line&);
    bool is_repeatable = true;
  };

  Program& program() { return file_.program; }
  [[nodiscard]] std::string place_of(const Line& line) const {
    return fmt::format("{}:{}", path_, line.number());
  }

  void read_format() {
    std::optional<Line> line = lines_.next();
    if (!line || !line->accept_word("format")) {
      fault(line ? line->number() : 0, "a program starts with the line 'format {}'",
            kProgramFormat);
    }
    if (const int64_t format = line->integer(1); format > kProgramFormat) {
      line->fail("the program has format {}, and this tpusim reads up to {}; use a newer tpusim",
                 format, kProgramFormat);
    }
    line->expect_end();
  }

  void read_statement(Line& line) {
    static constexpr auto kStatements = std::to_array<Statement>({
        {"workload", &ProgramReader::read_origin, false},
        {"chip", &ProgramReader::read_base_chip, false},
        {"rounds", &ProgramReader::read_rounds, false},
        {"set", &ProgramReader::read_chip_key},
        {"tensor", &ProgramReader::read_tensor},
        {"kernel", &ProgramReader::read_named_kernel},
        {"collective", &ProgramReader::read_collective},
        {"launch", &ProgramReader::read_launch},
    });
    std::array<std::string_view, kStatements.size()> names;
    std::ranges::transform(kStatements, names.begin(), &Statement::name);
    const size_t at = line.choice(names, "statement");
    if (seen_[at] && !kStatements[at].is_repeatable) {
      line.fail("{} is given twice; keep one", quote(names[at]));
    }
    seen_.set(at);
    (this->*kStatements[at].read)(line);
    line.expect_end();
  }

  void read_origin(Line& line) {
    static constexpr std::array<std::string_view, 4> kPhases{"inference", "prefill", "decode",
                                                             "training"};
    constexpr int64_t kMostDevices = 1 << 24;
    Origin& origin = file_.origin;
    int64_t slices = 1;
    line.read_keys(
        {{"name", [&] { origin.name = line.text(); }},
         {"batch", [&] { origin.batch = line.integer(1); }},
         {"tokens", [&] { origin.tokens = line.integer(); }},
         {"phase", [&] { origin.phase = kPhases[line.choice(kPhases, "phase")]; }},
         {"precision", [&] { origin.precision = line.text(); }},
         {"compiler", [&] { origin.compiler = line.text(); }},
         {"mesh", [&] { origin.mesh = parse_mesh(line.text(), place_of(line), kMostDevices); }},
         {"slices", [&] { slices = line.integer(1, kMostDevices); }},
         {"memory", [&] { origin.memory = Bytes(line.integer()); }},
         {"parameters", [&] { origin.parameters = line.integer(); }}});
    origin.mesh[MeshAxis::Slices] = slices;
  }

  void read_base_chip(Line& line) {
    const std::string name = line.rest();
    const bool is_path = name.find_first_of("./") != std::string::npos;
    const std::filesystem::path folder = std::filesystem::path(path_).parent_path();
    chip_ = located([&] { return place_of(line); },
                    [&] { return load_chip(is_path ? (folder / name).string() : name); });
  }

  void read_chip_key(Line& line) {
    std::string key = line.text('=');
    line.expect("=");
    if (!key_names_.insert(lower_case(key)).second) {
      line.fail("{} is set twice; keep one", quote(key));
    }
    keys_.push_back({std::move(key), line.rest(), place_of(line)});
  }

  void read_rounds(Line& line) { program().rounds = line.integer(1); }

  void read_tensor(Line& line) {
    constexpr int64_t kPage = 4096;
    Tensor tensor{std::string(tensors_.declare(line))};
    int64_t address = round_up(tensors_end_, kPage);
    line.read_keys({{"name", [&] { tensor.name = line.text(); }},
                    {"address", [&] { address = line.integer(); }},
                    {"bytes", [&] { tensor.bytes = Bytes(line.integer()); }, kRequired},
                    {"given", [&] { tensor.is_given = true; }, kFlag},
                    {"kv_cache", [&] { tensor.is_kv_cache = true; }, kFlag}});
    tensor.address = static_cast<uint64_t>(address);
    tensors_end_ = std::max(tensors_end_, address + tensor.bytes.count());
    if (tensors_end_ > kLargestNumber) {
      line.fail("this tensor ends beyond the address 2^60; make it smaller");
    }
    program().tensors.push_back(std::move(tensor));
  }

  void read_named_kernel(Line& line) {
    const std::string_view name = kernels_.declare(line);
    program().kernels.push_back(read_kernel(name, line, lines_));
  }

  static RingStep read_ring_step(Line& line) {
    constexpr int64_t kMostHops = 1 << 20;
    RingStep step;
    line.read_keys(
        {{"link", [&] { step.link = static_cast<size_t>(line.integer(0, kLinkFromHost)); }},
         {"bytes", [&] { step.bytes = Bytes(line.integer(1, kLargestNumber >> 12)); }, kRequired},
         {"load", [&] { step.load = line.real_number(); }},
         {"hops", [&] { step.hops = line.integer(0, kMostHops); }}});
    return step;
  }

  void read_collective(Line& line) {
    static constexpr std::array<std::string_view, 2> kParts{"ring", "step"};
    collectives_.declare(line);
    NamedCollective named{.line = line.number()};
    Collective& collective = named.collective;
    CollectiveGroup group{"collective"};
    line.read_keys(
        {{"kind", [&] { group.kind = line.text(); }},
         {"axis", [&] { group.axis = line.text(); }},
         {"channel", [&] { collective.channel = static_cast<int>(line.integer(0, INT_MAX)); }},
         {"source", [&] { collective.source = static_cast<uint64_t>(line.integer()); }},
         {"destination", [&] { collective.destination = static_cast<uint64_t>(line.integer()); }},
         {"writes", [&] { line.list([&] { named.writes.push_back(tensors_.use(line)); }); }},
         {"for", [&] { named.launch = launches_.use(line); }, kRequired}});
    constexpr size_t kMostGroups = 256;
    collective.group = program().add_group(group);
    if (collective.group == kMostGroups) {
      line.fail("the collectives have more than {} pairs of kind= and axis=; give fewer",
                kMostGroups);
    }
    int64_t bytes = 0;
    while (std::optional<Line> part = lines_.next_in_block(line)) {
      if (part->choice(kParts, "statement") == 0) {
        part->expect_end();
        collective.rings.emplace_back();
      } else if (collective.rings.empty()) {
        part->fail("a step belongs to a ring; put a line that says 'ring' before it");
      } else {
        bytes = checked_add(
            bytes, collective.rings.back().emplace_back(read_ring_step(*part)).bytes.count());
      }
    }
    if (bytes == 0) {
      line.fail("this collective sends nothing; give it a ring with a step");
    }
    program().collectives.push_back(std::move(named));
  }

  static Addresses read_addresses(Line& line) {
    Addresses addresses;
    line.list([&] {
      const int64_t begin = line.integer();
      line.expect("..");
      addresses.push_back({begin, line.integer(begin + 1)});
    });
    return addresses;
  }

  size_t read_earlier_launch(Line& line) {
    const size_t launch = launches_.use(line);
    if (launch >= program().launches.size()) {
      line.fail(
          "launches run in order, so this one cannot be part of a later one, and a wait for one "
          "never ends; name an earlier launch");
    }
    return launch;
  }

  void read_launch(Line& line) {
    constexpr int64_t kMostDispatches = 1 << 20;
    static constexpr std::array<std::string_view, 2> kParts{"core", "keep"};
    Layer layer{std::string(line.name("launch"))};
    Launch launch{.layer = program().layers.size(),
                  .after = program().launches.size(),
                  .line = line.number()};
    line.read_keys(
        {{"layer", [&] { layer.name = line.text(); }},
         {"op", [&] { layer.op = line.text(); }},
         {"phase",
          [&] { layer.phase = static_cast<Phase>(line.choice(kPhaseNames.values, "phase")); }},
         {"macs", [&] { layer.macs = line.integer(); }},
         {"of", [&] { layer.of_multiplied = line.integer(1); }},
         {"recomputed", [&] { layer.recomputed_macs = line.integer(); }},
         {"part_of", [&] { launch.layer = program().launches[read_earlier_launch(line)].layer; }},
         {"after",
          [&] { launch.after = line.accept_word("none") ? 0 : read_earlier_launch(line) + 1; }},
         {"scratch", [&] { launch.scratch = read_addresses(line); }},
         {"dispatches", [&] { launch.dispatches = line.integer(0, kMostDispatches); }},
         {"last_round", [&] { launch.last_round_only = true; }, kFlag}});
    while (std::optional<Line> part = lines_.next_in_block(line)) {
      if (part->choice(kParts, "statement") == 0) {
        launch.calls.push_back(read_call(*part));
      } else {
        launch.residences.push_back(read_residence(*part));
      }
    }
    if (layer.of_multiplied && !layer.macs) {
      line.fail("of= says what macs= is a part of; give both or neither");
    }
    if (launch.calls.empty()) {
      line.fail("this launch runs on no core; add a line such as 'core KERNEL NAME=TENSOR'");
    }
    if (launch.scratch.empty()) {
      launch.scratch = least_scratch(launch);
    }
    if (launch.layer == program().layers.size()) {
      layer.op = layer.op.empty() ? program().kernels[launch.calls[0].kernel].name : layer.op;
      program().layers.push_back(std::move(layer));
    }
    program().launches.push_back(std::move(launch));
  }

  /// The smallest scratch that holds the launch's buffers, placed at the start of VMEM.
  Addresses least_scratch(const Launch& launch) {
    int64_t end = 0;
    for (const Call& call : launch.calls) {
      for (const Buffer& buffer : program().kernels[call.kernel].buffers) {
        end = std::max(end, buffer.offset + buffer.bytes.count());
      }
    }
    return end > 0 ? Addresses{{0, end}} : Addresses();
  }

  Residence read_residence(Line& line) {
    Residence residence{.tensor = tensors_.use(line), .line = line.number()};
    int memories = 0;
    const auto read_in = [&](bool is_in_cmem) {
      residence.is_in_cmem = is_in_cmem;
      residence.addresses = read_addresses(line);
      ++memories;
    };
    line.read_keys({{"vmem", [&] { read_in(false); }},
                    {"cmem", [&] { read_in(true); }},
                    {"until", [&] { residence.last_launch = launches_.use(line); }, kRequired}});
    if (memories != 1) {
      line.fail("give the tensor's addresses in one memory, as in vmem=0..4096");
    }
    if (residence.last_launch < program().launches.size()) {
      line.fail("until= names an earlier launch; name this one or a later one");
    }
    return residence;
  }

  Call read_call(Line& line) {
    Call call{.kernel = kernels_.use(line), .line = line.number()};
    const Kernel& kernel = program().kernels[call.kernel];
    call.arguments.resize(kernel.parameters.size());
    call.collectives.resize(kernel.collectives.size());
    std::vector<Line::Key> keys;
    for (size_t at = 0; at < call.arguments.size(); ++at) {
      const auto read_argument = [&, at] {
        Argument& argument = call.arguments[at];
        argument.tensor = tensors_.use(line);
        argument.offset = line.accept("+") ? line.integer(-kLargestNumber) : 0;
        if (line.accept_word("for")) {
          argument.for_launch = launches_.use(line);
        }
      };
      keys.push_back({kernel.parameters[at].name, read_argument, kRequired});
    }
    for (size_t at = 0; at < call.collectives.size(); ++at) {
      keys.push_back({kernel.collectives[at],
                      [&, at] { call.collectives[at] = collectives_.use(line); }, kRequired});
    }
    line.read_keys(keys);
    return call;
  }

  Lines lines_;
  const std::string& path_;
  ProgramFile file_;
  /// The kinds of statement read so far, indexed as in kStatements.
  std::bitset<8> seen_;
  std::optional<ChipConfig> chip_;
  std::vector<GivenKey> keys_;
  std::set<std::string> key_names_;
  Symbols tensors_{"tensor"};
  Symbols kernels_{"kernel"};
  Symbols collectives_{"collective"};
  Symbols launches_{"launch"};
  int64_t tensors_end_ = 0;
};

}  // namespace

bool is_program_file(std::string_view path) { return lower_case(path).ends_with(".program"); }

ProgramFile parse_program(std::string_view text, const std::string& path) {
  return blaming_file(path, [&] { return ProgramReader(text, path).read(); });
}

ProgramFile read_program(const std::string& path) {
  return parse_program(read_text_file(path, kMostProgramBytes), path);
}

}  // namespace tpusim::ir
