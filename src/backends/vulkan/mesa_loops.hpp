#pragma once

#include "compiler/spirv/module.hpp"

/// Mesa's software driver runs a loop for all lanes of a vector until the last has left. In version
/// 22.3 that goes wrong in two ways. What these passes add means nothing to a correct driver.
namespace kernlet::backend::vulkan {

/// A lane that has left a loop goes on computing, which spoils a value that is used after the loop
/// unless it passes through a phi. This gives a loop another exit at its start, which no thread
/// takes, so that every such value does. It also keeps a loop of an unknown count from being
/// unrolled, since each round would then nest in the last.
void add_early_loop_exits(compiler::spirv::Module& module);

/// The lanes that fill up a group's last vector run loops on zeros, and so may reach more barriers
/// than the threads do. This has those lanes return at once.
void stop_spare_lanes(compiler::spirv::Module& module);

} // namespace kernlet::backend::vulkan
