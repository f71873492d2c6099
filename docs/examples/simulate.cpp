// What does HBM bandwidth do for ResNet-50?
#include <tpusim/tpusim.h>

#include <iostream>

int main() {
  try {
    for (const std::string bandwidth : {"225GB/s", "450GB/s", "900GB/s"}) {
      const tpusim::Report report =
          tpusim::run("resnet50", "tpu-v3", {"hbm.bandwidth=" + bandwidth}, {{"batch", "8"}});
      std::cout << bandwidth << ": " << report.integer("total.cycles") << " cycles, "
                << report.number("total.mxu_utilization") << " of the MXUs' peak\n";
    }
  } catch (const tpusim::Error& error) {
    std::cerr << error.what() << "\n";
    return 2;
  }
}
