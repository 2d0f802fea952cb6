#pragma once

#include "compiler/read/source/expansion.hpp"

#include <algorithm>

// Stands in for expansion.cpp. Directives go to Boost.Wave, which these targets leave out.
// NOLINTBEGIN(misc-definitions-in-headers): each target is one file
namespace kernlet::compiler {

bool is_metal_header(std::string_view name) { return name.starts_with("metal_"); }

void expand_directives(Preprocessed&, const Source&, Language, const KernelOptions&) {
    throw CompileError("directives are left out");
}

} // namespace kernlet::compiler
// NOLINTEND(misc-definitions-in-headers)
