#pragma once

#include "compiler/spirv/module.hpp"
#include "core/program.hpp"

namespace kernlet::compiler::spirv {

/// Throws a CompileError that names a capability of the module which the device lacks.
void check_capabilities(const Module& module, Id entry, const Environment& environment);

/// The same for a shader that has tiles.
void require_tiles(const Module& module, const Environment& environment);

/// `split_binding_arrays` leaves no need for these.
bool is_for_binding_arrays(std::uint32_t capability);

} // namespace kernlet::compiler::spirv
