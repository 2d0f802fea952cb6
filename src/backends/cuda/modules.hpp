#pragma once

#include "backends/cuda/context.hpp"
#include "core/program.hpp"

/// Both throw CompileError if the driver refuses the code.
namespace kernlet::backend::cuda {

/// Loads a cubin, or PTX. The driver compiles that as a whole, and keeps the result in its own
/// cache.
Owned<ModuleHandle> load_module(const Context& context, const compiler::Program& program,
                                const char* image);

/// Makes a cubin of a program's PTX, one function at a time. The time then follows the length, but
/// the code takes up to twice the registers.
std::string link(const Context& context, const compiler::Program& program, const std::string& ptx);

} // namespace kernlet::backend::cuda
