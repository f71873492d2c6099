#include "sim/program/text/kernel_reader.h"

#include <algorithm>

#include "models/base/integer.h"
#include "sim/program/names.h"
#include "sim/program/semaphores.h"
#include "sim/program/text/fields.h"

namespace tpusim::ir {
namespace {

using Kind = Line::Key::Kind;

/// The maximum nesting depth of guards and repeats together, and also of brackets in an expression.
constexpr size_t kMostNesting = 64;
constexpr size_t kMostTerms = 64;
/// The limit on a kernel's parameters and collectives together.
constexpr size_t kMostParameters = 4096;
constexpr int64_t kMostCores = 256;
/// The limit on a command's bytes or operations, so that the units' arithmetic on these sizes stays
/// within 64 bits.
constexpr int64_t kLargestCommand = int64_t{1} << 56;

class KernelReader {
 public:
  KernelReader(std::string_view name, Lines& lines)
      : kernel_{.name = std::string(name)}, lines_(lines) {}

  Kernel read(Line& opening) {
    opening.read_keys(
        {{"cores", [&] { kernel_.cores = static_cast<int>(opening.integer(1, kMostCores)); }}});
    read_block(opening);
    return std::move(kernel_);
  }

 private:
  struct Statement {
    std::string_view name;
    void (KernelReader::*read)(Line&);
  };

  void read_block(const Line& opening) {
    while (std::optional<Line> line = lines_.next_in_block(opening)) {
      read_statement(*line);
    }
  }

  void read_statement(Line& line) {
    static constexpr auto kStatements = std::to_array<Statement>({
        {"input", &KernelReader::read_input},
        {"output", &KernelReader::read_output},
        {"collective", &KernelReader::read_collective},
        {"buffer", &KernelReader::read_buffer},
        {"semaphore", &KernelReader::read_semaphore},
        {"table", &KernelReader::read_table},
        {"repeat", &KernelReader::read_repeat},
        {"if", &KernelReader::read_guard},
        {"acquire", &KernelReader::read_acquire},
        {"release", &KernelReader::read_release},
        {"load", &KernelReader::read_load},
        {"prefetch", &KernelReader::read_prefetch},
        {"store", &KernelReader::read_store},
        {"multiply", &KernelReader::read_multiply},
        {"vector", &KernelReader::read_vector},
        {"start", &KernelReader::read_start},
        {"await", &KernelReader::read_await},
    });
    std::array<std::string_view, kStatements.size()> names;
    std::ranges::transform(kStatements, names.begin(), &Statement::name);
    if (line.accept_word("launch") || line.accept_word("kernel")) {
      line.fail(
          "the kernel {} is still open here; it, or one of its repeats or guards, lacks an 'end'",
          quote(kernel_.name));
    }
    if (++nesting_ > kMostNesting) {
      line.fail("repeats and guards nest more than {} deep; flatten them", kMostNesting);
    }
    try {
      (this->*kStatements[line.choice(names, "statement")].read)(line);
    } catch (const std::overflow_error&) {
      line.fail("a value here exceeds 2^63; use smaller numbers");
    }
    --nesting_;
  }

  template <typename Action>
  size_t add(const Line& line, Action action) {
    Instruction& instruction = kernel_.code.emplace_back();
    instruction.action = std::move(action);
    instruction.line = line.number();
    return kernel_.code.size() - 1;
  }

  // Declarations.

  std::string declare_place(Line& line, bool is_parameter) {
    std::string name(place_names_.declare(line));
    places_.push_back(
        {is_parameter, is_parameter ? kernel_.parameters.size() : kernel_.buffers.size()});
    return name;
  }

  void read_input(Line& line) { read_parameter(line, Payload::Activations); }
  void read_output(Line& line) { read_parameter(line, Payload::WriteBack); }

