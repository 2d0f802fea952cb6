#pragma once

#include "ops/matmul_plan.hpp"

namespace kernlet::ops {

/// Queues the plan's kernel. `c` is the product's own, or has such matrices for each part in turn.
void launch(const MatmulPlan& plan, Stack c);

/// Queues the sum of `parts`, which are laid out as for `launch`, into the product's c.
void add_parts(const Product& product, const Stack& parts);

} // namespace kernlet::ops
