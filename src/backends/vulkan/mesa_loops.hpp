#pragma once

#include "compiler/spirv/module.hpp"

/// Mesa's software driver runs a loop for all lanes of a vector until the last has left. In version
/// 22.3 that goes wrong in two ways. What these passes add means nothing to a correct driver.
namespace kernlet::backend::vulkan {

/// A lane that has left a loop by its only exit goes on computing. This gives such a loop another
/// exit at its start, which no thread takes. It needs values to leave the loop through variables,
/// as they do unless the module was optimized.
void add_early_loop_exits(shader::spirv::Module& module);

/// The lanes that fill up a group's last vector run loops on zeros, and so may reach more barriers
/// than the threads do. This has those lanes return at once.
void stop_spare_lanes(shader::spirv::Module& module);

} // namespace kernlet::backend::vulkan
