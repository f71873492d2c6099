#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "sim/program/counts.h"
#include "sim/program/names.h"
#include "sim/program/text/fields.h"
#include "sim/program/text/line.h"
#include "sim/program/text/program_file.h"
#include "sim/support/text.h"

namespace tpusim::ir {
namespace {

/// Quotes and escapes arbitrary bytes, so that the reader gets the same bytes back.
std::string string_literal(std::string_view text) {
  std::string literal = "\"";
  for (const char c : text) {
    if (c < ' ' || c > '~') {
      literal += fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
    } else {
      literal += c == '"' || c == '\\' ? std::string{'\\', c} : std::string{c};
    }
  }
  return literal + '"';
}

/// Formats " key=a,b", or an empty string if there are no items.
template <typename Items, typename Format>
std::string list_field(std::string_view key, const Items& items, Format format) {
  std::string text;
  for (const auto& item : items) {
    text += (text.empty() ? fmt::format(" {}=", key) : ",") + format(item);
  }
  return text;
}

std::string addresses_field(std::string_view key, const Addresses& addresses) {
  return list_field(key, addresses, [](const AddressRange& range) {
    return fmt::format("{}..{}", range.begin, range.end);
  });
}

/// Formats " key=value", or an empty string if the value equals `usual`, the reader's default.
template <typename Value>
std::string field(std::string_view key, const Value& value,
                  const std::type_identity_t<Value>& usual) {
  return value == usual ? "" : fmt::format(" {}={}", key, value);
}

class KernelWriter {
 public:
  KernelWriter(const Kernel& kernel, std::string& text) : kernel_(kernel), text_(text) {}

  void write() {
    text_ += fmt::format("\nkernel {}{}\n", kernel_.name, field("cores", kernel_.cores, 1));
    write_declarations();
    write_block(0, kernel_.code.size());
    text_ += "end\n";
  }

 private:
  void line(const std::string& words) {
    text_.append(2 * depth_, ' ');
    text_ += words + '\n';
  }

  void write_declarations() {
    for (const Parameter& parameter : kernel_.parameters) {
      line(fmt::format("{} {} type={}{}{}{}", parameter.is_output() ? "output" : "input",
                       parameter.name, kDataTypeNames[parameter.type],
                       parameter.payload == Payload::Weights ? " holds=weights" : "",
                       field("in", kSpaceNames[parameter.space], kSpaceNames[Space::Hbm]),
                       field("parts", parameter.parts, 1)));
    }
    for (const std::string& name : kernel_.collectives) {
      line("collective " + name);
    }
    for (const Buffer& buffer : kernel_.buffers) {
      line(fmt::format("buffer {} slots={} bytes={} at={}", buffer.name, buffer.slots,
                       buffer.bytes.count(), buffer.offset));
    }
    for (const Semaphore& semaphore : kernel_.semaphores) {
      line(fmt::format("semaphore {} tokens={}", semaphore.name, semaphore.tokens));
    }
    for (const Table& table : kernel_.tables) {
      line(fmt::format("table {} values={}", table.name, fmt::join(table.values, ",")));
    }
  }

  void write_block(size_t begin, size_t end) {
    for (size_t at = begin; at < end;) {
      const Instruction& instruction = kernel_.code[at];
      if (const auto* repeat = instruction.as<Repeat>()) {
        line(fmt::format("repeat {}{} to={}", repeat->counter,
                         field("from", format(repeat->from), "0"), format(repeat->to)));
        counters_.push_back(repeat->counter);
        write_body(at + 1, repeat->end);
        counters_.pop_back();
        at = repeat->end + 1;
      } else if (const auto* guard = instruction.as<Guard>()) {
        write_guarded(at, guard->end);
        at = guard->end;
      } else {
        line(format(kernel_.code[at++]));
      }
    }
  }

  void write_body(size_t begin, size_t end) {
    ++depth_;
    write_block(begin, end);
    --depth_;
    line("end");
  }

