#pragma once

#include "compiler/read/source/preprocess.hpp"
#include "core/program.hpp"

#include <cstdint>
#include <vector>

/// GLSL, through glslang.
namespace kernlet::compiler::glsl {

/// A SPIR-V module with the one entry point "main", not yet validated. It keeps the shader's names,
/// and its OpLine numbers are lines of `source.text`. Every binding has a slot of its own kind.
/// Throws CompileError.
std::vector<std::uint32_t> compile(const Preprocessed& source, const KernelOptions& options,
                                   const Environment& environment);

} // namespace kernlet::compiler::glsl
