#pragma once

#include "compiler/spirv/module.hpp"

#include <kernlet/shape.hpp>

/// Two faults of subgroups in version 22 of Mesa's software driver.
namespace kernlet::backend::vulkan {

/// Keeps each shuffle's source among the `lanes`. One outside them can crash the driver's compiler.
void wrap_shuffles(shader::spirv::Module& module, std::uint32_t lanes);

/// The driver starts a subgroup at each row of a group, but counts only as many as would be full.
void count_partial_subgroups(shader::spirv::Module& module, const Extent& group_size,
                             std::uint32_t lanes);

} // namespace kernlet::backend::vulkan