  void read_parameter(Line& line, Payload payload) {
    Parameter parameter{declare_place(line, /*is_parameter=*/true), payload};
    std::vector<Line::Key> keys{
        {"type", [&] { parameter.type = read_type(line); }},
        {"parts", [&] { parameter.parts = line.real_number(); }},
        {"in",
         [&] { parameter.space = static_cast<Space>(line.choice(kSpaceNames.values, "memory")); }}};
    if (!parameter.is_output()) {
      keys.push_back({"holds", [&] { parameter.payload = read_payload(line); }});
    }
    line.read_keys(keys);
    if (parameter.parts < 1 || parameter.parts > kernel_.cores) {
      line.fail("parts is from 1 to the kernel's cores, of which there are {}", kernel_.cores);
    }
    kernel_.parameters.push_back(std::move(parameter));
    check_parameter_count(line);
  }

  void read_collective(Line& line) {
    kernel_.collectives.emplace_back(collectives_.declare(line));
    line.expect_end();
    check_parameter_count(line);
  }

  void check_parameter_count(const Line& line) const {
    if (kernel_.parameters.size() + kernel_.collectives.size() > kMostParameters) {
      line.fail("a kernel has at most {} tensors and collectives; split it", kMostParameters);
    }
  }

  void read_buffer(Line& line) {
    Buffer buffer{declare_place(line, /*is_parameter=*/false), buffers_end_, {}, 1, line.number()};
    line.read_keys({{"bytes", [&] { buffer.bytes = Bytes(line.integer(1)); }, Kind::Required},
                    {"slots", [&] { buffer.slots = line.integer(1); }},
                    {"at", [&] { buffer.offset = line.integer(); }}});
    buffers_end_ = std::max(buffers_end_, checked_add(buffer.offset, buffer.bytes.count()));
    kernel_.buffers.push_back(std::move(buffer));
  }

  void read_semaphore(Line& line) {
    Semaphore semaphore{std::string(semaphores_.declare(line))};
    if (find_name(semaphore.name, kQueueNames.values)) {
      line.fail("{} is the name of a queue; choose another", quote(semaphore.name));
    }
    if (kernel_.semaphores.size() == kMostSemaphores) {
      line.fail("a kernel has at most {} semaphores; reuse one", kMostSemaphores);
    }
    line.read_keys({{"tokens", [&] { semaphore.tokens = line.integer(0, kMostTokens); }}});
    kernel_.semaphores.push_back(std::move(semaphore));
  }

  void read_table(Line& line) {
    Table table{std::string(tables_.declare(line))};
    const auto read_value = [&] { table.values.push_back(line.integer(-kLargestNumber)); };
    line.read_keys({{"values", [&] { line.list(read_value); }, Kind::Required}});
    kernel_.tables.push_back(std::move(table));
  }

  // Values.

  static DataType read_type(Line& line) {
    return static_cast<DataType>(line.choice(kDataTypeNames.values, "type"));
  }
  static Payload read_payload(Line& line) {
    return static_cast<Payload>(line.choice(kPayloadNames, "kind of tensor"));
  }

  [[nodiscard]] size_t counter_number(std::string_view name, const Line& line) const {
    const auto found = std::ranges::find(counters_, name);
    if (found == counters_.end()) {
      line.fail("{} is not the counter of a repeat around this line", quote(name));
    }
    return static_cast<size_t>(found - counters_.begin());
  }

  Affine read_factor(Line& line, size_t depth) {
    if (depth > kMostNesting) {
      line.fail("brackets and signs nest more than {} deep; simplify the value", kMostNesting);
    }
    if (line.starts_with_digit()) {
      return line.integer();
    }
    if (line.accept("-")) {
      return read_factor(line, depth + 1) * -1;
    }
    if (line.accept("(")) {
      Affine value = read_sum(line, depth + 1);
      line.expect(")");
      return value;
    }
    const std::string_view name = line.name("counter, or a number");
    if (!line.accept("[")) {
      return Affine(Term{1, counter_number(name, line)});
    }
    const size_t table = tables_.number_of(name, line);
    const Term term{1, counter_number(line.name("counter"), line), table};
    line.expect("]");
    return Affine(term);
  }

  Affine read_product(Line& line, size_t depth) {
    Affine value = read_factor(line, depth);
    while (line.accept("*")) {
      const Affine factor = read_factor(line, depth);
      if (!value.terms.empty() && !factor.terms.empty()) {
        line.fail("a product of two counters is not affine; put its values in a table");
      }
      value = factor.terms.empty() ? value * factor.constant : factor * value.constant;
    }
    return value;
  }

