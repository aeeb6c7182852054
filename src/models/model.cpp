#include "models/model.h"

#include "base/error.h"
#include "models/family.h"

namespace weir {
namespace {

using BindFamily = Family (*)(Binder&, StateSpec&);

BindFamily family_of(const Checkpoint& checkpoint) {
  const std::string architecture = checkpoint.architecture();
  if (architecture == "gemma4") return bind_gemma4;
  if (architecture == "qwen35" || architecture == "qwen35moe") return bind_qwen35;
  if (architecture == "llama") return bind_llama;
  throw LoadError("{}: architecture {} is not supported; weir runs gemma4, qwen35, qwen35moe and llama",
                  checkpoint.source(), architecture);
}

class Decoder final : public Model {
 public:
  Decoder(Backend& backend, Binder& binder, BindFamily bind_family) : backend_(backend) {
    const int context = binder.settings().integer("context_length", {1, kLongestContext});
    embedding_ = binder.table("token_embd.weight", binder.width());
    family_ = bind_family(binder, state_);
    final_norm_ = binder.norm("output_norm.weight");
    const char* const output = binder.has("output.weight") ? "output.weight" : "token_embd.weight";
    output_ = binder.matrix(output, binder.vocabulary(), binder.width());

    facts_ = binder.finish();
    facts_.family = family_.name;
    facts_.sampling = family_.sampling;
    facts_.trained_context = context;
  }

  const ModelFacts& facts() const override { return facts_; }
  const StateSpec& state_spec() const override { return state_; }

  Tensor forward(const Batch& batch) const override {
    Pass pass(backend_, state_, batch, *embedding_, family_.embedding_scale);
    family_.layers->run(pass);
    return backend_.norm(pass.x, final_norm_);
  }

  Tensor logits(const Tensor& hidden) const override {
    Tensor logits = backend_.multiply(hidden, *output_);
    if (family_.logit_cap > 0) backend_.soft_cap(logits, family_.logit_cap);
    return logits;
  }

 private:
  Backend& backend_;
  StateSpec state_;
  Family family_;
  std::unique_ptr<Table> embedding_;
  Norm final_norm_;
  std::unique_ptr<Matrix> output_;
  ModelFacts facts_;
};

}  // namespace

std::unique_ptr<Model> load_model(const Checkpoint& checkpoint, Backend& backend, const ModelOptions& options) {
  const BindFamily bind_family = family_of(checkpoint);
  Binder binder(checkpoint, backend, options);
  return std::make_unique<Decoder>(backend, binder, bind_family);
}

}  // namespace weir
