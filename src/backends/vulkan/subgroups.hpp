#pragma once

#include "backends/vulkan/capabilities.hpp"
#include "compiler/spirv/module.hpp"

/// How a group is cut into subgroups.
namespace kernlet::backend::vulkan {

bool uses_subgroups(const compiler::spirv::Module& module);

/// What a pipeline's stage says about subgroups.
struct SubgroupChoice {
    VkPipelineShaderStageCreateFlags flags = 0;
    /// 0 leaves it to the driver.
    std::uint32_t size = 0;
};

/// `wanted` is as Program::subgroup_size. Left alone, Intel's drivers run 8 or 16 lanes while the
/// shader reads a subgroup size of 32.
SubgroupChoice choose_subgroups(const compiler::spirv::Module& module, const Extent& group_size,
                                std::uint32_t wanted, const Capabilities& has);

/// Lays all the threads of a group in one row, with the ids that they had. A driver may start a new
/// subgroup at each row. Returns the group's new size.
Extent join_rows(compiler::spirv::Module& module, const Extent& group_size);

} // namespace kernlet::backend::vulkan
