// A controller of one's own reads operands from tpusim's HBM, and multiplies them on its MXU.
#include <tlm_utils/simple_initiator_socket.h>
#include <tpusim/systemc.h>

#include <iostream>

struct Controller : sc_core::sc_module {
  tlm_utils::simple_initiator_socket<Controller> socket{"socket"};
  tpusim::HbmTarget hbm{"hbm", "tpu-v3", {"hbm.model=command"}};
  tpusim::MatrixUnit mxu{"mxu", "textbook", {"mxu.rows=2", "mxu.cols=2"}};

  SC_CTOR(Controller) {
    socket.bind(hbm.socket());
    SC_THREAD(work);
  }

  void read(uint64_t address, unsigned bytes) {
    tlm::tlm_generic_payload transaction;
    transaction.set_read();
    transaction.set_address(address);
    transaction.set_data_length(bytes);
    sc_core::sc_time delay;
    socket->b_transport(transaction, delay);
    wait(delay);
  }

  void work() {
    read(0x1000, 8 * sizeof(float));
    std::cout << "operands arrived at " << sc_core::sc_time_stamp() << "\n";

    const tpusim::MatmulJob job = mxu.submit(2, 2, 2, {1, 2, 3, 4}, {5, 6, 7, 8});
    wait(job.done());
    for (const float sum : job.sums()) {
      std::cout << sum << " ";
    }
    std::cout << "in " << job.cycles() << " cycles\n";
  }
};

int sc_main(int /*argc*/, char** /*argv*/) {
  Controller controller("controller");
  sc_core::sc_start();
  return 0;
}
