#include "sim/compiler/lowering/command_writer.h"

#include <algorithm>

namespace tpusim {

Semaphores operator|(Semaphores a, const Semaphores& b) {
  for (size_t queue = 0; queue < kQueues; ++queue) {
    a.values[queue] = std::max(a.values[queue], b.values[queue]);
  }
  return a;
}

Bytes CommandWriter::copy(const Stream& stream, const AccessPattern& part, const Semaphores& after,
                          Payload buffer) {
  const Copy copy = stream.copy(part);
  const Bytes bytes = stream.is_copied() ? part.bytes() : Bytes(0);
  if (bytes == Bytes(0)) {
    return bytes;
  }
  if (copy.is_store()) {
    add(Queue::Store, copy, after);
    return bytes;
  }
  Command& load = add(stream.space == Space::Hbm ? Queue::Load : Queue::LoadShared, copy, after,
                      room(bytes, buffer));
  if (stream.written_by >= 0) {
    load.producer = kernels_through_[stream.written_by] - 1;
  }
  return bytes;
}

Bytes CommandWriter::copy_pieces(const std::vector<Stream>& streams, int64_t index, int64_t count,
                                 const Semaphores& after) {
  Bytes bytes;
  for (const Stream& stream : streams) {
    bytes += copy(stream, stream.piece(index, index + 1, count), after);
  }
  return bytes;
}

Bytes CommandWriter::stage(const Stage& stage, int64_t index, int64_t count, Queue queue,
                           const Semaphores& reads_after, const Semaphores& work_after) {
  if (stage.work.empty()) {
    return {};
  }
  const Bytes read = copy_pieces(stage.reads, index, count, reads_after);
  const Semaphores inputs = stage.reads.empty() ? Semaphores{} : loads();
  add(queue, stage.work.share(1, count), reads_after | work_after | inputs);
  const size_t work = buffer_.size() - 1;
  const Bytes written = copy_pieces(stage.writes, index, count, issued({queue}));
  buffer_[work].claims = room(written);
  return read + written;
}

Semaphores CommandWriter::issued(std::initializer_list<Queue> queues) const {
  Semaphores waits;
  for (const Queue queue : queues) {
    waits[queue] = written_[queue];
  }
  return waits;
}

}  // namespace tpusim
