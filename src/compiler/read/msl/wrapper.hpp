#pragma once

#include "compiler/read/msl/kernels.hpp"
#include "compiler/read/msl/rewrite.hpp"

namespace kernlet::compiler::msl {

/// Declares the type `__kernel` after the entry point, through which the wrapper calls it.
/// `for_debugger` keeps the entry point's name where it can.
void expose_kernel(Tokens& tokens, const Declaration& entry, bool for_debugger);

/// The struct `Entry` that the launchers run, and the layout table if the bindings need one.
/// `prologue` is what each thread does first.
std::string write_wrapper(const Rewrite& rewrite, const Declaration& entry,
                          const Signature& signature, const std::string& prologue);

} // namespace kernlet::compiler::msl