  /// Writes a guard and its body. A guard whose whole body is another guard is merged with that
  /// guard using `and`. A body of one instruction goes on the guard's own line.
  void write_guarded(size_t at, size_t end) {
    std::vector<std::string> conditions;
    for (; at < end && kernel_.code[at].as<Guard>() != nullptr &&
           kernel_.code[at].as<Guard>()->end == end;
         ++at) {
      for (const Condition& condition : kernel_.code[at].as<Guard>()->conditions) {
        Affine left = condition.difference;
        const int64_t right = -std::exchange(left.constant, 0);
        conditions.push_back(
            fmt::format("{} {} {}", format(left), kRelationNames[condition.relation], right));
      }
    }
    const std::string head = fmt::format("if {}", fmt::join(conditions, " and "));
    if (at + 1 == end && kernel_.code[at].as<Guard>() == nullptr) {
      line(head + ": " + format(kernel_.code[at]));
    } else {
      line(head);
      write_body(at, end);
    }
  }

  /// Formats an affine expression. If `text` is not empty, the expression is appended to it as
  /// further terms of a sum.
  [[nodiscard]] std::string format(const Affine& value, std::string text = "") const {
    const auto add = [&](int64_t factor, const std::string& name) {
      const std::string_view sign = factor < 0 ? (text.empty() ? "-" : " - ") : " + ";
      text += text.empty() && factor >= 0 ? "" : sign;
      const std::string size = std::to_string(std::abs(factor));
      text += name.empty() ? size : (size == "1" ? name : size + "*" + name);
    };
    for (const Term& term : value.terms) {
      const std::string& counter = counters_[term.counter];
      add(term.factor,
          term.table ? fmt::format("{}[{}]", kernel_.tables[*term.table].name, counter) : counter);
    }
    if (value.constant != 0 || text.empty()) {
      add(value.constant, "");
    }
    return text;
  }

  [[nodiscard]] std::string format(std::string_view key, const std::vector<Place>& places) const {
    return list_field(key, places, [&](const Place& place) {
      if (place.is_parameter) {
        return kernel_.parameters[place.index].name;
      }
      const Buffer& buffer = kernel_.buffers[place.index];
      return buffer.slots == 1 ? buffer.name
                               : fmt::format("{}[{}]", buffer.name, format(place.slot));
    });
  }

  [[nodiscard]] std::string format(const After& after) const {
    std::vector<std::string> names;
    for (size_t queue = 0; queue < kQueues; ++queue) {
      if (after.queues[queue]) {
        names.emplace_back(kQueueNames.values[queue]);
      }
    }
    for (size_t at = 0; at < kernel_.semaphores.size(); ++at) {
      if (after.semaphores[at]) {
        names.push_back(kernel_.semaphores[at].name);
      }
    }
    return list_field("after", names, std::identity());
  }

  [[nodiscard]] std::string format(const Instruction& instruction) const {
    if (const auto* acquire = instruction.as<Acquire>()) {
      return "acquire " + kernel_.semaphores[acquire->semaphore].name;
    }
    if (const auto* release = instruction.as<Release>()) {
      return "release " + kernel_.semaphores[release->semaphore].name + format(release->after);
    }
    const Operation& operation = *instruction.as<Operation>();
    return std::visit([&](const auto& work) { return format(work, operation); }, operation.work) +
           format(operation.after);
  }

  [[nodiscard]] std::string format(const Transfer& transfer, const Operation& operation) const {
    const AccessPattern& pattern = transfer.copy.pattern;
    const std::string tensor = format(transfer.offset, kernel_.parameters[transfer.parameter].name);
    const std::string size =
        fmt::format(" bytes={}", pattern.run.count()) +
        list_field("strides", std::span(pattern.levels).first(static_cast<size_t>(pattern.depth)),
                   [](const AccessPattern::Level& level) {
                     return fmt::format("{}:{}", level.count, level.stride);
                   });
    if (operation.queue == Queue::Store) {
      return fmt::format("store{} to={}{}", format("from", operation.reads), tensor, size);
    }
    return fmt::format("{} from={}{}{}", operation.queue == Queue::Prefetch ? "prefetch" : "load",
                       tensor, format("to", operation.writes), size);
  }

