#pragma once

#include <string>

#include "models/chip/chip_spec.h"
#include "models/chip/span_observer.h"
#include "sim/support/output_file.h"

namespace tpusim {

/// Streams a run's traffic with HBM as the lines that RequestTrace reads. The requests of a
/// transfer all have the memory clock at which the DMA engine hands it over.
class RequestWriter : public SpanObserver {
 public:
  RequestWriter(const std::string& path, const ChipSpec& chip) : file_(path), chip_(chip) {}

  void transfer_started(const Copy& copy, Cycles now) override;
  /// The file appears only now.
  void finish() { file_.commit(); }

 private:
  OutputFile file_;
  const ChipSpec& chip_;
};

}  // namespace tpusim
