#pragma once

#include "compiler/flat/passes/passes.hpp"

namespace kernlet::compiler::flat {

/// Replaces the operations on tiles in optimized code. It decides which tiles pass through group
/// memory and where, fetches a loop's tiles some rounds ahead, and picks the instructions of each
/// product. Throws CompileError if the device's group memory cannot hold that. `file` is for
/// errors.
void lower_tiles(Code& code, const Program& program, const Environment& environment,
                 const std::string& file, Stages& stages);

} // namespace kernlet::compiler::flat