  /// Adds the terms that follow to `value`.
  Affine read_more_terms(Line& line, Affine value, size_t depth = 0) {
    while (value.terms.size() <= kMostTerms) {
      if (line.accept("+")) {
        value = value + read_product(line, depth);
      } else if (line.accept("-")) {
        value = value - read_product(line, depth);
      } else {
        return value;
      }
    }
    line.fail("a value has more than {} terms; join some of its tables", kMostTerms);
  }

  Affine read_sum(Line& line, size_t depth = 0) {
    return read_more_terms(line, read_product(line, depth), depth);
  }

  Condition read_condition(Line& line) {
    const Affine left = read_sum(line);
    if (line.accept("<=")) {
      return less(left, read_sum(line) + 1);
    }
    for (size_t at = 0; at < kRelationNames.values.size(); ++at) {
      if (line.accept(kRelationNames.values[at])) {
        return {left - read_sum(line), static_cast<Relation>(at)};
      }
    }
    if (!line.accept(">")) {
      line.fail_expecting("one of ==, !=, <, <=, > and >=");
    }
    return at_least(left, read_sum(line) + 1);
  }

  Place read_place(Line& line, bool is_written) {
    Place place = places_[place_names_.use(line)];
    if (place.is_parameter) {
      const Parameter& parameter = kernel_.parameters[place.index];
      if (parameter.space == Space::Hbm || (is_written && !parameter.is_output())) {
        line.fail("{} is no {} on the chip; name a buffer", quote(parameter.name),
                  is_written ? "output" : "tensor");
      }
    } else if (line.accept("[")) {
      place.slot = read_sum(line);
      line.expect("]");
    } else if (const Buffer& buffer = kernel_.buffers[place.index]; buffer.slots > 1) {
      line.fail("{} has {} slots; name one, as in {}[0]", quote(buffer.name), buffer.slots,
                buffer.name);
    }
    return place;
  }

  /// The keys that `multiply` and `vector` have in common: `reads`, `writes` and `after`.
  std::vector<Line::Key> work_keys(Line& line, Operation& operation) {
    const auto places = [&line, this](std::vector<Place>& list, bool is_written) {
      return [&line, &list, is_written, this] {
        line.list([&] { list.push_back(read_place(line, is_written)); });
      };
    };
    return {{"reads", places(operation.reads, false)},
            {"writes", places(operation.writes, true)},
            after_key(line, operation.after)};
  }

  Line::Key after_key(Line& line, After& after) {
    const auto read_name = [&line, &after, this] {
      const std::string_view name = line.name("queue or semaphore");
      if (const std::optional<size_t> queue = find_name(name, kQueueNames.values)) {
        after.queues.set(*queue);
      } else if (const std::optional<size_t> semaphore = semaphores_.find(name)) {
        after.semaphores.set(*semaphore);
      } else {
        line.fail("{} is neither a semaphore of this kernel nor one of the queues {}", quote(name),
                  fmt::join(kQueueNames.values, ", "));
      }
    };
    return {"after", [&line, read_name] { line.list(read_name); }};
  }

  // Control.

  void read_repeat(Line& line) {
    const std::string_view counter = line.name("counter");
    if (std::ranges::count(counters_, counter) > 0) {
      line.fail("a repeat around this one already counts with {}; choose another name",
                quote(counter));
    }
    if (counters_.size() == kMostCounters) {
      line.fail("repeats nest more than {} deep; join some", kMostCounters);
    }
    Repeat repeat{std::string(counter)};
    line.read_keys({{"from", [&] { repeat.from = read_sum(line); }},
                    {"to", [&] { repeat.to = read_sum(line); }, Kind::Required}});
    const size_t position = add(line, std::move(repeat));
    counters_.push_back(counter);
    read_block(line);
    counters_.pop_back();
    const size_t end = add(line, EndRepeat());
    std::get<Repeat>(kernel_.code[position].action).end = end;
  }

