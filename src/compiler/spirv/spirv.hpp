#pragma once

#include "core/program.hpp"

namespace kernlet::shader::spirv {

std::vector<std::string> entries(const Source& source);

/// Validates and reflects a user's module, and sets its constants. Whatever the target,
/// Program::code is SPIR-V; for `cuda` and `cpu` it is one that naga will not misread.
Program load(const Source& source, const KernelOptions& options, const Environment& environment);

} // namespace kernlet::shader::spirv
