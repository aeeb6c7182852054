// Qwen's draft head: one attention block with a cache of its own, between the model's embedding and its output.
//
// The entry at a position follows from that position's token and from the model's hidden row before it. So the head's
// pages depend on no later token, as all pages must, and a sequence keeps its last hidden row for the next step. The
// first position has no row before it, and nothing attends to its entry.
//
// Qwen4's head takes each stream by itself, and hands its streams on unmixed.
#include "models/history.h"
#include "models/qwen/qwen35.h"
#include "models/qwen/residual.h"

namespace weir {
namespace {

class Qwen35Head final : public DraftHead {
 public:
  Qwen35Head(Binder& binder, const DraftTarget& target) : target_(target), streams_(count_streams(binder.settings())) {
    const Settings& settings = binder.settings();
    settings.expect_of_model("embedding_length", target.embedding.columns);
    settings.expect_of_model("target_block_count", target.layers);
    if (streams_ != target.streams) settings.expect_of_model("hyper_connection.count", target.streams);
    if (settings.has("vocab_size")) settings.expect_of_model("vocab_size", target.embedding.rows);
    embedding_norm_ = binder.norm("blk.0.nextn.enorm.weight");
    hidden_norm_ = binder.norm("blk.0.nextn.hnorm.weight", streams_ * binder.width());
    input_ = binder.matrix("blk.0.nextn.eh_proj.weight", binder.width(), 2 * binder.width());
    block_ = bind_qwen35_head_layers(binder, target.state);
    last_ = Residual::last(binder, "blk.0.nextn.shared_head_norm", "blk.0.nextn.hc_head_");
    last_row_ = target.state.add_history(1, streams_ * binder.width());
  }

  Tensor follow(const Batch& batch, const Tensor& hidden) const override {
    Batch unwanted = batch;
    unwanted.wanted.clear();
    run(unwanted, History(target_.backend, batch, last_row_, hidden).before(1), 0);
    return target_.backend.select_rows(hidden, batch.wanted);
  }

  Guess guess(const Batch& rows, int depth, const Tensor& hidden) const override {
    const Tensor streams = run(rows, hidden, depth + 1);
    const Tensor output = last_.read(target_.backend, streams);
    return {output, streams_ == 1 ? output : streams};
  }

  DraftOutput output() const override { return {.matrix = &target_.output, .is_the_models = true}; }

 private:
  // -> the wanted rows
  Tensor run(const Batch& batch, const Tensor& previous, int guessed_slots) const {
    Backend& ops = target_.backend;
    Pass pass(ops, target_.state, batch, target_.embedding, target_.embedding_scale);
    pass.guessed_slots = guessed_slots;
    const int width = pass.x.columns;
    const Tensor embedded = repeat_for_streams(ops, ops.norm(pass.x, embedding_norm_), streams_);
    const Tensor hidden =
        streams_ == 1 ? ops.norm(previous, hidden_norm_) : ops.norm_streams(previous, hidden_norm_, streams_);
    pass.x = ops.multiply(ops.join_columns(embedded.with_columns(width), hidden.with_columns(width)), *input_)
                 .with_columns(streams_ * width);
    block_->run(pass);
    return pass.x;
  }

  DraftTarget target_;
  int streams_;
  HistorySlot last_row_;
  Norm embedding_norm_;
  Norm hidden_norm_;
  std::unique_ptr<Matrix> input_;  // [width, 2 * width]
  std::unique_ptr<Layers> block_;
  Residual last_;
};

}  // namespace

std::unique_ptr<DraftHead> bind_qwen35_head(Binder& binder, const DraftTarget& target) {
  return std::make_unique<Qwen35Head>(binder, target);
}

}  // namespace weir
