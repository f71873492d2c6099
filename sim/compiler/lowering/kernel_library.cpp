#include "sim/compiler/lowering/kernel_library.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <boost/container_hash/hash.hpp>
#include "sim/compiler/tasks/vector_products.h"

namespace tpusim {
namespace {

enum class KernelRole : uint8_t { Compute, Preload, Start, Await, Idle };

template <typename... Values>
void append(std::vector<int64_t>& signature, Values... values) {
  (signature.push_back(static_cast<int64_t>(values)), ...);
}

bool same_code(const CoreTask& a, const CoreTask& b) {
  const auto choices = [](const Tiling& tiling) {
    return std::tie(tiling.tile, tiling.outer, tiling.hold, tiling.swapped, tiling.buffers);
  };
  return choices(a.tiling) == choices(b.tiling) && a.task->same_work(*b.task);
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

ir::Call KernelLibrary::compute(const ScheduledLayer& layer, size_t core_index, const Room& scratch,
                                std::span<const Stream> prefetches,
                                std::vector<OverlappedWork::Collective> collectives) {
  const CoreTask& core = layer.cores[std::min(core_index, layer.cores.size() - 1)];
  const PerSide<Bytes>& prefetched = layer.prefetches[core_index].received;
  ir::Call call{.values = core.task->values()};
  KernelTensors tensors;
  Signature signature;
  append(signature, KernelRole::Compute, core.task->hash_routing(), core.copies, core.tiling.steps,
         scratch.of.values[0].count(), scratch.of.values[1].count(), prefetches.size(),
         collectives.size(), prefetched[Side::Lhs].count(), prefetched[Side::Rhs].count());
  const auto describe = [&](const Stream& stream, size_t parameter) {
    append(signature, parameter, stream.address - tensors.streams[parameter].address,
           stream.bytes.count(), stream.payload, stream.type, stream.space,
           std::bit_cast<int64_t>(stream.parts));
  };
  const auto add_parameter = [&](const Stream& stream) {
    tensors.streams.push_back(stream);
    call.arguments.push_back(argument(stream));
    return tensors.streams.size() - 1;
  };
  core.task->visit_streams([&](const Stream& stream) {
    const std::optional<size_t> known = tensors.find(stream);
    describe(stream, known ? *known : add_parameter(stream));
  });
  for (const Stream& stream : prefetches) {
    describe(stream, add_parameter(stream));
  }
  for (const OverlappedWork::Collective& collective : collectives) {
    append(signature, collective.step, collective.is_start);
  }
  call.kernel = find_or_add(layer.op, signature, &core, [&] {
    const OverlappedWork overlapped{prefetches.size(), std::move(collectives)};
    KernelBuilder builder(tensors, overlapped, chip_.hardware, scratch,
                          {core.tiling.steps, core.copies});
    core.task->lower(core.tiling, prefetched, TilersChip(chip_, *core.task), builder);
    return builder.finish();
  });
  return call;
}

ir::Call KernelLibrary::preload(std::span<const Stream> streams) {
  ir::Call call;
  Signature signature;
  append(signature, KernelRole::Preload);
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
      kernel.code.emplace_back().action = std::move(load);
    }
    return kernel;
  });
  return call;
}

ir::Call KernelLibrary::exchange(size_t collective, bool is_start) {
  Signature signature;
  append(signature, is_start ? KernelRole::Start : KernelRole::Await);
  const size_t kernel = find_or_add(is_start ? "start" : "await", signature, nullptr, [&] {
    const ir::Operation operation{ir::Exchange{0, is_start},
                                  is_start ? Queue::Finish : Queue::Load};
    return ir::Kernel{.collectives = {"exchange"}, .code = {{operation}}};
  });
  return {.kernel = kernel, .collectives = {collective}};
}

ir::Call KernelLibrary::idle() {
  Signature signature;
  append(signature, KernelRole::Idle);
  return {find_or_add("idle", signature, nullptr, [] { return ir::Kernel(); })};
}

}  // namespace tpusim
