// One dispatch of a product shader.
#pragma once

#include <map>

#include "compute/backend.h"
#include "compute/vulkan/product_shapes.h"
#include "compute/vulkan/workspace.h"

namespace weir::vulkan {

// As product.glsl numbers them.
enum class Routing { none, single_choices, groups };

// Which matrix each token meets.
struct TokenPlan {
  int tokens = 0;  // with groups, the most that an expert's list holds
  int group_tokens = 1;
  int groups = 0;  // at most
  Routing routing = Routing::none;
  Address table = 0;  // as route.comp writes it
  Tensor table_owner = {};
  int choices = tokens;  // the rows of the output that it computes
};

// All meet the first matrix.
TokenPlan plan_tokens(const Workspace& workspace, int tokens, int most_group_tokens = 1 << 20);

// Rows to multiply, and their forms in 8 bits, each made once.
class ProductInputs {
 public:
  ProductInputs(Workspace& workspace, Tensor x) : workspace_(workspace), x_(std::move(x)) {}

  const Tensor& floats() const { return x_; }
  bool is_aligned() const { return x_.columns % 8 == 0 && x_.offset % 4 == 0 && (x_.stride % 4 == 0 || x_.rows == 1); }
  const Tensor& form_for(WeightType type);

 private:
  Workspace& workspace_;
  Tensor x_;
  std::map<int, Tensor> quantised_;  // by the length of a block
};

// Wanted rows, within kRangeRows.
struct WantedRows {
  int first;
  int end;
  int column;
  int padding = 0;
};

struct Product {
  const PanelStack& weights;
  const PanelStack* gate = nullptr;  // like them. The output is then times its activation.
  Activation activation = Activation::silu;
  std::span<const WantedRows> ranges = {};
};

// Makes the form of the inputs that it will need, so that several products can start together.
void prepare_product(Workspace& workspace, const Product& product, const TokenPlan& plan, ProductInputs& inputs);
// A row of `output` is a choice, of which each row of the inputs has equally many.
void dispatch_product(Workspace& workspace, const Product& product, const TokenPlan& plan, ProductInputs& inputs,
                      const Tensor& output);

}  // namespace weir::vulkan
