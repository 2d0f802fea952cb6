#pragma once

#include "compiler/spirv/module.hpp"

/// Values that Mesa's software driver gets wrong.
namespace kernlet::backend::vulkan {

/// Without AVX-512, the driver takes every double past 2^24 for a whole number when it truncates or
/// rounds. This builds those operations from `floor`, which is right.
void round_doubles_by_floor(compiler::spirv::Module& module);

/// Throws CompileError for a step from a pointer that was kept in a phi or a variable, where
/// version 22 forgets its stride.
void refuse_steps_from_kept_pointers(const compiler::spirv::Module& module);

} // namespace kernlet::backend::vulkan
