#pragma once

#include "compiler/read/glsl/declarations.hpp"

namespace kernlet::compiler::glsl {

/// The first error in glslang's `log`, in plain words and with types as GLSL spells them.
CompileError explain(std::string_view log, const Preprocessed& source,
                     const Declarations& declarations);

} // namespace kernlet::compiler::glsl
