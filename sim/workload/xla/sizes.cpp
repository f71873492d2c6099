#include "sim/workload/xla/sizes.h"

#include <utility>

#include "sim/support/error.h"
#include "sim/support/text.h"
#include "sim/workload/common/expression.h"
#include "sim/workload/xla/text/scanner.h"

namespace tpusim::xla {
namespace {

/// An expression for each axis of a parameter, such as "2*b".
using Specification = std::vector<std::string_view>;

/// The text writes every symbol as `?`. jax.export gives their names only in the message of its
/// assertions: "... specifications: args[0].shape = (b, 32),args[1].shape = (2*b,). Obtained ...".
std::vector<Specification> stated_specifications(const Module& module) {
  constexpr std::string_view kStart = ".shape = (";
  const Instruction* assertion = module.find([&](const Instruction& op) {
    return op.word == "shape_assertion" && op.config.find(kStart) != std::string::npos;
  });
  std::vector<Specification> all;
  std::string_view text = assertion == nullptr ? std::string_view() : assertion->config;
  while (text.find(kStart) != std::string_view::npos) {
    text.remove_prefix(text.find(kStart) + kStart.size());
    Specification& sizes = all.emplace_back();
    Scanner in(text);
    do {
      sizes.push_back(in.item());
    } while (in.accept(",") && in.peek() != ')');
  }
  return all;
}

/// Gives the symbols their values. The batch is the first symbol that leads a shape, or else the
/// first of all. Any other takes --dim, or --seq.
class Symbols {
 public:
  Symbols(WorkloadOptions& options, const std::vector<Specification>& all) : options_(options) {
    const auto find_batch = [&](std::string_view size) {
      evaluate(size, {[&](std::string_view name) {
                        batch_ = batch_.empty() ? name : batch_;
                        return 1;
                      },
                      no_axes});
    };
    for (const Specification& sizes : all) {
      find_batch(sizes[0]);
    }
    if (!all.empty() && (options.batch || (!options.seq && options.dims.empty()))) {
      std::ranges::for_each(all[0], find_batch);
    }
  }

  int64_t size_of(std::string_view expression) {
    return evaluate(expression,
                    {[&](std::string_view name) { return value(std::string(name)); }, no_axes});
  }
  std::optional<int64_t> batch() {
    return batch_.empty() ? std::nullopt : std::optional(value(batch_));
  }

 private:
  static int64_t no_axes(int64_t /*axis*/) { refuse("a symbolic size cannot use dim()"); }

  int64_t value(const std::string& name) {
    if (const auto known = values_.find(name); known != values_.end()) {
      return known->second;
    }
    std::optional<int64_t> given;
    if (const auto named = options_.dims.extract(name)) {
      given = named.mapped();
    } else {
      given = name == batch_ ? options_.batch.value_or(1) : std::exchange(options_.seq, {});
    }
    require(given.has_value(), "the size {} is symbolic; give it with --dim {}=N", quote(name),
            name);
    return values_[name] = given.value_or(1);
  }

  WorkloadOptions& options_;
  std::string batch_;
  std::map<std::string, int64_t> values_;
};

std::optional<int64_t> bind_symbols(Module& module, WorkloadOptions& options) {
  std::vector<Shape*> shapes;
  for (const Parameter& parameter : module.computations[module.entry.value_or(0)].parameters) {
    if (is_symbolic(module.types[parameter.array].shape)) {
      shapes.push_back(&module.types[parameter.array].shape);
    }
  }
  std::vector<Specification> all = stated_specifications(module);
  if (!std::ranges::equal(all, shapes, {}, &Specification::size, &Shape::size)) {
    all.clear();
    for (const Shape* shape : shapes) {
      // Without names, a parameter's first `?` is the batch, and any other is the sequence.
      Specification& sizes = all.emplace_back(shape->size(), "seq");
      sizes[std::ranges::find(*shape, kSymbolicSize) - shape->begin()] = "batch";
      for (size_t axis = 0; axis < sizes.size(); ++axis) {
        sizes[axis] = (*shape)[axis] == kSymbolicSize ? sizes[axis] : "1";
      }
    }
  }
  Symbols symbols(options, all);
  for (size_t i = 0; i < shapes.size(); ++i) {
    for (size_t axis = 0; axis < all[i].size(); ++axis) {
      if (int64_t& size = (*shapes[i])[axis]; size == kSymbolicSize) {
        size = symbols.size_of(all[i][axis]);
        require(size > 0, "the size {} is {}; it must be at least 1", quote(all[i][axis]), size);
      }
    }
  }
  return symbols.batch();
}

}  // namespace

std::optional<int64_t> fix_sizes(Module& module, WorkloadOptions& options) {
  const std::optional<int64_t> batch = bind_symbols(module, options);
  infer_shapes(module);
  return batch;
}

}  // namespace tpusim::xla
