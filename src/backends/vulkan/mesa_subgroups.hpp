#pragma once

#include "compiler/spirv/module.hpp"

/// Faults of subgroups in version 22 of Mesa's software driver.
namespace kernlet::backend::vulkan {

/// Keeps each shuffle's source among the `lanes`. One outside them can crash the driver's compiler.
void wrap_shuffles(compiler::spirv::Module& module, std::uint32_t lanes);

/// The driver does not count a subgroup that is not full.
void set_subgroup_count(compiler::spirv::Module& module, std::uint32_t count);

} // namespace kernlet::backend::vulkan
