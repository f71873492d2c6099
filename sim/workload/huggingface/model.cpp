#include "sim/workload/huggingface/model.h"

#include <algorithm>

#include <set>
#include <utility>
#include "models/base/integer.h"
#include "sim/support/error.h"

namespace tpusim::huggingface {
namespace {

constexpr int64_t kEncoderSeq = 128;
constexpr int64_t kDecoderSeq = 1024;

void check_options(const TransformerModel& model, const WorkloadOptions& options) {
  if (model.patches) {
    check_shape_options(options, "a vision model", {"--image-size"});
  } else if (model.is_bidirectional) {
    check_shape_options(options, "a model with bidirectional attention", {"--seq"});
  } else if (model.attention.causal) {
    check_shape_options(options, "a decoder", {"--seq", "--phase"});
  } else {
    check_shape_options(options, "an encoder", {"--seq"});
  }
}

class ModelWriter {
 public:
  ModelWriter(const TransformerModel& model, const WorkloadOptions& options)
      : model_(model),
        options_(options),
        batch_(options.batch.value_or(1)),
        seq_(options.seq.value_or(
            std::min(model.positions, model.attention.causal ? kDecoderSeq : kEncoderSeq))),
        source_tokens_(model.encoder_layers > 0 ? options.prompt.value_or(seq_) : 0),
        own_tokens_(source_tokens_ > 0 && options.prompt ? seq_ - source_tokens_ + 1 : seq_),
        cache_(options.phase == DecoderPhase::Decode ? own_tokens_ : 0),
        new_tokens_(cache_ > 0 ? 1 : own_tokens_),
        builder_(model.name, batch_) {}

  Graph write() {
    for (const std::string& warning : model_.warnings) {
      builder_.warn(warning);
    }
    TensorId x = model_.patches ? embed_patches(*model_.patches) : embed_tokens();
    const bool norm_is_first = model_.placement == NormPlacement::AfterSum;
    x = norm_is_first ? norm("norm", x) : x;
    if (model_.encoder_layers > 0 && cache_ == 0) {
      source_ = encode();
    }
    x = stack("", x, model_.layers, model_.attention);
    head(norm_is_first ? x : norm("norm", x));
    Graph graph = builder_.finish();
    graph.tokens = checked_mul(batch_, cache_ > 0 ? 1 : seq_);
    return graph;
  }

 private:
  TensorId norm(const std::string& name, TensorId x) {
    return add_learned_norm(builder_, name, model_.norm, x);
  }

  TensorId table(const std::string& layer, int64_t rows) {
    return builder_.parameter(layer + "/weights", {rows, model_.width}, model_.type);
  }

  TensorId look_up(const std::string& layer, TensorId rows, int64_t tokens = 0) {
    return builder_.gather(
        layer, rows,
        builder_.input(layer + "/ids", {batch_, tokens > 0 ? tokens : new_tokens_},
                       DataType::Int32));
  }

  TensorId encode() {
    Attention attention = model_.attention;
    attention.causal = false;
    const TensorId x = look_up("encoder/words", words_, source_tokens_);
    return norm("encoder/norm",
                stack("encoder/", x, std::vector<ModelLayer>(model_.encoder_layers), attention));
  }

  TensorId stack(const std::string& prefix, TensorId x, const std::vector<ModelLayer>& layers,
                 Attention attention) {
    attention.cache = cache_;
    if (model_.position_buckets > 0) {
      const int64_t tokens = builder_.shape(x)[1];
      const std::string name = prefix + "positions";
      const TensorId terms = builder_.parameter(
          name + "/weights", {attention.heads, model_.position_buckets}, model_.type);
      attention.position_bias = builder_.gather(
          name, terms,
          builder_.constant(name + "/buckets", {tokens, std::max(tokens, cache_)}, DataType::Int32),
          1);
    }
    for (size_t index = 0; index < layers.size(); ++index) {
      x = builder_.repeat([&] {
        return layer(fmt::format("{}layer.{}", prefix, index), x, layers[index], attention);
      });
    }
    return x;
  }

  TensorId embed_tokens() {
    words_ = table("words", model_.vocabulary);
    TensorId x = look_up("words", words_);
    if (model_.scales_embeddings) {
      x = add_scaling(builder_, "words/scale", x, shared_);
    }
    if (model_.segments > 0) {
      x = builder_.elementwise("segments/add", Opcode::Add,
                               {look_up("segments", table("segments", model_.segments)), x});
    }
    if (model_.position_buckets > 0) {
      return x;
    }
    if (seq_ > model_.positions) {
      const std::string problem =
          fmt::format("--seq is {}, but the model has {} positions", seq_, model_.positions);
      require(model_.attention.rotary, "{}; lower it", problem);
      builder_.warn(problem + "; it is timed all the same");
    }
    return model_.attention.rotary ? x
                                   : add_positions(builder_, "positions", x,
                                                   model_.positions + model_.reserved_positions);
  }

  TensorId embed_patches(const ImagePatches& patches) {
    const TensorId image =
        builder_.input("image",
                       {batch_, patches.channels, options_.image_size.value_or(patches.image[0]),
                        options_.image_size.value_or(patches.image[1])},
                       model_.type);
    const Shape& patch = patches.patch;
    const TensorId filter = builder_.parameter(
        "patches/weights", {model_.width, patches.channels, patch[0], patch[1]}, model_.type);
    TensorId x = builder_.convolution(
        "patches", image, filter,
        {{.size = patch[0], .stride = patch[0]}, {.size = patch[1], .stride = patch[1]}});
    x = builder_.reshape("patches/flatten", builder_.bias("patches", x, 1),
                         {batch_, model_.width, -1});
    x = add_class_token(builder_, "class_token",
                        builder_.transpose("patches/transpose", x, {0, 2, 1}));
    return add_positions(builder_, "positions", x, builder_.shape(x)[1]);
  }

