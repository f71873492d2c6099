#include <gmock/gmock.h>

#include <cstdlib>

int main(int argc, char** argv) {
  // The programs that tests start inherit it.
  setenv("TPUSIM_VERIFY", "1", 1);
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