  [[nodiscard]] std::string format(const Product& product, const Operation& operation) const {
    const auto& [block, lhs, rhs] = product.multiply;
    std::string text = "multiply";
    for (size_t at = 0; at < kBlockFields.size(); ++at) {
      text += field(kBlockFields[at].name, block.*kBlockFields[at].member,
                    at < kRequiredBlockFields ? 0 : 1);
    }
    text += field("type", kDataTypeNames[block.type], kDataTypeNames[DataType::BFloat16]);
    text += lhs == Payload::Weights ? " lhs=weights" : "";
    text += rhs == Payload::Weights ? "" : " rhs=activations";
    if (block.skipped.is_sparse()) {
      text += fmt::format(" sparse_{}={}:{}", block.lhs_is_sparse ? "lhs" : "rhs",
                          block.skipped.kept, block.skipped.group);
    }
    return text + (block.accumulate ? " accumulate" : "") + (block.last ? "" : " partial") +
           format("reads", operation.reads) + format("writes", operation.writes);
  }

  [[nodiscard]] std::string format(const VectorWork& work, const Operation& operation) const {
    std::string text =
        "vector" + field("on", kQueueNames[operation.queue], kQueueNames[Queue::Finish]);
    for (const auto& [name, member] : kVectorCounts) {
      text += field(name, work.*member, 0);
    }
    for (const auto& [name, member] : kVectorBytes) {
      text += field(name, (work.*member).count(), 0);
    }
    return text + format("reads", operation.reads) + format("writes", operation.writes);
  }

  [[nodiscard]] std::string format(const Exchange& exchange, const Operation& /*operation*/) const {
    return (exchange.is_start ? "start " : "await ") + kernel_.collectives[exchange.collective];
  }

