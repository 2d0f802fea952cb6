#pragma once

#include "backends/vulkan/spirv_module.hpp"

namespace kernlet::backend::vulkan {

/// naga asks a storage image for its layers at a mip level, which Vulkan forbids.
void mend_size_queries(SpirvModule& module);

/// Asks for an image's levels and first size once, where the function starts. Each checked load
/// asks under a branch, from where drivers do not move it, and a query costs as much as a load.
void hoist_size_queries(SpirvModule& module);

} // namespace kernlet::backend::vulkan
