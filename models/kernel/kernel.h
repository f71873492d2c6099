#pragma once

#include <memory>

namespace sc_core {
class sc_simcontext;
}

namespace tpusim {

/// A fresh SystemC kernel for as long as this object lives. The kernel is global to the process:
/// use one at a time, on one thread, and destroy every module before it.
class Kernel {
 public:
  Kernel();
  ~Kernel();
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;

  /// Runs until no event is left. An exception thrown inside guarded() comes out here unchanged.
  void run();

  /// Runs the body of a SystemC process, and keeps any exception for run() to rethrow. SystemC
  /// would otherwise turn the exception into a report of its own, which loses its type.
  template <typename Body>
  static void guarded(Body&& body) {
    try {
      body();
    } catch (...) {
      fail();
    }
  }

 private:
  static void fail();

  std::unique_ptr<sc_core::sc_simcontext> context_;
  sc_core::sc_simcontext* outer_;
};

}  // namespace tpusim
