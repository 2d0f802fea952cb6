#pragma once

#include "compiler/spirv/module.hpp"

namespace kernlet::backend::vulkan::moltenvk {

/// Metal scans only sums and products, and moves no 64-bit number between threads. MoltenVK reports
/// both, and then fails to compile them. This makes them of narrower shuffles among the `lanes`.
void expand_subgroup_operations(compiler::spirv::Module& module, std::uint32_t lanes);

} // namespace kernlet::backend::vulkan::moltenvk
