#pragma once

#include "compiler/msl/module.hpp"
#include "core/program.hpp"

namespace kernlet::shader::msl {

/// The word that calls for the parts which only MSL that a user wrote needs.
inline constexpr std::string_view handwritten = "<handwritten>";

/// Whether `name` fits one of the patterns, which are separated by spaces. A pattern may have a `*`
/// at one end.
bool matches(std::string_view name, std::string_view patterns);

/// What goes before code that has these words in it, and what goes between it and the wrapper.
/// library/execution/contract.h gives the order.
std::string library_before(Names words, Target target);
std::string library_after(Target target);

} // namespace kernlet::shader::msl
