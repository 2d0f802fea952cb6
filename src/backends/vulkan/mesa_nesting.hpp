#pragma once

#include "compiler/spirv/module.hpp"

namespace kernlet::backend::vulkan {

/// Mesa's software driver has room for the masks of 80 nested branches, and past those runs both
/// sides of each. This throws CompileError for a module that may get there. It counts on
/// `add_early_loop_exits` to keep loops from being unrolled into nests.
void refuse_deep_nesting(const compiler::spirv::Module& module);

} // namespace kernlet::backend::vulkan
