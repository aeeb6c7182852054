// Takes a few tokens through a model on a GPU, by every pipeline that its steps can use. All must give the bits of a
// plain run, whose kernels the self-test has compared with the CPU's. That also compiles them before the first request.
#pragma once

#include "compute/vulkan/vulkan_backend.h"
#include "models/model.h"

namespace weir {

class ModelRehearsal {
 public:
  // `chunk` is the most rows of a step. Makes the plain run.
  ModelRehearsal(GpuBackend& backend, const Model& model, int chunk);

  // Throws an Error that names the first route that differs.
  void check_routes();
  // Whether streaming the CPU's matrices changes no bit. It leaves streaming off.
  bool streams_exactly();

 private:
  struct Route {
    int step_rows;
    int wanted;  // rows of each step
    Rehearsal pipelines;
  };

  // The last token's logits, and then its row. The logits alone would hide small differences, since the output's
  // product rounds its input to 8 bits.
  std::vector<float> run(const Route& route);
  bool agrees(const Route& route);
  std::vector<int> row_factors() const;

  GpuBackend& backend_;
  const Model& model_;
  int chunk_;
  std::vector<float> expected_;
};

}  // namespace weir
