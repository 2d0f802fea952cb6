#pragma once

#include "runtime/kernel/kernel_state.hpp"

namespace kernlet::runtime {

/// Checks `grid`, and sets the launch's groups, group size and threads. A count may come out as 0.
void lay_out_grid(const KernelState& kernel, const Grid& grid, backend::Launch& launch);

} // namespace kernlet::runtime
