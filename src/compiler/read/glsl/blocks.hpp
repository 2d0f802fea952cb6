#pragma once

#include <kernlet/source.hpp>

namespace glslang {
class TIntermediate;
}

namespace kernlet::compiler::glsl {

/// glslang lays a block out before the host sets the lengths of its arrays, and takes a length such
/// as `N * 2` for 1. Gives each such array room for its length, and for no less than its default,
/// by which GLSL places what follows. Members whose offset the shader states stay there.
void make_room_in_blocks(glslang::TIntermediate& tree, const KernelOptions& options);

} // namespace kernlet::compiler::glsl
