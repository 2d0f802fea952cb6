#pragma once

#include "backends/vulkan/capabilities.hpp"
#include "compiler/spirv/module.hpp"

/// What a module asks of a Vulkan driver beyond the features that all back ends name.
namespace kernlet::backend::vulkan {

/// Throws a CompileError that names the first of Vulkan's own features that the driver lacks.
void require_features(const compiler::spirv::Module& module, const Capabilities& has);

/// Throws CompileError for an atomic operation on group memory through a variable pointer, which
/// NVIDIA's driver drops.
void refuse_atomics_through_pointers(const compiler::spirv::Module& module);

} // namespace kernlet::backend::vulkan
