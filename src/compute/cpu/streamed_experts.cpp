#include "compute/cpu/streamed_experts.h"

#include "compute/cpu/panel_matrix.h"

namespace weir::cpu {
namespace {

using Stacks = std::vector<std::shared_ptr<StreamedStack>>;

std::vector<PanelMatrix*> streamed_matrices(const FeedForward& weights) {
  std::vector<PanelMatrix*> matrices;
  for (Matrix* matrix : {weights.gate.get(), weights.up.get(), weights.down.get()})
    if (auto* panels = static_cast<PanelMatrix*>(matrix); panels->streamed()) matrices.push_back(panels);
  return matrices;
}

// Returns whether there were any.
bool append_absent(const Stacks& stacks, int expert, std::vector<StoredExpert>& wanted) {
  const size_t before = wanted.size();
  for (const auto& stack : stacks)
    if (stack->residency.slot_of(expert) == Residency::kNone) wanted.push_back({stack, expert});
  return wanted.size() > before;
}

// A step that chose most experts here will do so in the next layer too.
void append_foreseen(const Stacks& stacks, std::span<const int> rows, std::vector<StoredExpert>& wanted) {
  if (2 * std::count(rows.begin(), rows.end(), 0) > std::ssize(rows)) return;
  Stacks following;
  for (auto stack = stacks.back()->next.lock(); stack && following.size() < stacks.size(); stack = stack->next.lock())
    if (stack->source.matrices.size() == rows.size()) following.push_back(stack);
  for (int expert = 0; expert < std::ssize(rows); ++expert) append_absent(following, expert, wanted);
}

}  // namespace

bool is_streamed(const FeedForward& weights) { return !streamed_matrices(weights).empty(); }

void stream_experts(Workspace& workspace, ExpertReader& reader, const FeedForward& weights, std::span<const int> rows,
                    const std::function<void(std::span<const int> experts)>& multiply) {
  const std::vector<PanelMatrix*> matrices = streamed_matrices(weights);
  Stacks stacks;
  for (PanelMatrix* matrix : matrices) stacks.emplace_back(matrix->streamed())->residency.count(rows);

  std::vector<int> present;
  std::vector<int> absent;
  std::vector<StoredExpert> wanted;
  for (int expert = 0; expert < std::ssize(rows); ++expert)
    if (rows[expert] > 0) (append_absent(stacks, expert, wanted) ? absent : present).push_back(expert);
  const auto end_of_own = std::ssize(wanted);
  append_foreseen(stacks, rows, wanted);
  reader.want(wanted);
  multiply(present);

  // Waves are short, so that the last one leaves little to compute after the last read.
  const size_t wave_size = std::clamp<size_t>(absent.size() / 4, 1, 8);
  ptrdiff_t next = 0;
  for (size_t first = 0; first < absent.size(); first += wave_size) {
    const std::span wave = std::span(absent).subspan(first, std::min(wave_size, absent.size() - first));
    for (PanelMatrix* matrix : matrices) matrix->forget_supplied();
    for (; next < end_of_own && wanted[next].expert <= wave.back(); ++next) {
      const auto index = std::find(stacks.begin(), stacks.end(), wanted[next].stack) - stacks.begin();
      matrices[index]->supply(workspace, wanted[next].expert, reader.wait(wanted[next]));
    }
    multiply(wave);
    reader.want(std::span(wanted).subspan(next));
  }
}

}  // namespace weir::cpu