  /// A residual connection: returns `x + body(in)`, with norms where the model places them.
  template <typename Body>
  TensorId residual(const std::string& name, TensorId in, TensorId x, const Body& body) {
    using enum NormPlacement;
    const NormPlacement placement = model_.placement;
    TensorId y = body(
        name, placement == AfterSum || placement == AfterBranch ? in : norm(name + "/norm", in));
    if (placement == Around || placement == AfterBranch) {
      y = norm(name + "/post_norm", y);
    }
    y = builder_.elementwise(name + "/add", Opcode::Add, {y, x});
    return placement == AfterSum ? norm(name + "/norm", y) : y;
  }

  TensorId layer(const std::string& prefix, TensorId input, const ModelLayer& own,
                 Attention attention) {
    const auto attend = [&](const std::string& name, TensorId in) {
      return add_attention(builder_, name, in, attention, shared_);
    };
    attention.window = own.window;
    if (model_.is_bidirectional) {
      attention.causal = false;
      attention.band = std::exchange(attention.window, 0);
    }
    if (own.has_no_positions) {
      attention.rotary = false;
      attention.qk_norm = QkNorm::None;
    }
    TensorId x = residual(prefix + "/attention", input, input, attend);
    if (model_.encoder_layers > 0 && attention.causal) {
      attention = {.heads = attention.heads,
                   .kv_heads = attention.kv_heads,
                   .head_dim = attention.head_dim,
                   .cache = cache_ > 0 ? source_tokens_ : 0,
                   .is_cross = true,
                   .source = source_};
      x = residual(prefix + "/cross_attention", x, x, attend);
    }
    return residual(prefix + "/mlp", model_.placement == NormPlacement::Parallel ? input : x, x,
                    [&](const std::string& name, TensorId in) {
                      return own.has_experts
                                 ? add_experts(builder_, name, in, model_.experts)
                                 : add_feed_forward(builder_, name, in, model_.feed_forward);
                    });
  }

  TensorId dense(const std::string& name, TensorId x, Opcode activation, int64_t width = 0) {
    return builder_.elementwise(
        fmt::format("{}/{}", name, info(activation).name), activation,
        {add_projection(builder_, name, x, width > 0 ? width : model_.width, true)});
  }

  TensorId pooled(TensorId x) {
    return dense("pooler", add_first_token(builder_, "first_token", x), Opcode::Tanh,
                 model_.pooler_width);
  }

  TensorId logits(TensorId x) {
    x = model_.ties_head ? builder_.einsum("head", x, words_, {"bsd", "vd", "bsv"})
                         : add_projection(builder_, "head", x, model_.vocabulary, false);
    if (!model_.caps_logits) {
      return x;
    }
    x = builder_.elementwise("head/cap", Opcode::Tanh,
                             {add_scaling(builder_, "head/scale", x, shared_)});
    return add_scaling(builder_, "head/cap/scale", x, shared_);
  }

  void predict_masked(TensorId x) {
    x = norm("transform/norm", dense("transform", x, model_.feed_forward.activation));
    builder_.bias("head", logits(x), -1);
  }

  void classify(TensorId x, int64_t classes, bool bias = true) {
    add_projection(builder_, "classifier", x, classes, bias);
  }

  void head(TensorId x) {
    const bool is_decoder = model_.attention.causal;
    switch (model_.head) {
      case ModelHead::None:
        break;
      case ModelHead::Pooler:
        builder_.tensor(x).is_output = true;
        pooled(x);
        break;
      case ModelHead::NextToken:
        logits(x);
        break;
      case ModelHead::MaskedToken:
        predict_masked(x);
        break;
      case ModelHead::Pretraining:
        predict_masked(x);
        classify(pooled(x), 2);
        break;
      case ModelHead::SequenceClass:
        classify(is_decoder ? x : pooled(x), model_.labels, !is_decoder);
        break;
      case ModelHead::TokenClass:
        classify(x, model_.labels);
        break;
      case ModelHead::AnswerSpan:
        classify(x, is_decoder ? 2 : model_.labels);
        break;
      case ModelHead::ImageClass:
        classify(add_first_token(builder_, "first_token", x), model_.labels);
        break;
    }
  }

  const TransformerModel& model_;
  const WorkloadOptions& options_;
  int64_t batch_;
  int64_t seq_;
  /// `source_tokens_` is the number of tokens that the encoder of an encoder-decoder model reads,
  /// or 0. `own_tokens_` is the sequence length of the model's main layers.
  int64_t source_tokens_;
  int64_t own_tokens_;
  int64_t cache_;
  int64_t new_tokens_;
  GraphBuilder builder_;
  SharedTensors shared_;
  TensorId words_ = -1;
  std::optional<TensorId> source_;
};

}  // namespace

Graph build_transformer(const TransformerModel& model, const WorkloadOptions& options) {
  check_options(model, options);
  Graph graph = ModelWriter(model, options).write();
  if (model.encoder_layers > 0 && options.phase == DecoderPhase::Decode) {
    // Decoding does not run the encoder, but its weights stay in memory.
    std::set<std::string> names;
    std::ranges::transform(graph.tensors, std::inserter(names, names.end()), &Tensor::name);
    const WorkloadOptions prefill{.seq = 1};
    std::ranges::copy_if(ModelWriter(model, prefill).write().tensors,
                         std::back_inserter(graph.tensors), [&](const Tensor& tensor) {
                           return tensor.kind == TensorKind::Parameter &&
                                  !names.contains(tensor.name);
                         });
  }
  return graph;
}

}  // namespace tpusim::huggingface