  void read_guard(Line& line) {
    Guard guard;
    do {
      guard.conditions.push_back(read_condition(line));
    } while (line.accept_word("and"));
    const size_t position = add(line, std::move(guard));
    if (line.accept(":") && !line.at_end()) {
      read_statement(line);
    } else {
      line.expect_end();
      read_block(line);
    }
    std::get<Guard>(kernel_.code[position].action).end = kernel_.code.size();
  }

  void read_acquire(Line& line) {
    add(line, Acquire{semaphores_.use(line)});
    line.expect_end();
  }

  void read_release(Line& line) {
    Release release{semaphores_.use(line)};
    line.read_keys({after_key(line, release.after)});
    add(line, release);
  }

  // Commands.

  void read_load(Line& line) { read_transfer(line, Queue::Load); }
  void read_prefetch(Line& line) { read_transfer(line, Queue::Prefetch); }
  void read_store(Line& line) { read_transfer(line, Queue::Store); }

  size_t read_copied_parameter(Line& line, Queue queue) {
    const std::string_view name = line.name("tensor");
    const Place& place = places_[place_names_.number_of(name, line)];
    const bool is_store = queue == Queue::Store;
    if (!place.is_parameter || kernel_.parameters[place.index].is_output() != is_store) {
      line.fail("{} is no {} of this kernel; declare it as one", quote(name),
                is_store ? "output" : "input");
    }
    const Space space = kernel_.parameters[place.index].space;
    if (space == Space::Vmem || (queue == Queue::Prefetch && space != Space::Hbm)) {
      line.fail("{} already lies in {}, so it takes no such copy", quote(name), kSpaceNames[space]);
    }
    return place.index;
  }

  static void read_level(Line& line, AccessPattern& pattern) {
    if (pattern.depth == AccessPattern::kMaxLevels) {
      line.fail("a copy has at most {} strides; use a repeat for the others",
                AccessPattern::kMaxLevels);
    }
    AccessPattern::Level& level = pattern.levels[static_cast<size_t>(pattern.depth++)];
    level.count = line.integer(1);
    line.expect(":");
    level.stride = line.integer();
  }

  static void check_size(const Line& line, const AccessPattern& pattern) {
    int64_t bytes = pattern.run.count();
    int64_t span = bytes;
    for (const AccessPattern::Level& level : pattern.levels) {
      bytes = checked_mul(bytes, level.count);
      span = checked_add(span, checked_mul(level.count, level.stride));
    }
    if (std::max(bytes, span) > kLargestCommand) {
      line.fail("this copy covers more than 2^56 bytes; make it smaller");
    }
  }

  void read_transfer(Line& line, Queue queue) {
    const bool is_store = queue == Queue::Store;
    size_t parameter = 0;
    Affine offset;
    AccessPattern pattern;
    std::vector<Place> on_chip;
    After after;
    const auto read_tensor = [&] {
      parameter = read_copied_parameter(line, queue);
      offset = read_more_terms(line, 0);
    };
    std::vector<Line::Key> keys{
        {is_store ? "to" : "from", read_tensor, Kind::Required},
        {"bytes", [&] { pattern.run = Bytes(line.integer(1)); }, Kind::Required},
        {"strides", [&] { line.list([&] { read_level(line, pattern); }); }},
        after_key(line, after)};
    if (queue != Queue::Prefetch) {
      keys.push_back({is_store ? "from" : "to",
                      [&] { on_chip.push_back(read_place(line, !is_store)); }, Kind::Required});
    }
    line.read_keys(keys);
    check_size(line, pattern);
    const bool ends_in_tensor = !on_chip.empty() && on_chip[0].is_parameter;
    const Space inner = ends_in_tensor ? kernel_.parameters[on_chip[0].index].space : Space::Vmem;
    if (inner == kernel_.parameters[parameter].space) {
      line.fail("both ends of this copy are in {}; go through a buffer", kSpaceNames[inner]);
    }
    Operation operation = make_transfer(kernel_, parameter, pattern, std::move(offset), inner);
    operation.queue = queue == Queue::Prefetch ? queue : operation.queue;
    operation.after = after;
    (is_store ? operation.reads : operation.writes) = std::move(on_chip);
    add(line, std::move(operation));
  }

