#pragma once

#include "compiler/read/source/preprocess.hpp"

namespace glslang {
class TIntermediate;
}

namespace kernlet::compiler::glsl {

/// The start of the name of a block that holds `atomic_uint` variables.
inline constexpr char counter_block[] = "atomic_counters";

/// OpenGL lets a shader leave `binding` out, and numbers buffers, uniform blocks, images and
/// samplers each on their own. Gives the next free number of its set to each variable that has
/// none, or that has the number of an earlier variable of another kind. Throws CompileError.
void assign_slots(glslang::TIntermediate& tree, const Preprocessed& source);

} // namespace kernlet::compiler::glsl
