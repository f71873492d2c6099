// The transfers run beside the layers. With one saved tensor in each of four blocks:
//
//   host's link           | out 1 | out 2 | out 3 |  in 3  |  in 2  |  in 1  |
//   arrays        | fwd 1 | fwd 2 | fwd 3 | fwd 4 | back 4 | back 3 | back 2 | back 1 |
#include "sim/compiler/training/offload.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace tpusim {
namespace {

/// A tensor below this size frees too little to be worth two transfers.
constexpr Bytes kSmallestOffloaded{64 << 10};
/// How many tensors are fetched ahead of their use, where the model has no blocks to go by.
constexpr size_t kUsualLookahead = 4;

/// A tensor that waits on the host, and the operator that needs it back.
struct Need {
  TensorId tensor;
  size_t reader;
};

class Offloader {
 public:
  explicit Offloader(Graph& graph) : graph_(graph), users_(graph), all_(graph.operators) {}

  /// The tensors that the backward pass needs first stay in HBM, since they would have to return at
  /// once.
  bool move_activations() {
    const std::vector<Need> needs = find_saved();
    std::map<int, size_t> in_block;
    size_t lookahead = 0;
    for (const Need& need : needs) {
      const int block = producer(need.tensor).block;
      lookahead = std::max(lookahead, block >= 0 ? ++in_block[block] : 0);
    }
    lookahead = lookahead > 0 ? lookahead : kUsualLookahead;
    for (size_t at = lookahead; at < needs.size(); ++at) {
      const TensorId id = needs[at].tensor;
      const TensorId on_host = send(id, users_.producer(id).value_or(0), lookahead);
      fetch(id, on_host, needs[at - lookahead].reader);
    }
    return needs.size() > lookahead;
  }

  bool move_state() {
    std::vector<Need> needs;
    std::vector<TensorId> updated;
    for (const Operator& op : all_) {
      const TensorId state = graph_.tensor(op.result()).replaces;
      if (state >= 0 && graph_.tensor(state).kind == TensorKind::OptimizerState &&
          graph_.tensor(state).bytes() >= kSmallestOffloaded && !users_.of(state).empty()) {
        needs.push_back({state, users_.of(state).front()});
        updated.push_back(op.result());
      }
    }
    for (size_t at = 0; at < needs.size(); ++at) {
      const size_t early = needs[at - std::min(at, kUsualLookahead)].reader;
      fetch(needs[at].tensor, needs[at].tensor, std::min(early, needs[at].reader));
      Tensor& on_host = graph_.tensor(needs[at].tensor);
      on_host.shape.clear();
      on_host.layout.reset();

      Tensor& fresh = graph_.tensor(updated[at]);
      fresh.kind = TensorKind::OptimizerState;
      fresh.replaces = -1;
      fresh.is_output = false;
      const std::span<const size_t> readers = users_.of(updated[at]);
      send(updated[at], readers.empty() ? users_.producer(updated[at]).value_or(0) : readers.back(),
           kUsualLookahead);
    }
    return !needs.empty();
  }

  void write_back() {
    graph_.operators.clear();
    for (size_t index = 0; index < all_.size(); ++index) {
      std::ranges::move(before_[index], std::back_inserter(graph_.operators));
      Operator op = all_[index];
      for (TensorId& id : op.inputs) {
        id = op.phase == Phase::Forward && users_.producer(id) ? id : at_hand(id, op.phase);
      }
      graph_.operators.push_back(std::move(op));
      std::ranges::move(after_[index], std::back_inserter(graph_.operators));
    }
  }

 private:
  [[nodiscard]] const Operator& producer(TensorId id) const {
    return all_[users_.producer(id).value_or(0)];
  }

  [[nodiscard]] bool is_forward_view(TensorId id) const {
    const Operator& op = producer(id);
    return users_.producer(id) && op.phase == Phase::Forward &&
           (op.opcode == Opcode::Reshape || op.opcode == Opcode::Transpose);
  }

