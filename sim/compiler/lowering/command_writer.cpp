#include "sim/compiler/lowering/command_writer.h"

#include <algorithm>

namespace tpusim {

Semaphores operator|(Semaphores a, const Semaphores& b) {
  for (size_t queue = 0; queue < kQueues; ++queue) {
    a.values[queue] = std::max(a.values[queue], b.values[queue]);
  }
  return a;
}

Bytes CommandWriter::copy(const Copy& copy, const Semaphores& after) {
  const Bytes bytes = copy.pattern.bytes();
  if (bytes > Bytes(0)) {
    const bool store = copy.writes_hbm();
    add(store ? Queue::Store : Queue::Load, copy, after, store ? Bytes(0) : bytes);
  }
  return bytes;
}

Bytes CommandWriter::copy_pieces(const std::vector<Stream>& streams, int64_t index, int64_t count,
                                 const Semaphores& after) {
  Bytes bytes;
  for (const Stream& stream : streams) {
    bytes += copy(stream.piece(index, index + 1, count), after);
  }
  return bytes;
}

Bytes CommandWriter::stage(const Stage& stage, int64_t index, int64_t count, Queue queue,
                           const Semaphores& reads_after, const Semaphores& work_after) {
  if (stage.work.empty()) {
    return {};
  }
  const Bytes read = copy_pieces(stage.reads, index, count, reads_after);
  const Semaphores inputs = stage.reads.empty() ? Semaphores{} : issued({Queue::Load});
  add(queue, stage.work.share(1, count), reads_after | work_after | inputs);
  const size_t work = buffer_.size() - 1;
  buffer_[work].claims = copy_pieces(stage.writes, index, count, issued({queue}));
  return read + buffer_[work].claims;
}

Semaphores CommandWriter::issued(std::initializer_list<Queue> queues) const {
  Semaphores waits;
  for (const Queue queue : queues) {
    waits[queue] = written_[queue];
  }
  return waits;
}

}  // namespace tpusim
