// Looking at a compilation between two passes.
#include <fmt/format.h>

#include "sim/compiler/compile.h"
#include "sim/compiler/tiling/pins.h"
#include "sim/graph/graph.h"
#include "sim/program/text/program_file.h"
#include "sim/program/verifier.h"

namespace tpusim {
namespace {

/// What each stage has decided for a layer, as the end of the layer's line and the lines below.
std::string describe_decisions(const Layer& /*layer*/, size_t /*index*/) { return "\n"; }

std::string describe_decisions(const PlacedLayer& layer, size_t /*index*/) {
  std::string text = "\n";
  for (const auto& [tensor, last_layer, room] : layer.residents) {
    text += fmt::format("  keeps {} bytes of %{} in {} until layer {}\n",
                        (room.vmem.total() + room.cmem).count(), tensor,
                        room.cmem > Bytes(0) ? "CMEM" : "VMEM", last_layer);
  }
  for (const Stream& stream : layer.preloads) {
    text += fmt::format("  first copies %{} whole\n", stream.tensor);
  }
  return text;
}

std::string describe_decisions(const MappedLayer& layer, size_t index) {
  return ": " + describe_tiling(layer) +
         describe_decisions(static_cast<const PlacedLayer&>(layer), index);
}

std::string describe_decisions(const ScheduledLayer& layer, size_t index) {
  std::string text = describe_decisions(static_cast<const MappedLayer&>(layer), index);
  for (const Prefetch& prefetch : layer.prefetches[0].made) {
    text += fmt::format("  prefetches {} bytes of %{} for layer {}\n",
                        prefetch.stream.bytes.count(), prefetch.stream.tensor, prefetch.for_layer);
  }
  if (layer.after_layers < index) {
    text += fmt::format("  may start its transfers during layer {}\n", layer.after_layers);
  }
  return text;
}

}  // namespace

void verify(const Compilation& compilation) {
  verify(compilation.graph);
  ir::verify(compilation.program, compilation.chip.hardware);
  std::vector<bool> written(compilation.graph.tensors.size());
  for (const FusedGroup& group : compilation.groups) {
    for (const TensorRead& read : group.reads) {
      if (!written[read.tensor] && !compilation.placements[read.tensor].is_given) {
        throw std::logic_error(fmt::format("layer '{}' reads '{}', which no earlier layer writes",
                                           layer_name(compilation.graph, group),
                                           compilation.graph.tensor(read.tensor).name));
      }
    }
    for (const TensorId id : group.writes) {
      written[id] = true;
    }
  }
}

std::string dump(const Compilation& compilation) {
  if (!compilation.program.launches.empty()) {
    return ir::format_code(compilation.program, compilation.chip.hardware);
  }
  const Graph& graph = compilation.graph;
  const auto tensors = [&](const std::vector<TensorId>& ids) {
    std::string text;
    for (const TensorId id : ids) {
      const Layout layout =
          compilation.placements.empty() ? Layout() : compilation.placements[id].layout;
      text += fmt::format("{}%{} {}", text.empty() ? "" : ", ", id,
                          format_tensor(graph.tensor(id), layout));
    }
    return text;
  };
  std::string text;
  for (size_t index = 0; const Operator& op : graph.operators) {
    text += fmt::format("{}: {} = {}{}({}){}  # {}, {}\n", index++, tensors(op.results),
                        info(op.opcode).name, op.is_gradient ? "_grad" : "", tensors(op.inputs),
                        op.axes().empty() ? "" : fmt::format(" axes={}", fmt::join(op.axes(), ",")),
                        op.name, kPhaseNames[op.phase]);
  }
  for (size_t index = 0; index < compilation.groups.size(); ++index) {
    const FusedGroup& group = compilation.groups[index];
    const auto decisions = [&](const auto& layers) {
      return layers.empty() ? "\n" : describe_decisions(layers[index], index);
    };
    text += fmt::format("layer {}: group of {} writes {}  # {}{}", index, fmt::join(group.ops, ","),
                        tensors(group.writes), layer_name(graph, group),
                        std::visit(decisions, compilation.layers));
  }
  return text;
}

}  // namespace tpusim
