#pragma once

#include "core/program.hpp"

namespace kernlet::backend {

/// Lowers a device's limits to those of the target that KERNLET_LIMITS names, and a Vulkan device's
/// also for KERNLET_VULKAN_LIMITS. Throws ArgumentError for an unknown name.
void take_on_target_limits(compiler::Environment& environment);

/// Whether KERNLET_VULKAN_LIMITS asks for the least that any Vulkan device has.
bool wants_vulkan_minimum();

} // namespace kernlet::backend
