#pragma once

#include "compiler/read/msl/module.hpp"
#include "core/program.hpp"

namespace kernlet::compiler::msl {

/// Whether `name` fits one of the patterns, which are separated by spaces. A pattern may have a `*`
/// at one end.
bool matches(std::string_view name, std::string_view patterns);

/// Whether it is a template of the library, or any name from one of its optional parts.
bool is_library_name(std::string_view name);
/// Whether it is one of the library's scalar or vector types.
bool is_library_type(std::string_view name);
/// What goes before code that has these words in it. It leaves the namespace of that code open.
std::string library_for(Names words);

} // namespace kernlet::compiler::msl