  void read_multiply(Line& line) {
    Operation operation{.queue = Queue::Matrix};
    Multiply multiply;
    MatrixBlock& block = multiply.block;
    const auto read_sparsity = [&](bool of_lhs) {
      block.lhs_is_sparse = of_lhs;
      block.skipped.kept = line.integer(1);
      line.expect(":");
      block.skipped.group = line.integer(block.skipped.kept);
    };
    std::vector<Line::Key> keys = work_keys(line, operation);
    for (size_t at = 0; at < kBlockFields.size(); ++at) {
      keys.push_back({kBlockFields[at].name,
                      [&, at] { block.*kBlockFields[at].member = line.integer(1); },
                      at < kRequiredBlockFields ? Kind::Required : Kind::Optional});
    }
    keys.insert(keys.end(), {{"type", [&] { block.type = read_type(line); }},
                             {"lhs", [&] { multiply.lhs = read_payload(line); }},
                             {"rhs", [&] { multiply.rhs = read_payload(line); }},
                             {"sparse_lhs", [&] { read_sparsity(true); }},
                             {"sparse_rhs", [&] { read_sparsity(false); }},
                             {"accumulate", [&] { block.accumulate = true; }, Kind::Flag},
                             {"partial", [&] { block.last = false; }, Kind::Flag}});
    line.read_keys(keys);
    int64_t size = 1;
    for (const auto& [name, member] : kBlockFields) {
      size = checked_mul(size, block.*member);
    }
    if (size > kLargestCommand) {
      line.fail("this block has more than 2^56 products; make it smaller");
    }
    if (block.passes > 1 &&
        (block.type != DataType::BFloat16 || (block.passes != 3 && block.passes != 6))) {
      line.fail("passes is 1, or 3 or 6 in bfloat16");
    }
    operation.work = Product{multiply};
    add(line, std::move(operation));
  }

  void read_vector(Line& line) {
    static constexpr std::array kOwnQueues{Queue::Prepare, Queue::Matrix, Queue::Finish};
    std::array<std::string_view, kOwnQueues.size()> names;
    std::ranges::transform(kOwnQueues, names.begin(), [](Queue own) { return kQueueNames[own]; });
    Operation operation{.queue = Queue::Finish};
    VectorWork work;
    std::vector<Line::Key> keys = work_keys(line, operation);
    keys.push_back({"on", [&] { operation.queue = kOwnQueues[line.choice(names, "queue")]; }});
    for (const auto& field : kVectorCounts) {
      keys.push_back({field.name, [&] { work.*field.member = line.integer(0, kLargestCommand); }});
    }
    for (const auto& field : kVectorBytes) {
      keys.push_back(
          {field.name, [&] { work.*field.member = Bytes(line.integer(0, kLargestCommand)); }});
    }
    line.read_keys(keys);
    operation.work = work;
    add(line, std::move(operation));
  }

  void read_start(Line& line) { read_exchange(line, /*is_start=*/true); }
  void read_await(Line& line) { read_exchange(line, /*is_start=*/false); }

  void read_exchange(Line& line, bool is_start) {
    Operation operation{Exchange{collectives_.use(line), is_start},
                        is_start ? Queue::Finish : Queue::Load};
    line.read_keys({after_key(line, operation.after)});
    add(line, std::move(operation));
  }

  Kernel kernel_;
  Lines& lines_;
  /// Parameters and buffers share one namespace.
  Symbols place_names_{"tensor or buffer"};
  std::vector<Place> places_;
  Symbols collectives_{"collective"};
  Symbols semaphores_{"semaphore"};
  Symbols tables_{"table"};
  std::vector<std::string_view> counters_;
  int64_t buffers_end_ = 0;
  size_t nesting_ = 0;
};

}  // namespace

Kernel read_kernel(std::string_view name, Line& opening, Lines& lines) {
  return KernelReader(name, lines).read(opening);
}

}  // namespace tpusim::ir
