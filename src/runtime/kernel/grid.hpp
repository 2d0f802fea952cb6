#pragma once

#include "runtime/kernel/kernel_state.hpp"

namespace kernlet::runtime {

/// Checks `grid`, and sets the launch's groups, group size and wanted threads. A count may be 0.
void lay_out_grid(const KernelState& kernel, const Grid& grid, backend::Launch& launch);

/// Completes the launch for the code that will run it, and checks it against that code's limits.
void fit_grid(const KernelState& kernel, const Compiled& compiled, backend::Launch& launch);

} // namespace kernlet::runtime
