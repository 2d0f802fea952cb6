#pragma once

#include "compiler/read/source/preprocess.hpp"

#include <map>
#include <string>

namespace kernlet::compiler::glsl {

/// What one reading of the declarations finds, before glslang sees them.
struct Declarations {
    /// The text for glslang, line for line. It has no `#version` and requires no extension. Each
    /// uniform that stood outside a block, as OpenGL allows, is in a block of its own.
    std::string text;
    /// The name of each struct and block, by the names of its members, each followed by a space.
    std::map<std::string, std::string> type_names;
};

/// Also refuses structs so large that glslang would never finish walking through them.
Declarations read_declarations(const Preprocessed& source);

} // namespace kernlet::compiler::glsl
