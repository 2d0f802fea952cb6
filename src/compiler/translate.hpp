#pragma once

#include "core/program.hpp"

namespace kernlet::compiler {

/// Reads, checks and translates one entry point. Throws CompileError. Thread-safe.
Program translate(const Source& source, const KernelOptions& options,
                  const Environment& environment);

} // namespace kernlet::compiler
