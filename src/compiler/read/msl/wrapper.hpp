#pragma once

#include "compiler/read/msl/kernels.hpp"
#include "compiler/read/msl/rewrite.hpp"

namespace kernlet::compiler::msl {

/// Declares the type `__kernel` after the entry point, through which the wrapper calls it.
void expose_kernel(Tokens& tokens, const Declaration& entry);

/// The function that takes a pointer for each binding, and calls the kernel.
std::string write_wrapper(const Declaration& entry, const Signature& signature);

} // namespace kernlet::compiler::msl
