#pragma once

#include "compiler/msl/kernels.hpp"
#include "compiler/msl/rewrite.hpp"

namespace kernlet::shader::msl {

/// Declares the type `__kernel` after the entry point, through which the wrapper calls it.
void expose_kernel(Tokens& tokens, const Declaration& entry);

/// The struct `Entry` that the launchers run, and the layout table if the bindings need one.
std::string write_wrapper(const Rewrite& rewrite, const Declaration& entry,
                          const Signature& signature, bool generated);

} // namespace kernlet::shader::msl
