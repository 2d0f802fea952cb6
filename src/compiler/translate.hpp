#pragma once

#include "core/program.hpp"

namespace kernlet::compiler {

/// Reads, checks and translates one entry point. Throws CompileError. Thread-safe.
Program translate(const Source& source, const KernelOptions& options,
                  const Environment& environment);

/// That program's code, or for any device SPIR-V from before the passes. `group_size` is for MSL.
std::string translate_to_file(const Source& source, const KernelOptions& options,
                              const Environment& environment,
                              const std::optional<Extent>& group_size);

} // namespace kernlet::compiler
