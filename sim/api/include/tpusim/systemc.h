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
  /// The part of cycles() in which the arrays waited for this product's operands.
  [[nodiscard]] std::int64_t stall_cycles() const;
  /// The m x n result, row by row, of a product of floats or of integers. Each throws Error for the
  /// other kind, and until the product has finished.
  [[nodiscard]] const std::vector<float>& sums() const;
  [[nodiscard]] const std::vector<std::int32_t>& integer_sums() const;

 private:
  struct State;
  explicit MatmulJob(std::shared_ptr<const State> state);
  friend class MatrixUnit;

  std::shared_ptr<const State> state_;
};

/// A product whose operands lie in a memory, row by row and in the host's byte order.
struct StoredMatmul {
  enum class Type : std::uint8_t { Float32, BFloat16, Float16, Int8 };

  std::int64_t m = 1;
  std::int64_t n = 1;
  std::int64_t k = 1;
  /// The addresses of the m x k matrix and of the k x n matrix.
  std::uint64_t lhs = 0;
  std::uint64_t rhs = 0;
  Type type = Type::Float32;
};

/// The MXUs of one core, clocked register by register. Products finish in the order of submission.
class MatrixUnit : public sc_core::sc_module {
 public:
  using Socket = tlm::tlm_initiator_socket<32, tlm::tlm_base_protocol_types, 1,
                                           sc_core::SC_ZERO_OR_MORE_BOUND>;

  MatrixUnit(const sc_core::sc_module_name& name, const std::string& chip,
             const Overrides& overrides = {});
  ~MatrixUnit() override;

  /// Queues `lhs` (m x k) times `rhs` (k x n), both row by row. These operands are on chip already.
  MatmulJob submit(std::int64_t m, std::int64_t n, std::int64_t k, std::vector<float> lhs,
                   std::vector<float> rhs);
  MatmulJob submit_integers(std::int64_t m, std::int64_t n, std::int64_t k,
                            const std::vector<std::int8_t>& lhs,
                            const std::vector<std::int8_t>& rhs);

  /// Queues a product whose operands are read through socket() as the arrays need them. The arrays
  /// stall whenever a read is late.
  MatmulJob submit(const StoredMatmul& matmul);

  /// The initiator socket, which makes blocking reads. It need not be bound.
  Socket& socket();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace tpusim
