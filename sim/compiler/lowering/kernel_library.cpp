#include "sim/compiler/lowering/kernel_library.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/container_hash/hash.hpp>

namespace tpusim {
namespace {

enum class KernelSort : uint8_t { Compute, Preload, Start, Await, Idle };

template <typename... Values>
void append(std::vector<int64_t>& signature, Values... values) {
  (signature.push_back(static_cast<int64_t>(values)), ...);
}

bool same_code(const CoreTask& a, const CoreTask& b) {
  const auto choices = [](const Tiling& tiling) {
    return std::tie(tiling.tile, tiling.outer, tiling.hold, tiling.swapped, tiling.buffers);
  };
  return choices(a.tiling) == choices(b.tiling) && same_work(a.task, b.task);
}

/// Calls `visit` with each stream that the task's code moves or uses.
template <typename Visitor>
void for_each_used_stream(const Task& task, Visitor visit) {
  const auto* matrix = std::get_if<MatrixTask>(&task);
  if (matrix == nullptr) {
    for_each_stream(task, visit);
    return;
  }
  for (const Side side : kSides) {
    if (matrix->nest.operands[side].is_stored) {
      visit(matrix->tensors[side]);
    }
    std::ranges::for_each(matrix->stages[side].reads, visit);
    std::ranges::for_each(matrix->stages[side].writes, visit);
  }
}

}  // namespace

template <typename Make>
size_t KernelLibrary::find_or_add(std::string_view name, const Signature& signature,
                                  const CoreTask* core, const Make& make) {
  const size_t hash = boost::hash_value(signature);
  for (auto [known, end] = entries_.equal_range(hash); known != end; ++known) {
    const Entry& entry = known->second;
    if (entry.signature == signature && (core == nullptr || same_code(*core, *entry.core))) {
      return entry.kernel;
    }
  }
  const size_t index = program_.kernels.size();
  program_.kernels.push_back(make());
  program_.kernels.back().name = fmt::format("{}_{}", name, index);
  entries_.emplace(hash, Entry{signature, core, index});
  return index;
}

void KernelLibrary::add_tensor(TensorId tensor) {
  program_.tensors.resize(std::max(program_.tensors.size(), static_cast<size_t>(tensor) + 1));
}

ir::Argument KernelLibrary::argument(const Stream& stream) {
  add_tensor(stream.tensor);
  const auto tensor = static_cast<size_t>(stream.tensor);
  return {tensor, static_cast<int64_t>(stream.address - program_.tensors[tensor].address)};
}

ir::Call KernelLibrary::compute(const Layer& layer, const CoreTask& core, const Room& scratch,
                                std::span<const Stream> prefetches,
                                std::vector<SideWork::Collective> collectives) {
  const auto* matrix = std::get_if<MatrixTask>(&core.task);
  ir::Call call;
  KernelTensors tensors;
  Signature signature;
  append(signature, KernelSort::Compute, core.tiling.steps, scratch.of.values[0].count(),
         scratch.of.values[1].count(), prefetches.size(), collectives.size());
  const auto describe = [&](const Stream& stream, size_t parameter) {
    append(signature, parameter, stream.address - tensors.streams[parameter].address,
           stream.bytes.count(), stream.payload, stream.type, stream.space);
  };
  const auto add_parameter = [&](const Stream& stream) {
    tensors.streams.push_back(stream);
    call.arguments.push_back(argument(stream));
    return tensors.streams.size() - 1;
  };
  for_each_used_stream(core.task, [&](const Stream& stream) {
    const std::optional<size_t> known = tensors.find(stream);
    describe(stream, known ? *known : add_parameter(stream));
  });
  for (const Stream& stream : prefetches) {
    describe(stream, add_parameter(stream));
  }
  for (const SideWork::Collective& collective : collectives) {
    append(signature, collective.step, collective.is_start);
  }
  if (matrix != nullptr) {
    call.values = matrix->values;
    append(signature, loads_rhs_first(*matrix), matrix->prefetched[Side::Lhs].count(),
           matrix->prefetched[Side::Rhs].count(), matrix->tensors[Side::Lhs].payload,
           matrix->tensors[Side::Rhs].payload);
  }
  call.kernel = find_or_add(layer.op, signature, &core, [&] {
    const SideWork side_work{prefetches.size(), std::move(collectives)};
    KernelBuilder builder(tensors, side_work, chip_.hardware.vmem, scratch, core.tiling.steps);
    if (matrix != nullptr) {
      (matrix->visits.empty() ? lower_matrix : lower_grouped)(*matrix, core.tiling, chip_, builder);
    } else if (const auto* attention = std::get_if<AttentionTask>(&core.task)) {
      lower_attention(*attention, core.tiling, chip_, builder);
    } else {
      lower_stage(std::get<Stage>(core.task), core.tiling, builder);
    }
    return builder.finish();
  });
  return call;
}

ir::Call KernelLibrary::preload(std::span<const Stream> streams) {
  ir::Call call;
  Signature signature;
  append(signature, KernelSort::Preload);
  for (const Stream& stream : streams) {
    call.arguments.insert(call.arguments.end(), 2, argument(stream));
    append(signature, stream.bytes.count(), stream.payload, stream.type, stream.space);
  }
  call.kernel = find_or_add("preload", signature, nullptr, [&] {
    ir::Kernel kernel;
    for (const Stream& stream : streams) {
      const size_t source = kernel.parameters.size();
      kernel.parameters.push_back({fmt::format("in{}", source / 2), stream.payload, stream.type});
      kernel.parameters.push_back(
          {fmt::format("out{}", source / 2), Payload::WriteBack, stream.type, stream.space});
      ir::Operation load =
          ir::make_transfer(kernel, source, {.run = stream.bytes}, 0, stream.space);
      load.writes = {{true, source + 1}};
      kernel.code.push_back({std::move(load)});
    }
    return kernel;
  });
  return call;
}

ir::Call KernelLibrary::exchange(size_t collective, bool is_start) {
  Signature signature;
  append(signature, is_start ? KernelSort::Start : KernelSort::Await);
  const size_t kernel = find_or_add(is_start ? "start" : "await", signature, nullptr, [&] {
    const ir::Operation operation{ir::Exchange{0, is_start},
                                  is_start ? Queue::Finish : Queue::Load};
    return ir::Kernel{.collectives = {"exchange"}, .code = {{operation}}};
  });
  return {.kernel = kernel, .collectives = {collective}};
}

ir::Call KernelLibrary::idle() {
  Signature signature;
  append(signature, KernelSort::Idle);
  return {find_or_add("idle", signature, nullptr, [] { return ir::Kernel(); })};
}

}  // namespace tpusim
