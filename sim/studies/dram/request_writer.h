#pragma once

#include <string>

#include "models/chip/chip_spec.h"
#include "models/chip/span_observer.h"
#include "sim/support/output_file.h"

namespace tpusim {

/// Streams a run's HBM traffic as the lines that RequestTrace reads. All requests of a transfer
/// carry the memory clock at which the DMA engine issues the transfer.
class RequestWriter : public SpanObserver {
 public:
  RequestWriter(const std::string& path, const ChipSpec& chip) : file_(path), chip_(chip) {}

  void transfer_started(const Copy& copy, Cycles now) override;
  /// Completes the file, which does not appear until then.
  void finish() { file_.commit(); }

 private:
  OutputFile file_;
  const ChipSpec& chip_;
};

}  // namespace tpusim
