// A chip's units as modules for a SystemC test bench. Each module takes a preset or a chip file,
// needs the default time resolution of 1 ps, and throws Error on bad input.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <systemc>
#include <tlm>
#include <vector>

#include "tpusim/tpusim.h"

namespace tpusim {

/// The chip's HBM as a TLM-2.0 target, blocking or not. It models time and stores no data.
class HbmTarget : public sc_core::sc_module {
 public:
  HbmTarget(const sc_core::sc_module_name& name, const std::string& chip,
            const Overrides& overrides = {});
  ~HbmTarget() override;

  /// The target socket. Any number of initiators may bind to it.
  tlm::tlm_base_target_socket_b<>& socket();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

/// A handle to a product that was submitted to a MatrixUnit. Copies refer to the same product.
class MatmulJob {
 public:
  /// The event that is notified once, on the clock edge that ends the product's last cycle.
  [[nodiscard]] const sc_core::sc_event& done() const;
  [[nodiscard]] bool finished() const;
  /// The cycles from the first clock edge at or after submission to the end, including any wait in
  /// the queue. Throws Error until the product has finished.
  [[nodiscard]] std::int64_t cycles() const;
  /// The m x n result, row by row. Throws Error until the product has finished.
  [[nodiscard]] const std::vector<float>& sums() const;

 private:
  struct State;
  explicit MatmulJob(std::shared_ptr<const State> state);
  friend class MatrixUnit;

  std::shared_ptr<const State> state_;
};

/// The MXUs of one core, clocked register by register. Operands are taken to be on chip already.
class MatrixUnit : public sc_core::sc_module {
 public:
  MatrixUnit(const sc_core::sc_module_name& name, const std::string& chip,
             const Overrides& overrides = {});
  ~MatrixUnit() override;

  /// Queues `lhs` (m x k) times `rhs` (k x n), both row by row. Products finish in order.
  MatmulJob submit(std::int64_t m, std::int64_t n, std::int64_t k, std::vector<float> lhs,
                   std::vector<float> rhs);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace tpusim
