#pragma once

#include "compiler/spirv/module.hpp"
#include "core/program.hpp"

/// The passes for cooperative matrices.
namespace kernlet::compiler::passes {

/// Runs the next three if the module has such matrices. It comes after `check_bounds`.
void prepare_matrices(spirv::Module& module, Program& program, const Environment& environment);

/// Throws CompileError for a matrix or a product that is not among the device's shapes. Chooses a
/// size of subgroup of which the group has a whole number, or throws too.
void check_matrix_shapes(const spirv::Module& module, Program& program,
                         const Environment& environment);

/// Guards each load and store, unless the whole matrix lies within its array. An array of arrays
/// counts as one.
void check_matrix_bounds(spirv::Module& module);

/// For cuda and cpu: makes a matrix's length a constant, and spells out each element of one that is
/// filled with a number. Afterwards a matrix reads as an array of the thread's share.
void spell_out_matrices(spirv::Module& module);

} // namespace kernlet::compiler::passes
