#pragma once

#include "core/program.hpp"

namespace kernlet::compiler {

/// Reads, checks and translates one entry point. Throws CompileError. Thread-safe.
Program translate(const Source& source, const KernelOptions& options,
                  const Environment& environment);

/// That program's code, or with `portable` SPIR-V from before the passes, for any device to read.
std::string translate_to_file(const Source& source, const KernelOptions& options,
                              const Environment& environment, bool portable);

} // namespace kernlet::compiler