  [[nodiscard]] TensorId viewed(TensorId id) const {
    while (is_forward_view(id)) {
      id = producer(id).inputs[0];
    }
    return id;
  }

  /// The forward results that depend on the examples and that the backward pass reads, in the order
  /// in which it needs them. What follows the last repeated block is needed too soon to leave.
  [[nodiscard]] std::vector<Need> find_saved() const {
    const auto backward =
        std::ranges::find_if(all_, [](const Operator& op) { return op.phase != Phase::Forward; });
    const auto last_block = std::find_if(std::reverse_iterator(backward), all_.rend(),
                                         [](const Operator& op) { return op.block >= 0; });
    std::set<TensorId> of_examples;
    std::for_each(all_.begin(), last_block == all_.rend() ? backward : last_block.base(),
                  [&](const Operator& op) {
                    if (std::ranges::any_of(op.inputs, [&](TensorId id) {
                          return of_examples.contains(id) ||
                                 graph_.tensor(id).kind == TensorKind::Input;
                        })) {
                      of_examples.insert(op.results.begin(), op.results.end());
                    }
                  });
    std::vector<Need> needs;
    for (size_t index = 0; index < all_.size(); ++index) {
      for (size_t i = 0; all_[index].phase != Phase::Forward && i < all_[index].inputs.size();
           ++i) {
        const TensorId id = viewed(all_[index].inputs[i]);
        if (of_examples.erase(id) > 0 && graph_.tensor(id).bytes() >= kSmallestOffloaded) {
          needs.push_back({id, index});
        }
      }
    }
    return needs;
  }

  /// Sends a tensor to the host after an operator, and returns the host's copy.
  TensorId send(TensorId id, size_t after, size_t most_in_flight) {
    const std::string name = graph_.tensor(id).name + "/offload";
    const TensorId on_host = graph_.add_tensor({.name = name});
    after_[after].push_back(
        {name,
         Opcode::Offload,
         CollectiveAttrs{.most_in_flight = static_cast<int64_t>(most_in_flight)},
         {id},
         {on_host},
         all_[after].phase});
    return on_host;
  }

  void fetch(TensorId id, TensorId on_host, size_t before) {
    Tensor copy = graph_.tensor(id);
    copy.is_output = false;
    const bool is_state = copy.kind == TensorKind::OptimizerState;
    Operator op{copy.name + "/reload",
                Opcode::Reload,
                CollectiveAttrs{},
                {on_host},
                {},
                is_state ? Phase::Update : Phase::Backward};
    op.results = {copies_[id] = graph_.add_tensor(std::move(copy))};
    before_[before].push_back(std::move(op));
  }

  /// The tensor itself, or else its copy from the host, through the same views.
  TensorId at_hand(TensorId id, Phase phase) {
    if (!copies_.contains(viewed(id))) {
      return id;
    }
    if (!copies_.contains(id)) {
      Operator view = producer(id);
      view.inputs[0] = at_hand(view.inputs[0], phase);
      view.results = {copies_[id] = graph_.add_tensor(graph_.tensor(id))};
      view.phase = phase;
      graph_.operators.push_back(std::move(view));
    }
    return copies_[id];
  }

  Graph& graph_;
  Users users_;
  std::vector<Operator> all_;
  /// The transfers, by the index in `all_` of the operator that they precede or follow.
  std::map<size_t, std::vector<Operator>> before_;
  std::map<size_t, std::vector<Operator>> after_;
  std::map<TensorId, TensorId> copies_;
};

}  // namespace

void offload(Graph& graph, const CompileOptions& options) {
  for (const Offload what : options.offload.value_or(std::set<Offload>())) {
    Offloader offloader(graph);
    if (what == Offload::Activations ? offloader.move_activations() : offloader.move_state()) {
      offloader.write_back();
    } else {
      graph.warnings.push_back(fmt::format(
          "--offload {} has no effect: {}", kOffloadNames[what],
          what == Offload::Activations ? "the step saves few tensors, and soon needs them again"
                                       : "the step updates no large state in place"));
    }
  }
}

}  // namespace tpusim
