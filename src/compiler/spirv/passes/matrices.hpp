#pragma once

#include "compiler/spirv/builder.hpp"
#include "compiler/spirv/tensor_transfer.hpp"
#include "core/program.hpp"
#include "core/sites.hpp"

/// The passes for cooperative matrices.
namespace kernlet::compiler::passes {

/// Adds a type to Module::tile_layouts. With `whole_rows` its subgroups lie below each other as far
/// as they can, and else each has a part that is near to square. Throws CompileError for a tile
/// that its group cannot hold.
void lay_out_tile(spirv::Module& module, spirv::Id type, std::uint32_t threads,
                  const Environment& environment, bool whole_rows);
/// The same for all, unless the module's reader has done it.
void lay_out_tiles(spirv::Module& module, const Extent& group_size, const Environment& environment);

/// Runs the rest if the module has such matrices. It comes after `check_bounds`.
void prepare_matrices(spirv::Module& module, Program& program, const Checks& checks,
                      const Environment& environment);

/// Throws CompileError for a matrix or a product that is not among the device's shapes. Chooses a
/// size of subgroup of which the group has a whole number, or throws too.
void check_matrix_shapes(const spirv::Module& module, Program& program,
                         const Environment& environment);

/// Keeps tensor layouts and views as structs of their numbers. Each load and store gets its own,
/// made just before it by setting every field once, in the order of `TensorFields`. For Vulkan,
/// that layout ends where its array does. Elsewhere every load and store of a tile becomes such a
/// one.
void spell_out_tensors(spirv::Module& module, const Checks& checks, Target target);

/// For Vulkan: cuts from a layout the outermost slices that would reach past the array of `path`.
/// Sets the guard of the load or store, where that alone cannot keep it inside.
void fit_tensor(spirv::Builder& code, spirv::Instruction& transfer, const spirv::Operands& path,
                spirv::TensorFields<spirv::Id>& layout, bool wraps, const Checks& checks);

/// For cuda and cpu: appends to each such load and store a function that checks one element. It
/// takes whether the element lies past its array, its index there, the array's length, and whether
/// a NaN is stored.
void check_tensor_elements(spirv::Module& module, const Checks& checks);

/// Guards each load and store, unless the whole matrix lies within its array. An array of arrays
/// counts as one.
void check_matrix_bounds(spirv::Module& module);

/// For cuda and cpu: makes a matrix's length a constant, and spells out each element of one that is
/// filled with a number. Afterwards a matrix reads as an array of the thread's share.
void spell_out_matrices(spirv::Module& module);

} // namespace kernlet::compiler::passes
