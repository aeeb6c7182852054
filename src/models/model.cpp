#include "models/model.h"

#include <utility>

#include "base/error.h"
#include "models/families.h"
#include "models/family.h"
#include "models/rotary.h"

namespace weir {
namespace {

class Decoder final : public Model {
 public:
  Decoder(const Checkpoint& checkpoint, Backend& backend, const ModelOptions& options) : backend_(backend) {
    const auto& family = static_cast<const Family&>(family_of(families(), checkpoint));
    if (family.bind == nullptr)
      throw LoadError("{}: it is a model for embeddings or ranks, and generates no text", checkpoint.source());
    Binder binder(checkpoint, backend, options, checkpoint.tensor("token_embd.weight").rows);
    const int context = binder.settings().integer("context_length", {1, kLongestContext});
    embedding_ = binder.table("token_embd.weight", binder.width());
    stack_ = family.bind(binder, state_);
    if (!stack_.last_mixer) final_norm_ = binder.norm("output_norm.weight");
    const char* const output = binder.has("output.weight") ? "output.weight" : "token_embd.weight";
    output_ = binder.matrix(output, binder.vocabulary(), binder.width());

    facts_ = binder.finish();
    facts_.width = binder.width();
    facts_.sampling = stack_.sampling;
    facts_.trained_context = RopeScaling::read(binder.settings()).context(context);
    if (options.draft_head != nullptr) bind_head(binder, options);
    state_.split_at(options.placement.first_layers);
  }

  const ModelFacts& facts() const override { return facts_; }
  const StateSpec& state_spec() const override { return state_; }
  const DraftHead* draft_head() const override { return head_.get(); }

  Tensor forward(const Batch& batch) const override {
    Pass pass(backend_, state_, batch, *embedding_, stack_.embedding_scale);
    stack_.layers->run(pass);
    const Tensor hidden = stack_.last_mixer ? pass.x : backend_.norm(pass.x, final_norm_);
    return head_ ? head_->follow(batch, hidden) : hidden;
  }

  Tensor logits(const Tensor& hidden) const override {
    Tensor logits = backend_.multiply(stack_.last_mixer ? stack_.last_mixer(backend_, hidden) : hidden, *output_);
    if (stack_.logit_cap > 0) backend_.soft_cap(logits, stack_.logit_cap);
    return logits;
  }

 private:
  void bind_head(const Binder& model, ModelOptions options) {
    const Checkpoint& head = *std::exchange(options.draft_head, nullptr);
    if (head.architecture() != stack_.head_architecture || stack_.bind_head == nullptr) {
      throw LoadError("{}: a {} draft head does not fit a {} model", head.source(), head.architecture(),
                      model.architecture());
    }
    const auto is_converted = [](const auto& tensor) { return is_quantised(tensor.second.type); };
    if (std::any_of(head.tensors.begin(), head.tensors.end(), is_converted)) options.weights.reset();
    const Settings& settings = model.settings();
    const int layers = settings.integer("block_count") - settings.count("nextn_predict_layers", kMostLayers);
    // Its own layers count from 0, but it goes where the output does.
    for (int* count : {&options.placement.host_layers, &options.placement.host_expert_layers})
      if (*count <= kOutputLayer) *count = 0;
    std::ranges::fill(options.placement.first_layers, 0);
    Binder binder(head, backend_, options, facts_.vocabulary);
    state_.begin_head();
    head_ = stack_.bind_head(binder,
                             {backend_, state_, *embedding_, stack_.embedding_scale, *output_, layers, stack_.streams});

    const ModelFacts own = binder.finish();
    facts_.head_bytes = own.weight_bytes;
    for (MatrixFacts matrix : own.matrices) {
      matrix.layer = kOutputLayer;
      matrix.is_head = true;
      facts_.matrices.push_back(matrix);
    }
    facts_.multiply_adds_per_prompt_token += own.multiply_adds_per_prompt_token;
    facts_.widest_row_bytes = std::max(facts_.widest_row_bytes, own.widest_row_bytes);
  }

  Backend& backend_;
  StateSpec state_;
  Stack stack_;
  std::unique_ptr<Table> embedding_;
  Norm final_norm_;
  std::unique_ptr<Matrix> output_;
  std::unique_ptr<DraftHead> head_;  // may be null
  ModelFacts facts_;
};

}  // namespace

std::unique_ptr<Model> load_model(const Checkpoint& checkpoint, Backend& backend, const ModelOptions& options) {
  return std::make_unique<Decoder>(checkpoint, backend, options);
}

}  // namespace weir
