#include <gmock/gmock.h>

#include "sim/graph/builder.h"

namespace tpusim {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

/// x is 0, y = exp(x) is 1, and z = x + y is 2.
Graph diamond() {
  GraphBuilder builder;
  const TensorId x = builder.input("x", {4, 8});
  builder.elementwise("z", Opcode::Add, {x, builder.elementwise("y", Opcode::Exp, {x})});
  return builder.finish();
}

TEST(Users, NameEachTensorsProducerAndReaders) {
  const Users users(diamond());
  const auto readers = [&](TensorId id) {
    return std::vector(users.of(id).begin(), users.of(id).end());
  };
  EXPECT_THAT(readers(0), ElementsAre(0, 1));
  EXPECT_THAT(readers(2), IsEmpty());
  EXPECT_EQ(users.producer(0), std::nullopt);
  EXPECT_EQ(users.producer(2), 1);
}

TEST(Sizes, NarrowElementsArePackedAndRoundedUpToBytes) {
  EXPECT_EQ(packed_bytes(4, 7), Bytes(4));
  EXPECT_EQ(elements_in(Bytes(4), 4), 8);
  EXPECT_EQ(bytes_of(DataType::Float32, (int64_t{1} << 60) + 1), Bytes((int64_t{1} << 62) + 4));
}

TEST(Verifier, NamesTheOperatorAndWhatIsWrongWithIt) {
  const auto expect_fault = [](void (*damage)(Graph&), const char* message) {
    Graph graph = diamond();
    verify(graph);
    damage(graph);
    EXPECT_THAT([&] { verify(graph); }, ThrowsMessage<std::logic_error>(HasSubstr(message)));
  };
  expect_fault([](Graph& g) { std::swap(g.operators[0], g.operators[1]); }, "'z': it reads 'y'");
  expect_fault([](Graph& g) { g.operators[1].results = {1}; }, "writes 'y' again");
  expect_fault([](Graph& g) { g.operators[0].attributes = GatherAttrs{}; }, "another kind");
  expect_fault([](Graph& g) { g.tensor(2).shape = {4, 4}; }, "gives 4x8");
  expect_fault(
      [](Graph& g) {
        g.tensor(2).replaces = 0;
        g.tensor(2).type = DataType::Int8;
      },
      "does not fit");
}

}  // namespace
}  // namespace tpusim
