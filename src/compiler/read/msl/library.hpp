#pragma once

#include "compiler/read/msl/module.hpp"
#include "core/program.hpp"

namespace kernlet::compiler::msl {

/// Whether `name` fits one of the patterns, which are separated by spaces. A pattern may have a `*`
/// at one end.
bool matches(std::string_view name, std::string_view patterns);

/// Whether it is a template of the library, or any name from one of its optional parts.
bool is_library_name(std::string_view name);
/// Whether it is one of the library's scalar or vector types, or of its integer scalars.
bool is_library_type(std::string_view name);
bool is_library_integer(std::string_view name);
/// Whether it belongs to those parts of the library that need lanes.
bool is_simd_function(std::string_view name);
/// Whether it belongs to simdgroup_matrix.
bool is_matrix_name(std::string_view name);

/// What goes before code that has these words in it, and what goes between it and the wrapper.
/// metal_library/contract.h gives the order.
std::string library_before(Names words, Target target);
std::string library_after(Target target);

} // namespace kernlet::compiler::msl
