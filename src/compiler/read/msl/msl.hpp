#pragma once

#include "compiler/read/source/preprocess.hpp"
#include "core/program.hpp"

#include <string>
#include <vector>

namespace kernlet::compiler::msl {

/// The names of the kernel functions, `host_name` instantiations included.
std::vector<std::string> entries(const Preprocessed& source);

/// Rewrites the kernel `options.entry` to C++ for CUDA or the CPU. That is one of `entries`, a
/// kernel template with its arguments, or empty for the only kernel.
Program translate(const Preprocessed& source, const KernelOptions& options,
                  const Environment& environment);

} // namespace kernlet::compiler::msl
