#pragma once

#include "backends/vulkan/capabilities.hpp"
#include "compiler/spirv/module.hpp"

/// What a module asks of a Vulkan driver beyond the features that all back ends name.
namespace kernlet::backend::vulkan {

/// Throws if the module keeps 8- or 16-bit numbers in a kind of memory where the driver has none.
void require_narrow_storage(const shader::spirv::Module& module, const Capabilities& has);

/// What a pipeline's stage says about subgroups.
struct SubgroupChoice {
    VkPipelineShaderStageCreateFlags flags = 0;
    /// 0 leaves it to the driver.
    std::uint32_t size = 0;
};

/// Left alone, Intel's drivers run 8 or 16 lanes while the shader reads a subgroup size of 32.
SubgroupChoice choose_subgroups(const shader::spirv::Module& module, const Extent& group_size,
                                const Capabilities& has);

/// Throws CompileError for an atomic operation on group memory through a variable pointer, which
/// NVIDIA's driver drops.
void refuse_atomics_through_pointers(const shader::spirv::Module& module);

bool uses_subgroups(const shader::spirv::Module& module);

} // namespace kernlet::backend::vulkan