  const Kernel& kernel_;
  std::string& text_;
  std::vector<std::string> counters_;
  size_t depth_ = 1;
};

std::string tensor_label(size_t tensor) { return fmt::format("t{}", tensor); }

/// Declares the tensors that some launch refers to. The others are left out: a tensor inside a
/// fused layer never reaches a memory.
void write_tensors(const Program& program, std::string& text) {
  std::vector<bool> is_named(program.tensors.size());
  for (const Launch& launch : program.launches) {
    for_each_result(program, launch, [&](size_t tensor) { is_named[tensor] = true; });
    for (const Residence& residence : launch.residences) {
      is_named[residence.tensor] = true;
    }
    for (const Call& call : launch.calls) {
      for (const Argument& argument : call.arguments) {
        is_named[argument.tensor] = true;
      }
    }
  }
  for (size_t at = 0; at < program.tensors.size(); ++at) {
    if (const Tensor& tensor = program.tensors[at]; is_named[at]) {
      text += fmt::format("tensor {} name={} address={} bytes={}{}{}\n", tensor_label(at),
                          string_literal(tensor.name), tensor.address, tensor.bytes.count(),
                          tensor.is_given ? " given" : "", tensor.is_kv_cache ? " kv_cache" : "");
    }
  }
}

void write_collective(const Program& program, size_t number, std::string& text) {
  const NamedCollective& named = program.collectives[number];
  const CollectiveGroup& group = program.collective_groups[named.collective.group];
  const Collective& collective = named.collective;
  text += fmt::format(
      "\ncollective c{} kind={} axis={} channel={} source={} destination={}{} for=l{}\n", number,
      string_literal(group.kind), string_literal(group.axis), collective.channel, collective.source,
      collective.destination, list_field("writes", named.writes, tensor_label), named.launch);
  for (const std::vector<RingStep>& ring : collective.rings) {
    text += "  ring\n";
    for (const RingStep& step : ring) {
      text += fmt::format("    step link={} bytes={}{}{}\n", step.link, step.bytes.count(),
                          field("load", step.load, 1), field("hops", step.hops, 1));
    }
  }
  text += "end\n";
}

std::string format_call(const Call& call, const Kernel& kernel) {
  std::string text = "  core " + kernel.name;
  for (size_t at = 0; at < call.arguments.size(); ++at) {
    const auto& [tensor, offset, for_launch] = call.arguments[at];
    text += fmt::format(" {}={}", kernel.parameters[at].name, tensor_label(tensor));
    text += offset == 0 ? "" : fmt::format(" + {}", offset);
    text += for_launch ? fmt::format(" for l{}", *for_launch) : "";
  }
  for (size_t at = 0; at < call.collectives.size(); ++at) {
    text += fmt::format(" {}=c{}", kernel.collectives[at], call.collectives[at]);
  }
  return text + '\n';
}

/// Formats a layer's `macs=` and `of=` fields, or an empty string if all of the layer's MACs are
/// useful.
std::string macs_fields(const Layer& layer, const LayerProducts& products) {
  if (!layer.macs || (real(*layer.macs) == products.macs && products.macs < 0x1p53)) {
    return "";
  }
  const bool scales = products.block && products.macs < real(kLargestNumber);
  return fmt::format(" macs={}", *layer.macs) +
         field("of", layer.of_multiplied.value_or(scales ? std::llround(products.macs) : 0), 0) +
         field("recomputed", layer.recomputed_macs, 0);
}

void write_launches(const Program& program, const ChipSpec& chip, std::string& text) {
  const std::vector<LayerProducts> products = count_products(program, count_program(program, chip));
  // The first launch of each layer that has been written so far.
  std::vector<size_t> firsts;
  for (size_t at = 0; at < program.launches.size(); ++at) {
    const Launch& launch = program.launches[at];
    text += fmt::format("\nlaunch l{}", at);
    if (launch.layer < firsts.size()) {
      text += fmt::format(" part_of=l{}", firsts[launch.layer]);
    } else {
      const Layer& layer = program.layers[launch.layer];
      firsts.push_back(at);
      text += fmt::format(" layer={} op={}{}", string_literal(layer.name), string_literal(layer.op),
                          field("phase", kPhaseNames[layer.phase], kPhaseNames[Phase::Forward]));
      text += macs_fields(layer, products[launch.layer]);
    }
    if (launch.after != at) {
      text += launch.after == 0 ? " after=none" : fmt::format(" after=l{}", launch.after - 1);
    }
    text += addresses_field("scratch", launch.scratch);
    text += launch.dispatches ? fmt::format(" dispatches={}", *launch.dispatches) : "";
    text += launch.last_round_only ? " last_round\n" : "\n";
    for (const Residence& residence : launch.residences) {
      text +=
          fmt::format("  keep {}{} until=l{}\n", tensor_label(residence.tensor),
                      addresses_field(residence.is_in_cmem ? "cmem" : "vmem", residence.addresses),
                      residence.last_launch);
    }
    for (const Call& call : launch.calls) {
      text += format_call(call, program.kernels[call.kernel]);
    }
    text += "end\n";
  }
}

}  // namespace

std::string format_code(const Program& program, const ChipSpec& chip) {
  std::string text = program.rounds > 1 ? fmt::format("rounds {}\n\n", program.rounds) : "";
  write_tensors(program, text);
  for (const Kernel& kernel : program.kernels) {
    KernelWriter(kernel, text).write();
  }
  for (size_t at = 0; at < program.collectives.size(); ++at) {
    write_collective(program, at, text);
  }
  write_launches(program, chip, text);
  return text;
}

std::string format_program(const Program& program, const ChipConfig& chip, const Origin& origin) {
  std::string text = fmt::format(
      "format {}\nworkload name={} batch={}{} phase={} precision={} compiler={}{}{} memory={} "
      "parameters={}\n\n",
      kProgramFormat, string_literal(origin.name), origin.batch, field("tokens", origin.tokens, 0),
      origin.phase, string_literal(origin.precision), string_literal(origin.compiler),
      origin.mesh.devices() > 1 ? " mesh=" + string_literal(format_mesh(origin.mesh)) : "",
      field("slices", origin.mesh[MeshAxis::Slices], 1), origin.memory.count(), origin.parameters);
  text += format_code(program, chip.hardware) + "\n# The chip that the program was compiled for.\n";
  for (const auto& [key, value] : chip_settings(chip)) {
    const std::string plain = setting_text(value);
    const std::string literal = string_literal(plain);
    const bool needs_quotes = plain.empty() || plain != trim(plain) ||
                              literal.size() != plain.size() + 2 ||
                              plain.find('#') != std::string::npos;
    text += fmt::format("set {}={}\n", key, needs_quotes ? literal : plain);
  }
  return text;
}

}  // namespace tpusim::ir
