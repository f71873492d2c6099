#include "models/kernel/kernel.h"

#include <sysc/kernel/sc_simcontext.h>

#include <exception>
#include <utility>

// libsystemc has a main() that calls sc_main, so the linker wants one even where it never runs.
extern "C" __attribute__((weak)) int sc_main(int /*argc*/, char** /*argv*/) { return 1; }

namespace tpusim {
namespace {

int running_kernels = 0;
std::exception_ptr failure;

}  // namespace

Kernel::Kernel()
    : context_(std::make_unique<sc_core::sc_simcontext>()),
      outer_(std::exchange(sc_core::sc_curr_simcontext, context_.get())) {}

Kernel::~Kernel() {
  context_.reset();
  sc_core::sc_curr_simcontext = outer_;
}

void Kernel::run() {
  sc_core::sc_curr_simcontext = context_.get();
  ++running_kernels;
  sc_core::sc_start();
  --running_kernels;
  if (failure) {
    std::rethrow_exception(std::exchange(failure, nullptr));
  }
}

void Kernel::fail() {
  if (running_kernels == 0) {
    throw;  // The models are part of someone else's test bench.
  }
  if (!failure) {
    failure = std::current_exception();
  }
  sc_core::sc_pause();
}

}  // namespace tpusim
